import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../../../scripts/cluster/command.mjs';
import { gatewayApiCrds, installTools } from '../../../scripts/tools.mjs';
import { tempFolder } from '../../support/serve.ts';
import { CRDS, GATEWAY_API, startApiServer } from '../support/api-server.ts';
import { createClass } from '../support/run.ts';

const POLICY = 'safe-upgrades.gateway.networking.k8s.io';
let api;

beforeAll(async () => {
  api = await startApiServer();
});
afterAll(() => api?.stop());

/** A release's install file is the files of its channel, one after another. */
function bundle(channel) {
  const folder = gatewayApiCrds({ channel });
  const files = readdirSync(folder).filter((name) => name.startsWith('gateway.'));
  return files.map((name) => readFileSync(join(folder, name), 'utf8')).join('\n---\n');
}

test("the manual's commands put the experimental CRDs over the standard ones, which a plain apply cannot", async () => {
  const config = JSON.stringify({
    clusters: [{ name: 'test', cluster: { server: api.url, 'certificate-authority-data': btoa(api.ca) } }],
    users: [{ name: 'test', user: { token: api.adminToken } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  });
  const { path } = tempFolder({
    config,
    'standard-install.yaml': bundle('standard'),
    'experimental-install.yaml': bundle('experimental'),
  });
  const env = { ...installTools('kubernetes').env, KUBECONFIG: `${path}/config`, KUBECACHEDIR: `${path}/cache` };
  const shell = (script) => run(['bash', '-ec', script], { env, cwd: path, timeout: 120_000 });
  const channels = async () => {
    const standardGroup = (await api.list(CRDS)).filter(({ spec }) => spec.group === 'gateway.networking.k8s.io');
    return [...new Set(standardGroup.map(({ metadata }) => metadata.annotations['gateway.networking.k8s.io/channel']))];
  };

  await shell(
    'kubectl apply --server-side -f standard-install.yaml; kubectl wait crd --all --for=condition=Established',
  );
  const { metadata } = await createClass(api);
  const plainApply = () => shell('kubectl apply --server-side --dry-run=server -f experimental-install.yaml');
  await expect.poll(() => plainApply().catch(({ message }) => message)).toContain('prohibited by default');
  expect(await channels()).toEqual(['standard']);

  const [, commands] = /### Experimental fields\n.*?```sh\n(.*?)```/s.exec(readFileSync('docs/install.md', 'utf8'));
  await shell(commands.replaceAll(/https:\S+\//g, ''));

  expect(await channels()).toEqual(['experimental']);
  expect((await api.get(`${GATEWAY_API}/gatewayclasses/headgate`)).metadata.uid).toBe(metadata.uid);
  const bindings = await api.list('/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings');
  expect(bindings.map(({ spec }) => spec.policyName)).toEqual([POLICY]);
});

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../../../scripts/cluster/command.mjs';
import { gatewayApiCrds, installTools } from '../../../scripts/tools.mjs';
import { KINDS } from '../../../src/controller/resources/kinds.ts';
import { checkFiles } from '../../support/check.ts';
import { gateway, httpRoute, manifest, ref, route } from '../../support/manifests.ts';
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

function samples() {
  const rule = (name, fields) => httpRoute(name, [{ backendRefs: [ref('app')], ...fields }]);
  const set = [{ name: 'a', value: 'two  blanks' }];
  const externalAuth = { protocol: 'HTTP', backendRef: ref('auth'), http: {} };
  const ports = [{ port: 80, protocol: '' }];
  return [
    rule('plain', { retry: { attempts: 2 } }),
    rule('blanks', { filters: [{ type: 'RequestHeaderModifier', requestHeaderModifier: { set } }] }),
    rule('session', { sessionPersistence: { type: 'Cookie', cookie: {} } }),
    rule('login', { filters: [{ type: 'ExternalAuth', externalAuth }] }),
    httpRoute('ports', [{}], { parentRefs: [80, 81].map((port) => ({ name: 'web', port })) }),
    { ...rule('generated', {}), metadata: { generateName: 'generated-' } },
    { ...route('TCPRoute', 'old', [{ backendRefs: [ref('app')] }]), apiVersion: 'gateway.networking.k8s.io/v1alpha2' },
    gateway([{}], { defaultScope: 'All' }, 'scoped'),
    manifest('v1', 'Service', 'empty', { spec: { type: '', ports } }),
    manifest('v1', 'Secret', 'untyped', { type: '' }),
  ];
}

/** The names of the samples that `check` refuses, and of those that the API server refuses or would cut. */
async function refusals(channel) {
  const nameOf = ({ metadata }) => metadata.name ?? metadata.generateName;
  const create = (it) => {
    const base = it.apiVersion === 'v1' ? '/api/v1' : `/apis/${it.apiVersion}`;
    return api.create(`${base}/namespaces/default/${KINDS[it.kind].plural}?dryRun=All&fieldValidation=Strict`, it);
  };
  const answers = await Promise.allSettled(samples().map(create));
  const { errors } = await checkFiles({ 'samples.json': samples() }, { channel });
  const refused = errors.flatMap(
    (it) => /(?:InvalidManifest|ExperimentalField) \w+ default\/(\w+)/.exec(it)?.[1] ?? [],
  );
  const server = samples().filter((_sample, index) => answers[index].status === 'rejected');
  return { check: [...new Set(refused)], server: server.map(nameOf) };
}

test("the manual's commands put the experimental CRDs over the standard ones, which a plain apply cannot; check agrees with both", async () => {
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
  const experimental = ['session', 'login', 'ports', 'old', 'scoped'];
  expect(await refusals('standard')).toEqual({ check: experimental, server: experimental });

  const [, commands] = /### Experimental fields\n.*?```sh\n(.*?)```/s.exec(readFileSync('docs/install.md', 'utf8'));
  await shell(commands.replaceAll(/https:\S+\//g, ''));

  expect(await channels()).toEqual(['experimental']);
  await expect.poll(() => refusals('experimental')).toEqual({ check: ['blanks'], server: ['blanks'] });
  expect((await api.get(`${GATEWAY_API}/gatewayclasses/headgate`)).metadata.uid).toBe(metadata.uid);
  const bindings = await api.list('/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings');
  expect(bindings.map(({ spec }) => spec.policyName)).toEqual([POLICY]);
});

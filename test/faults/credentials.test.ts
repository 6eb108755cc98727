import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { RBAC, RULES } from '../cluster/support/run.ts';
import { tempFolder } from '../support/serve.ts';
import { createTenant, loadOn, useApiServer } from './support/control-plane.ts';

const api = useApiServer();

/** Lays files out, and replaces them, as a kubelet does in a projected volume. */
function projectedVolume() {
  const { path, write } = tempFolder();
  for (const name of ['token', 'ca.crt']) symlinkSync(`..data/${name}`, join(path, name));
  let revision = 0;
  return {
    path,
    project(token) {
      write(`..${++revision}/token`, token);
      write(`..${revision}/ca.crt`, api.ca);
      symlinkSync(`..${revision}`, join(path, '..data_tmp'));
      renameSync(join(path, '..data_tmp'), join(path, '..data'));
      rmSync(join(path, `..${revision - 1}`), { recursive: true, force: true });
    },
  };
}

/** Runs a command as in a Pod: with the volume at its fixed path, in a mount namespace of its own. */
function podWith(volume) {
  const parent = '/var/run/secrets/kubernetes.io';
  const mount = `mount -t tmpfs tmpfs /var/run && mkdir -p ${parent} && ln -s "$0" ${parent}/serviceaccount && exec "$@"`;
  const env = [
    `HOME=${volume}`,
    'KUBERNETES_SERVICE_HOST=127.0.0.1',
    `KUBERNETES_SERVICE_PORT=${new URL(api.url).port}`,
  ];
  return ['unshare', '--mount', 'sh', '-c', mount, volume, 'env', '-i', ...env];
}

function answerTo(token) {
  const options = { ca: api.ca, headers: { Authorization: `Bearer ${token}` } };
  return new Promise((resolve, reject) => {
    get(`${api.url}/api`, options, (response) => resolve(response.resume().statusCode)).on('error', reject);
  });
}

test("it carries on when its service account's token is replaced and the old one is revoked", async () => {
  const tenant = await createTenant(api);
  const { namespace, core } = tenant;
  await api.create(`${core}/serviceaccounts`, { metadata: { name: 'headgate' } });
  await api.create(`${RBAC}/clusterrolebindings`, {
    metadata: { name: namespace },
    roleRef: { kind: 'ClusterRole', name: 'headgate' },
    subjects: [{ kind: 'ServiceAccount', namespace, name: 'headgate' }],
  });
  /** It is valid for as long as the Secret `name` exists. */
  async function issue(name) {
    await api.create(`${core}/secrets`, { metadata: { name } });
    const spec = { boundObjectRef: { apiVersion: 'v1', kind: 'Secret', name } };
    return (await api.create(`${core}/serviceaccounts/headgate/token`, { spec })).status.token;
  }
  const [first, second] = [await issue('first'), await issue('second')];
  const volume = projectedVolume();
  volume.project(first);
  const replica = await tenant.replica('127.0.0.1', { pod: podWith(volume.path), direct: true });
  await tenant.accepted('steady');
  const load = await loadOn(replica);

  volume.project(second);
  await api.delete(`${core}/secrets/first`);
  await expect.poll(() => answerTo(first), { timeout: 120_000 }).toBe(401);
  await tenant.addRoute('after');
  await tenant.accepted('after');

  expect(await load.stop('token rotated')).toMatchObject({ failed: 0 });
  expect(replica.printed.stderr).not.toMatch(/Unauthorized|lost the Lease/);
  for (const token of [first, second]) expect(replica.printed.stderr).not.toContain(token);
});

test('rules that are taken from a running replica are named, and it catches up once they are back', async () => {
  const tenant = await createTenant(api);
  const replica = await tenant.replica();
  await tenant.accepted('steady');
  const load = await loadOn(replica);
  const grant = (rules) => api.patch(`${RBAC}/clusterroles/headgate`, { rules });
  const without = (...names) => RULES.filter(({ resources }) => !names.includes(resources[0]));
  onTestFinished(() => grant(RULES));

  await grant(without('httproutes/status', 'endpointslices'));
  await replica.logged(/Add this rule.*discovery\.k8s\.io.*endpointslices.*watch/);
  await tenant.addRoute('after');
  await replica.logged(/Add this rule.*httproutes\/status.*patch/);
  await expect.poll(() => replica.code('/after')).toBe(200);
  expect(await replica.ready()).toBe(true);

  await grant(RULES);
  await tenant.accepted('after');
  await expect.poll(replica.metrics).toContain('watch_healthy{kind="EndpointSlice"} 1');
  expect(await load.stop('RBAC rules missing')).toMatchObject({ failed: 0 });
});

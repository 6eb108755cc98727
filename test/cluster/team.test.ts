// The built-in roles, as the chart extends them, for a team whose Gateway is in another namespace.
import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { beforeAll, expect, test } from 'vitest';
import { createNamespace } from '../../scripts/cluster/install.mjs';
import { CLI, tempFolder } from '../support/serve.ts';
import { countStatuses, sharedCluster } from './harness/shared-cluster.ts';

const SCOPE = '--namespace=team';
const [gateway, route, service] = loadAll(readFileSync('examples/cluster/quickstart.yaml', 'utf8'));
let cluster;

beforeAll(async () => {
  cluster = await sharedCluster({ userRoles: { edit: true } });
  await Promise.all(['team', 'team-edge'].map((name) => createNamespace(cluster, name)));
  gateway.spec.listeners[0].allowedRoutes = { namespaces: { from: 'All' } };
  route.spec.parentRefs[0].namespace = 'team-edge';
  route.spec.rules[1].backendRefs.shift();
  await cluster.apply(gateway, '--namespace=team-edge');
  for (const role of ['view', 'edit']) {
    await cluster.kubectl('create', SCOPE, 'rolebinding', role, `--clusterrole=${role}`, `--user=${role}`);
  }
  return async () => {
    await cluster.kubectl('delete', SCOPE, 'httproutes', '--all');
    await cluster.kubectl('delete', '--namespace=team-edge', 'gateway/web');
  };
});

test('`edit` may create a route, and nothing that reaches beyond its namespace', async () => {
  const can = (...request) =>
    cluster.kubectl('auth', 'can-i', SCOPE, ...request).then(
      () => true,
      (error) => (/^no$/m.test(error.message) ? false : Promise.reject(error)),
    );
  await expect.poll(() => can('--as=edit', 'create', 'httproutes')).toBe(true);
  await cluster.apply({ apiVersion: 'v1', kind: 'List', items: [route, service] }, SCOPE, '--as=edit');
  await expect(cluster.apply(gateway, SCOPE, '--as=edit')).rejects.toThrow('cannot create resource "gateways"');

  const rights = await cluster.kubectl('auth', 'can-i', '--list', SCOPE, '--as=edit');
  const written = rights
    .split('\n')
    .filter((line) => /gateway\.networking|headgate\.dev/.test(line) && /create|patch/.test(line));
  expect(written.map((line) => line.split('.')[0]).sort()).toEqual([
    'backendpolicies',
    'backendtlspolicies',
    'grpcroutes',
    'httproutes',
    'tcproutes',
    'tlsroutes',
    'udproutes',
    'xbackendtrafficpolicies',
  ]);
  expect([await can('--as=view', 'create', 'httproutes'), await can('--as=view', 'list', 'gateways', '-A')]).toEqual([
    false,
    false,
  ]);
});

test('`view` finds the cause of a 500 and of a 503 with status and explain', async () => {
  await cluster.kubectl('wait', '--namespace=team-edge', 'gateway/web', '--for=condition=Programmed', '--timeout=120s');
  const url = `http://${(await cluster.get('--namespace=team-edge', 'gateway/web')).status.addresses[0].value}`;
  await expect.poll(() => countStatuses(cluster, `${url}/checkout`, 1)).toEqual({ 500: 1 });
  await expect.poll(() => countStatuses(cluster, `${url}/`, 1)).toEqual({ 503: 1 });

  const config = JSON.parse(await cluster.kubectl('config', 'view', '--raw', '--minify', '--output=json'));
  config.users[0].user.as = 'view';
  config.contexts[0].context.namespace = 'team';
  const kubeconfig = `--kubeconfig=${tempFolder({ config: JSON.stringify(config) }).path}/config`;
  const headgate = (...args) => cluster.run([process.execPath, CLI, ...args, kubeconfig]);

  const status = () =>
    headgate('status').then(
      () => 'no errors',
      ({ message }) => message,
    );
  await expect
    .poll(status)
    .toMatch(/HTTPRoute\/store +\* +ResolvedRefs=False, Degraded +100% +store:80=0, store-canary:80=invalid/);
  const printed = await status();
  expect(printed).toContain('rules[0]: 100% gets 503 NoEndpoints: team/store:80: it has no ready endpoint');
  expect(printed).toContain('rules[1]: 100% gets 500 BackendNotFound: Service team/store-canary does not exist');
  expect(printed).toContain('you may not read Gateway team-edge/web');
  expect(await headgate('explain', `${url}/checkout`)).toMatch(
    /500 BackendNotFound: Service team\/store-canary does not/,
  );
  expect(await headgate('explain', `${url}/`)).toMatch(/team\/store:80 +503 NoEndpoints: .*check its Pods/);
});

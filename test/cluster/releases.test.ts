// A second release beside the shared cluster's. It has the same name, and watches one namespace.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createNamespace, installChart, logs } from '../../scripts/cluster/install.mjs';
import { applyQuickstart, countStatuses, sharedCluster } from './harness/shared-cluster.ts';

const NAMESPACE = 'internal';
const CONTROLLER = 'example.com/internal';
const WEBHOOK = { webhook: { enabled: true } };
let cluster;
let publicUrl;

beforeAll(async () => {
  cluster = await sharedCluster(WEBHOOK);
  await createNamespace(cluster, 'unwatched');
  publicUrl = await applyQuickstart(cluster, 'watched');
  const values = {
    ...WEBHOOK,
    replicas: 1,
    shutdown: { drainDelaySeconds: 0 },
    controllerName: CONTROLLER,
    gatewayClass: { name: 'internal' },
    watchNamespaces: ['watched'],
    dedicatedProxies: { enabled: true },
    networkPolicy: { create: true },
  };
  await installChart(cluster, { namespace: NAMESPACE, values });
});

afterAll(async () => {
  await cluster?.kubectl('delete', 'gateways', '--all', '--namespace=watched');
  await cluster?.run(['helm', 'uninstall', 'headgate', `--namespace=${NAMESPACE}`, '--ignore-not-found']);
  await cluster?.kubectl('delete', 'namespace', NAMESPACE, 'watched', 'unwatched', '--wait=false');
});

function applyGateway(namespace, name = 'private', infrastructure = undefined) {
  const listeners = [{ name: 'http', protocol: 'HTTP', port: 80 }];
  const spec = { gatewayClassName: 'internal', listeners, infrastructure };
  const metadata = { name, namespace };
  return cluster.apply({ apiVersion: 'gateway.networking.k8s.io/v1', kind: 'Gateway', metadata, spec });
}

async function gatewaysServedFrom(namespace) {
  const { items } = await cluster.get('services', `--namespace=${namespace}`);
  return items.flatMap(({ metadata }) => metadata.annotations?.['headgate.dev/gateway'] ?? []);
}

function mayRelease(request) {
  const account = `--as=system:serviceaccount:${NAMESPACE}:headgate`;
  return cluster.kubectl('auth', 'can-i', account, ...request.split(' '));
}

test('each serves its own class, and one route has status from both', async () => {
  const scope = '--namespace=watched';
  await applyGateway('unwatched');
  await applyGateway('watched');
  const patch = JSON.stringify({ spec: { parentRefs: [{ name: 'web' }, { name: 'private' }] } });
  await cluster.kubectl('patch', scope, 'httproute/store', '--type=merge', `--patch=${patch}`);
  await cluster.kubectl('wait', scope, 'gateway/private', '--for=condition=Programmed', '--timeout=120s');

  const [{ value: address }] = (await cluster.get(scope, 'gateway/private')).status.addresses;
  await expect.poll(() => countStatuses(cluster, `http://${address}`, 5)).toEqual({ 200: 5 });
  expect(await countStatuses(cluster, publicUrl, 5)).toEqual({ 200: 5 });
  const writers = async () => {
    const { parents } = (await cluster.get(scope, 'httproute/store')).status;
    return Object.fromEntries(parents.map(({ parentRef, controllerName }) => [parentRef.name, controllerName]));
  };
  await expect.poll(writers).toEqual({ web: 'headgate.dev/gateway-controller', private: CONTROLLER });
  expect(await gatewaysServedFrom(NAMESPACE)).toEqual(['watched/private']);
  expect((await gatewaysServedFrom('headgate')).filter((name) => name.endsWith('/private'))).toEqual([]);
});

test('the second release gives a Gateway its own proxies, with only its Role in that namespace', async () => {
  const scope = '--namespace=watched';
  const [group, kind, name] = ['headgate.dev', 'GatewayParameters', 'own'];
  const spec = { proxy: { mode: 'Dedicated', replicas: 1 } };
  await cluster.apply({ apiVersion: `${group}/v1alpha1`, kind, metadata: { name }, spec }, scope);
  await applyGateway('watched', name, { parametersRef: { group, kind, name } });
  await cluster.kubectl('wait', scope, 'gateway/own', '--for=condition=Programmed', '--timeout=120s');

  const [{ value: address }] = (await cluster.get(scope, 'gateway/own')).status.addresses;
  await expect.poll(() => countStatuses(cluster, `http://${address}`, 1)).toEqual({ 404: 1 });
  expect(await gatewaysServedFrom('watched')).toEqual(['watched/own']);
});

test('each has a webhook with its own certificate', async () => {
  const bundles = async () => {
    const { items } = await cluster.get('validatingwebhookconfigurations');
    return Object.fromEntries(
      items.map(({ webhooks: [{ clientConfig }] }) => [clientConfig.service.namespace, clientConfig.caBundle]),
    );
  };
  await expect.poll(bundles).toEqual({ headgate: expect.any(String), [NAMESPACE]: expect.any(String) });
  expect(new Set(Object.values(await bundles())).size).toBe(2);
});

test("the chart's Roles refused the second release nothing", async () => {
  const lines = (await logs(cluster, -1, NAMESPACE)).split('\n');
  expect(lines.filter((line) => /forbidden|RBAC/i.test(line))).toEqual([]);
  expect(await mayRelease('get secrets --namespace=watched')).toBe('yes\n');
});

test.each([
  'get secrets --namespace=unwatched',
  'get secrets --namespace=headgate',
  `list secrets --namespace=${NAMESPACE}`,
  'list secrets --all-namespaces',
  'list httproutes --namespace=unwatched',
  'create deployments --namespace=unwatched',
  `create deployments --namespace=${NAMESPACE}`,
  'patch validatingwebhookconfigurations/headgate-webhook',
])('the second release may not %s', async (request) => {
  await expect(mayRelease(request)).rejects.toThrow(/^no$/m);
});

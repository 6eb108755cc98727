import { beforeAll, describe, expect, test } from 'vitest';
import { logs } from '../../scripts/cluster/install.mjs';
import { applyQuickstart, countStatuses, sharedCluster } from './harness/shared-cluster.ts';

const SCOPE = '--namespace=quickstart';
let cluster;
let url;

beforeAll(async () => {
  cluster = await sharedCluster();
  url = await applyQuickstart(cluster, 'quickstart');
});

const byType = (conditions) => Object.fromEntries(conditions.map((condition) => [condition.type, condition]));
const routeConditions = async () => byType((await cluster.get(SCOPE, 'httproute/store')).status.parents[0].conditions);

async function gatewayServices(gateway) {
  const { items } = await cluster.get('services', '--namespace=headgate');
  return items.filter(({ metadata }) => metadata.annotations?.['headgate.dev/gateway'] === gateway);
}

describe('after helm install and kubectl apply', () => {
  test('the GatewayClass is accepted, with its version and features', async () => {
    const { status } = await cluster.get('gatewayclass/headgate');
    expect(byType(status.conditions)).toMatchObject({
      Accepted: { status: 'True', observedGeneration: 1 },
      SupportedVersion: { status: 'True', observedGeneration: 1 },
    });
    expect(status.supportedFeatures).toContainEqual({ name: 'HTTPRoute' });
  });

  test("curl to the Gateway's address reaches the backend, and is logged", async () => {
    const echoed = JSON.parse(await cluster.run(['curl', '--silent', '--fail', `${url}/from-curl`]));
    expect(echoed).toMatchObject({ path: '/from-curl', pod: expect.stringMatching(/^store-/) });
    await expect.poll(() => logs(cluster)).toContain('/from-curl');
  });

  test('the route is accepted, and its status names the missing canary and its share', async () => {
    await expect.poll(routeConditions).toMatchObject({
      Accepted: { status: 'True', observedGeneration: 1 },
      ResolvedRefs: {
        status: 'False',
        reason: 'BackendNotFound',
        observedGeneration: 1,
        message: expect.stringMatching(/rules\[1]\.backendRefs\[1].*store-canary/),
      },
    });
    expect((await routeConditions()).ResolvedRefs.message).toContain('10%');
  });

  test("the missing canary's tenth gets 500, and does not fall through to the rule for /", async () => {
    const counts = await countStatuses(cluster, `${url}/checkout`, 1000);
    expect(Math.abs(counts[500] - 100)).toBeLessThanOrEqual(1);
    expect(counts).toEqual({ 200: 1000 - counts[500], 500: counts[500] });
  });

  test('creating the canary ends the 500s, and deleting it brings them back', async () => {
    const resolvedRefs = async () => (await routeConditions()).ResolvedRefs.status;
    const statuses = async () => Object.keys(await countStatuses(cluster, `${url}/checkout`, 50));

    await cluster.kubectl(
      'expose',
      SCOPE,
      'deployment/store',
      '--name=store-canary',
      '--port=80',
      '--target-port=3000',
    );
    await expect.poll(resolvedRefs).toBe('True');
    await expect.poll(statuses).toEqual(['200']);

    await cluster.kubectl('delete', SCOPE, 'service/store-canary');
    await expect.poll(resolvedRefs).toBe('False');
    await expect.poll(statuses).toEqual(['200', '500']);
  });

  test("another tool's annotation on the Gateway's Service outlives our next write", async () => {
    const [{ metadata }] = await gatewayServices('quickstart/web');
    await cluster.kubectl('annotate', 'service', metadata.name, '--namespace=headgate', 'example.com/owner=dns');
    const listener = { op: 'add', path: '/spec/listeners/-', value: { name: 'extra', protocol: 'HTTP', port: 8080 } };
    await cluster.kubectl('patch', SCOPE, 'gateway/web', '--type=json', `--patch=${JSON.stringify([listener])}`);

    await expect.poll(() => countStatuses(cluster, `${url}:8080`, 1)).toEqual({ 200: 1 });
    const [service] = await gatewayServices('quickstart/web');
    expect(service.metadata.annotations['example.com/owner']).toBe('dns');
  });

  test('a second Gateway on the same port gets its own address, and its Service goes with it', async () => {
    const { spec } = await cluster.get(SCOPE, 'gateway/web');
    const gateway = { apiVersion: 'gateway.networking.k8s.io/v1', kind: 'Gateway', metadata: { name: 'other' }, spec };
    await cluster.apply(gateway, SCOPE);
    await cluster.kubectl('wait', SCOPE, 'gateway/other', '--for=condition=Programmed', '--timeout=120s');
    const [{ value: address }] = (await cluster.get(SCOPE, 'gateway/other')).status.addresses;
    await expect.poll(() => countStatuses(cluster, `http://${address}`, 1)).toEqual({ 404: 1 });

    await cluster.kubectl('delete', SCOPE, 'gateway/other');
    await expect.poll(() => gatewayServices('quickstart/other')).toEqual([]);
  });

  test("the chart's RBAC refused Headgate nothing", async () => {
    // A replica of an earlier file's release may still be draining, and has lost its rules for the webhook.
    const { items } = await cluster.get('pods', '--namespace=headgate');
    const current = items.filter(({ metadata }) => !metadata.deletionTimestamp);
    expect(current).toHaveLength(2);
    for (const { metadata } of current) {
      const lines = (await cluster.kubectl('logs', '--namespace=headgate', metadata.name)).split('\n');
      expect(lines.filter((line) => /forbidden|RBAC/i.test(line))).toEqual([]);
    }
  });

  test.each([
    'update httproutes --namespace=quickstart',
    'patch gateways --namespace=quickstart',
    'create services --namespace=quickstart',
    'create secrets --namespace=headgate',
    'create pods --namespace=headgate',
    'update leases/another --namespace=headgate',
  ])('Headgate may not %s', async (request) => {
    const account = '--as=system:serviceaccount:headgate:headgate';
    await expect(cluster.kubectl('auth', 'can-i', account, ...request.split(' '))).rejects.toThrow(/^no$/m);
  });
});

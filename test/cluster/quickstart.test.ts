// Runs the README's "Install it on Kubernetes" in a shell, on a new cluster, and then uses what that installed.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Cluster } from '../../scripts/cluster/cluster.mjs';
import { echoImage } from '../../scripts/cluster/fixture-images.mjs';
import { logs } from '../../scripts/cluster/install.mjs';
import { productImage } from '../../scripts/cluster/product-image.mjs';
import { gatewayApiCrds } from '../../scripts/tools.mjs';
import { codeBlocks, readPage, section } from '../support/markdown.ts';
import { startProcess } from '../support/serve.ts';
import { countStatuses, quickstartUrl } from './harness/shared-cluster.ts';

const [COMMANDS] = codeBlocks(section(readPage('README.md'), 'Install it on Kubernetes'), 'sh');
const CRDS_URL = /https:\/\/github.com\/kubernetes-sigs\/gateway-api\/releases\/download\/(\S+)\/(\w+)-install.yaml/;
const SCOPE = '--namespace=default';
let cluster;
let printed;
let url;

/**
 * The cluster has no internet and no registry, so two things are stood in for. The CRDs of the release in the URL
 * come from its Go module. `docker` only takes time, as the image is on the node under the name that it would push.
 */
async function runReadme() {
  const [, pushed] = /docker build --tag (\S+) \. && docker push \1$/m.exec(COMMANDS);
  await Promise.all([cluster.load(await productImage(), pushed), cluster.load(await echoImage())]);
  const docker = 'docker() { [ "$1" = push ] || kubectl wait crd --all --for=condition=Established; }';
  const commands = COMMANDS.replace(CRDS_URL, (_, version, channel) => gatewayApiCrds({ version, channel }));
  return cluster.run(['bash', '-eu', '-c', `${docker}\n${commands}`]);
}

beforeAll(async () => {
  cluster = await Cluster.start(`quickstart-${process.pid}`, { owner: process.pid });
  printed = await runReadme();
  url = await quickstartUrl(cluster, 'default');
});

afterAll(() => cluster?.stop());

const byType = (conditions) => Object.fromEntries(conditions.map((condition) => [condition.type, condition]));
const routeConditions = async () => byType((await cluster.get(SCOPE, 'httproute/store')).status.parents[0].conditions);

async function gatewayServices(gateway) {
  const { items } = await cluster.get('services', '--namespace=headgate');
  return items.filter(({ metadata }) => metadata.annotations?.['headgate.dev/gateway'] === gateway);
}

describe("after the README's commands", () => {
  test("they have printed the backend's answer, and the route's missing canary", () => {
    expect(printed).toMatch(/"pod": "store-.*Service default\/store-canary does not exist/s);
  });

  test('their curl waits for an endpoint that the proxy does not have yet', async () => {
    const select = (app) => cluster.kubectl('set', 'selector', 'service/store', `app=${app}`);
    await select('nothing');
    await expect.poll(() => countStatuses(cluster, url, 20, '--header', 'Connection: close')).toEqual({ 503: 20 });
    const script = `address=${new URL(url).host}; ${/^curl .*/m.exec(COMMANDS)}`;
    const [program, ...args] = cluster.onNode(['bash', '-c', script]);
    const curl = startProcess(program, args, { env: { PATH: process.env.PATH } });
    await curl.waitFor('503', 'stderr');
    await select('store');

    expect(await curl.exited).toBe(0);
    expect(JSON.parse(curl.printed.stdout).pod).toMatch(/^store-/);
    await quickstartUrl(cluster, 'default');
  });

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
    const [{ metadata }] = await gatewayServices('default/web');
    await cluster.kubectl('annotate', 'service', metadata.name, '--namespace=headgate', 'example.com/owner=dns');
    const listener = { op: 'add', path: '/spec/listeners/-', value: { name: 'extra', protocol: 'HTTP', port: 8080 } };
    await cluster.kubectl('patch', SCOPE, 'gateway/web', '--type=json', `--patch=${JSON.stringify([listener])}`);

    await expect.poll(() => countStatuses(cluster, `${url}:8080`, 1)).toEqual({ 200: 1 });
    const [service] = await gatewayServices('default/web');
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
    await expect.poll(() => gatewayServices('default/other')).toEqual([]);
  });

  test("the chart's RBAC refused Headgate nothing", async () => {
    const { items } = await cluster.get('pods', '--namespace=headgate');
    expect(items).toHaveLength(2);
    for (const { metadata } of items) {
      const lines = (await cluster.kubectl('logs', '--namespace=headgate', metadata.name)).split('\n');
      expect(lines.filter((line) => /forbidden|RBAC/i.test(line))).toEqual([]);
    }
  });

  test.each([
    'update httproutes --namespace=default',
    'patch gateways --namespace=default',
    'create services --namespace=default',
    'create secrets --namespace=headgate',
    'create pods --namespace=headgate',
    'update leases/another --namespace=headgate',
  ])('Headgate may not %s', async (request) => {
    const account = '--as=system:serviceaccount:headgate:headgate';
    await expect(cluster.kubectl('auth', 'can-i', account, ...request.split(' '))).rejects.toThrow(/^no$/m);
  });
});

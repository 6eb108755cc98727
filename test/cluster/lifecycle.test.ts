// One story, in order, on a cluster of its own: it starts without the CRDs and ends without Headgate.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../scripts/cluster/cluster.mjs';
import { echoImage } from '../../scripts/cluster/fixture-images.mjs';
import { CHART, createNamespace, installChart, installCrds, logs } from '../../scripts/cluster/install.mjs';
import { PROXY_NAME, PROXY_NAME_LABEL } from '../../src/controller/resources/dedicated-proxy.ts';
import { MANAGED_BY, MANAGED_BY_LABEL } from '../../src/controller/resources/generated.ts';
import { companyObjects, expectCompanyPolicy, providerCommand } from '../support/company-policy.ts';
import { upstream } from '../support/manifests.ts';
import { startProcess, tempFolder } from '../support/serve.ts';
import { inNamespace, parameters, STORE } from './harness/dedicated.ts';
import { applyIngresses, expectIngresses, installOldRelease } from './harness/ingresses.ts';
import { underLoad } from './harness/load.ts';
import { applyQuickstart, countStatuses } from './harness/shared-cluster.ts';

const HOW_TO_INSTALL = /kubectl apply --server-side -f \S+\/standard-install\.yaml/;
let cluster;

beforeAll(async () => {
  cluster = await Cluster.start(`lifecycle-${process.pid}`, { owner: process.pid });
  await cluster.load(await echoImage());
  await cluster.kubectl('label', 'nodes', '--all', 'topology.kubernetes.io/zone=north');
});

afterAll(() => cluster?.stop());

const helm = (...args) => cluster.run(['helm', ...args, '--namespace=headgate', '--wait']);
const replicas = async () =>
  (await cluster.get('pods', '--namespace=headgate', '--selector=app.kubernetes.io/name=headgate')).items.map(
    ({ status }) => status.containerStatuses?.[0],
  );

/** The identity and version of everything that the chart does not own. */
async function othersObjects() {
  const { items } = await cluster.get('crds,gateways,httproutes', '--all-namespaces');
  return items
    .filter(({ metadata }) => !metadata.name.endsWith('.headgate.dev'))
    .map(({ metadata: { name, uid, generation, deletionTimestamp } }) => ({
      name,
      uid,
      generation,
      deletionTimestamp,
    }));
}

test('without the CRDs, helm install says how to get them and creates nothing', async () => {
  await expect(installChart(cluster)).rejects.toThrow(HOW_TO_INSTALL);
  expect((await cluster.get('deployments,secrets', '--namespace=headgate')).items).toEqual([]);
});

test('installed ahead of the CRDs, Headgate says how to get them and stays unready', async () => {
  const notes = await installChart(cluster, { values: { gatewayClass: { create: false } }, wait: false });
  expect(notes).toMatch(HOW_TO_INSTALL);
  await expect.poll(() => logs(cluster)).toMatch(/kubectl apply/);
  await expect.poll(replicas).toMatchObject([
    { started: true, ready: false },
    { started: true, ready: false },
  ]);
});

test('it becomes ready, with no restart, once the standard CRDs arrive', async () => {
  await installCrds(cluster, { channel: 'standard' });
  await expect.poll(replicas).toMatchObject([
    { ready: true, restartCount: 0 },
    { ready: true, restartCount: 0 },
  ]);
});

describe('with a Gateway on the embedded proxy and one on its own', () => {
  const values = {
    replicas: 1,
    dedicatedProxies: { enabled: true },
    shutdown: { drainDelaySeconds: 2 },
    ingress: { enabled: true, snippets: true },
  };
  let urls;
  let before;

  const own = () => inNamespace(cluster, 'headgate');
  const notes = () => cluster.run(['helm', 'get', 'notes', 'headgate', '--namespace=headgate']);
  const names = async (kind, ...args) => (await cluster.get(kind, ...args)).items.map(({ metadata }) => metadata.name);
  const proxies = () => names('pods', '--namespace=bank', `--selector=${PROXY_NAME_LABEL}=${PROXY_NAME}`);

  async function gatewayServices() {
    const { items } = await cluster.get('services', '--all-namespaces', `--selector=${MANAGED_BY_LABEL}=${MANAGED_BY}`);
    return items.map(({ metadata: { namespace, uid, deletionTimestamp }, spec, status }) => ({
      namespace,
      uid,
      deletionTimestamp,
      addresses: [spec.clusterIP, status.loadBalancer.ingress],
    }));
  }

  const kept = async () => ({
    others: await othersObjects(),
    services: await gatewayServices(),
    defaultCertificate: (await own().get('secret/headgate-ingress')).data,
  });

  async function uninstall() {
    await helm('uninstall', 'headgate');
    await expect.poll(replicas).toEqual([]);
  }

  test('an uninstall keeps every object and address, and dedicated proxies go on serving', {
    timeout: 400_000,
  }, async () => {
    await installOldRelease(cluster);
    await installChart(cluster, { values });
    const dedicated = { proxy: { mode: 'Dedicated', replicas: 1 } };
    const [shop, bank] = await Promise.all([
      applyQuickstart(cluster, 'shop'),
      applyQuickstart(cluster, 'bank', dedicated),
    ]);
    urls = { shop, bank };
    before = await kept();
    expect(before.others.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['httproutes.gateway.networking.k8s.io', 'web', 'store']),
    );
    expect(before.services.map(({ namespace }) => namespace)).toEqual(['bank', 'headgate', 'headgate']);

    expect(await underLoad(cluster, urls.bank, uninstall)).toEqual({ 200: expect.any(Number) });

    expect(await names('gatewayclasses')).toEqual([]);
    expect(await kept()).toEqual(before);
  });

  test('a new install adopts the addresses, and replaces the proxies with no failed request', async () => {
    const old = await proxies();
    expect(old).toHaveLength(1);

    const outcomes = await underLoad(cluster, urls.bank, async () => {
      await installChart(cluster, { values });
      await expect.poll(proxies).not.toContain(old[0]);
    });

    expect(outcomes).toEqual({ 200: expect.any(Number) });
    await expect.poll(() => countStatuses(cluster, urls.shop, 5)).toEqual({ 200: 5 });
    expect(await kept()).toEqual(before);
    await cluster.kubectl(
      'expose',
      '--namespace=bank',
      'deployment/store',
      '--name=store-canary',
      '--port=80',
      '--target-port=3000',
    );
    await expect.poll(() => countStatuses(cluster, `${urls.bank}/checkout`, 50)).toEqual({ 200: 50 });
  });

  test("the embedded and the dedicated proxy each learn their node's zone", async () => {
    const found = /"zone":"north","node":"[^"]+","msg":"found where this Pod runs"/;
    await expect.poll(() => logs(cluster)).toMatch(found);
    await expect.poll(async () => cluster.kubectl('logs', '--namespace=bank', (await proxies())[0])).toMatch(found);
  });

  test.each(['Shared', 'Dedicated'])(
    "with the standard CRDs, a %s Gateway's policy covers all its routes",
    async (mode) => {
      const [node, ...args] = cluster.onNode(providerCommand('10.200.0.1', 443));
      const [, issuer] = await startProcess(node, args).waitFor(/^issuer (\S+)\n/m);
      const objects = await companyObjects(issuer, 443);
      const gateway = objects.find(({ kind }) => kind === 'Gateway');
      gateway.spec.infrastructure = {
        parametersRef: { group: 'headgate.dev', kind: 'GatewayParameters', name: 'public' },
      };
      const [infra, media] = ['infra', 'media'].map((name) => inNamespace(cluster, name));
      for (const name of ['infra', 'media']) await createNamespace(cluster, name);
      await media.apply(...STORE);
      await infra.apply(parameters('public', { proxy: { mode, replicas: 1 } }));
      await cluster.apply({ apiVersion: 'v1', kind: 'List', items: objects });
      onTestFinished(() => infra.kubectl('delete', 'gateway/public', '--cascade=foreground'));
      await infra.kubectl('wait', 'gateway/public', '--for=condition=Programmed', '--timeout=150s');
      expect(await infra.pods('public')).toHaveLength(mode === 'Dedicated' ? 1 : 0);

      await expectCompanyPolicy((command) => cluster.run(command), await infra.address('public'), 443);

      const conditions = async (object, list) => (await media.get(object)).status?.[list][0].conditions;
      await expect
        .poll(() => conditions('trafficpolicy/no-login', 'ancestors'))
        .toContainEqual(expect.objectContaining({ reason: 'Overridden', observedGeneration: 1 }));
      const message = 'These TrafficPolicies apply: infra/company on the Gateway, media/large-uploads on the rule';
      await expect
        .poll(() => conditions('httproute/photos', 'parents'))
        .toContainEqual(expect.objectContaining({ message }));
    },
  );

  const published = async () =>
    (await cluster.get('ingresses', '--all-namespaces')).items.map(({ status }) => status.loadBalancer.ingress?.[0].ip);
  const setStatus = (ingress) => {
    const patch = `--patch=${JSON.stringify({ status: { loadBalancer: { ingress } } })}`;
    return cluster.kubectl('patch', '--namespace=wiki', 'ingress/wiki', '--subresource=status', '--type=merge', patch);
  };
  async function ingressEvents() {
    const [command] = /kubectl get events .*/.exec(await notes());
    const { items } = await cluster.get(...command.split(' ').slice(2));
    return items.map(({ type, involvedObject, message }) => `${type} ${involvedObject.name} ${message}`);
  }

  test("beside another release's class, charts' Ingresses work unedited, and get Events but no status", async () => {
    await applyIngresses(cluster);
    await setStatus([{ ip: '192.0.2.1' }]);
    await expectIngresses(cluster, await own().address('ingress'));
    await expect.poll(ingressEvents).toContainEqual(expect.stringMatching(/^Warning wiki .*wiki-tls/));
    expect((await published()).filter(Boolean)).toEqual(['192.0.2.1']);
  });

  test('they work on dedicated proxies too, and get an address that comes back when it is erased', async () => {
    const [shared, events] = [await own().address('ingress'), await ingressEvents()];
    for (const command of (await notes()).match(/kubectl .* ingressclass .*/g)) await cluster.run(command.split(' '));
    const gateway = { parameters: { proxy: { mode: 'Dedicated', replicas: 1 } } };
    await installChart(cluster, {
      values: { ...values, ingress: { ...values.ingress, gateway, publishStatus: true } },
    });

    await expect.poll(() => own().address('ingress'), { timeout: 150_000 }).not.toBe(shared);
    const address = await own().address('ingress');
    expect(await own().pods('ingress')).toHaveLength(1);
    await expectIngresses(cluster, address);
    await expect.poll(published).toEqual(Array(7).fill(address));
    await setStatus(null);
    await expect.poll(published).toEqual(Array(7).fill(address));
    expect(await ingressEvents()).toEqual(events);
  });

  test('a class that was taken over outlives the old release, unchanged', async () => {
    await installOldRelease(cluster, { withClass: false });
    await cluster.run(['helm', 'uninstall', 'ingress-nginx']);
    const annotations = {
      'meta.helm.sh/release-name': 'headgate',
      'ingressclass.kubernetes.io/is-default-class': 'true',
    };
    expect(await cluster.get('ingressclass/nginx')).toMatchObject({
      metadata: { annotations, labels: { 'app.kubernetes.io/name': 'headgate' } },
      spec: { controller: 'example.com/old' },
    });
  });

  test("after an uninstall, deleting the Gateway or running the notes' command releases its address", async () => {
    const [command] = /kubectl delete services .*/.exec(await notes());
    await uninstall();

    expect(await names('ingressclasses')).toEqual(['nginx']);

    await cluster.kubectl('delete', 'gateway/web', '--namespace=bank');
    await cluster.run(command.split(' '));

    await expect.poll(gatewayServices).toEqual([]);
    await expect.poll(proxies).toEqual([]);
  });
});

test("the chart upgrades Headgate's own CRDs, and an uninstall keeps them and their objects", async () => {
  const crd = () => cluster.get('crd/upstreams.headgate.dev');
  const firstColumn = async () => (await crd()).spec.versions[0].additionalPrinterColumns[0].name;
  // The install must then create both a CRD and an object of its kind, and the upgrade must accept that object.
  await cluster.kubectl('delete', 'crd/gatewayparameters.headgate.dev');
  const ingress = { enabled: true, gateway: { parameters: { service: { type: 'ClusterIP' } } } };
  await installChart(cluster, { values: { replicas: 0, ingress } });
  const { spec } = await cluster.get('--namespace=headgate', 'gatewayparameters/ingress');
  expect(spec).toEqual(ingress.gateway.parameters);
  await cluster.apply(upstream('kept', [{ host: '10.200.0.1', port: 80 }]));
  expect(await firstColumn()).toBe('Balancer');

  const next = tempFolder();
  cpSync(CHART, next.path, { recursive: true });
  const definition = readFileSync(join(CHART, 'definitions/upstreams.yaml'), 'utf8');
  next.write('definitions/upstreams.yaml', definition.replace('name: Balancer', 'name: Policy'));
  await helm('upgrade', 'headgate', next.path, '--reuse-values');
  expect(await firstColumn()).toBe('Policy');

  await helm('uninstall', 'headgate');
  const { items } = await cluster.get('crds/upstreams.headgate.dev', 'crds/scripts.headgate.dev', 'upstream/kept');
  expect(items.map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined, undefined, undefined]);
});

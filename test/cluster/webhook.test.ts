import { beforeAll, expect, test } from 'vitest';
import { eventually } from '../../scripts/cluster/command.mjs';
import { createNamespace, installChart, NAMESPACE, RELEASE } from '../../scripts/cluster/install.mjs';
import { tempFolder } from '../support/serve.ts';
import { applyQuickstart, countStatuses, sharedCluster } from './harness/shared-cluster.ts';

const NAME = 'headgate-webhook';
const OURS = `--namespace=${NAMESPACE}`;
const TENANT = '--namespace=admission';
const VERSIONS = ['1.0.0', '2.0.0'];
const plugins = VERSIONS.map((version) => `stamp-${version[0]}`).map((name) => ({ name, configMap: name }));
const values = { webhook: { enabled: true }, plugins, shutdown: { drainDelaySeconds: 10 } };
let cluster;
let url;

const filter = (name, spec) => ({
  apiVersion: 'headgate.dev/v1alpha1',
  kind: 'Filter',
  metadata: { name },
  spec: { plugin: 'stamp', ...spec },
});
const route = (name, rule) => ({
  apiVersion: 'gateway.networking.k8s.io/v1',
  kind: 'HTTPRoute',
  metadata: { name },
  spec: { parentRefs: [{ name: 'web' }], rules: [{ matches: [{ path: { value: `/${name}` } }], ...rule }] },
});
const apply = (object, ...flags) => cluster.apply(object, TENANT, ...flags);
const pinnedVersion = () => apply(filter('probe'), '--dry-run=server', '--output=jsonpath={.spec.version}');

async function bundles() {
  const kinds = 'mutatingwebhookconfiguration,validatingwebhookconfiguration';
  return (await cluster.get(kinds, NAME)).items.map(({ webhooks }) => webhooks[0].clientConfig.caBundle);
}

async function replicas() {
  const { items } = await cluster.get('pods', OURS, `--selector=app.kubernetes.io/instance=${RELEASE}`);
  const pods = items.filter(({ metadata }) => !metadata.deletionTimestamp);
  expect(pods).toHaveLength(2);
  return pods;
}

beforeAll(async () => {
  // The Pods cannot start until their ConfigMaps exist, and those need the cluster.
  cluster = await sharedCluster(values, async (started) => {
    await createNamespace(started, NAMESPACE);
    for (const [index, { name }] of plugins.entries()) {
      await started.kubectl('create', 'configmap', name, OURS, `--from-file=examples/plugins/stamp/${VERSIONS[index]}`);
    }
  });
  url = await applyQuickstart(cluster, 'admission');
  await eventually('the webhook to answer', async () => expect(await pinnedVersion()).toBe('2.0.0'));
});

test('kubectl apply of a Filter with no version stores a pinned one', async () => {
  await apply(filter('pinned'));
  await apply(filter('pinned', { config: { header: 'x-other' } }));
  expect((await cluster.get(TENANT, 'filter/pinned')).spec.version).toBe('2.0.0');
});

test("bad config and a bad regular expression are refused with the field's name", async () => {
  await expect(apply(filter('bad', { config: { header: 7 } }))).rejects.toThrow(/denied.*spec\.config\.header/);
  const matches = [{ path: { type: 'RegularExpression', value: '/(' } }];
  await expect(apply(route('bad', { matches }))).rejects.toThrow(/denied.*spec\.rules\[0]\.matches\[0]\.path/);
});

test('a route to a missing Service is admitted', async () => {
  expect(await apply(route('early', { backendRefs: [{ name: 'later', port: 80 }] }))).toContain('created');
});

test('each replica logs each plugin once, with the webhook among its consumers', async () => {
  for (const { metadata } of await replicas()) {
    const printed = await cluster.kubectl('logs', OURS, metadata.name);
    expect(printed).toContain('serving the admission webhook');
    expect(printed.match(/"plugin":"stamp".*plugin installed/g)).toHaveLength(VERSIONS.length);
  }
});

test('helm upgrade keeps the certificate and caBundle', async () => {
  const { data } = await cluster.get(OURS, `secret/${NAME}`);
  await installChart(cluster, { values: { ...values, webhook: { enabled: true, timeoutSeconds: 6 } } });
  expect((await cluster.get(OURS, `secret/${NAME}`)).data).toEqual(data);
  expect(await bundles()).toEqual([data['ca.crt'], data['ca.crt']]);
});

test('both replicas answer with the certificate that the API server trusts, even after SIGTERM', async () => {
  const { path } = tempFolder({ 'ca.crt': Buffer.from((await bundles())[0], 'base64') });
  const host = `${NAME}.${NAMESPACE}.svc`;
  const request = { uid: 'u1', operation: 'CREATE', object: filter('probe') };
  const review = JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
  const ask = ({ status }) =>
    cluster.run([
      ...['curl', '--silent', '--show-error', '--include', '--cacert', `${path}/ca.crt`, '--json', review],
      ...['--resolve', `${host}:9443:${status.podIP}`, `https://${host}:9443/mutate`],
    ]);
  const pods = await replicas();
  for (const pod of pods) expect(await ask(pod)).toContain('"patchType":"JSONPatch"');

  await cluster.kubectl('delete', 'pod', pods[0].metadata.name, OURS, '--wait=false');
  await expect.poll(() => ask(pods[0])).toMatch(/connection: close.*"patchType":"JSONPatch"/is);
  const ready = async () => (await replicas()).map(({ status }) => status.containerStatuses?.[0].ready);
  await expect.poll(ready).toEqual([true, true]);
});

test('with the webhook down a broken Filter is stored, and then fails closed', async () => {
  const scale = (replicas) => cluster.kubectl('scale', 'deployment/headgate', OURS, `--replicas=${replicas}`);
  await scale(0);
  await cluster.kubectl(
    'wait',
    'pods',
    OURS,
    `--selector=app.kubernetes.io/instance=${RELEASE}`,
    '--for=delete',
    '--timeout=120s',
  );
  await apply(filter('unchecked', { version: '2.0.0', config: { header: 7 } }));
  const extensionRef = { group: 'headgate.dev', kind: 'Filter', name: 'unchecked' };
  const backendRefs = [{ name: 'store', port: 80 }];
  await apply(route('unchecked', { filters: [{ type: 'ExtensionRef', extensionRef }], backendRefs }));

  await scale(2);
  await expect.poll(() => countStatuses(cluster, `${url}/unchecked`, 3)).toEqual({ 500: 3 });
  await expect.poll(() => countStatuses(cluster, url, 3)).toEqual({ 200: 3 });
  await expect.poll(pinnedVersion).toBe('2.0.0');
  expect(await cluster.kubectl('label', TENANT, 'filter/unchecked', 'team=sales')).toContain('labeled');
  await cluster.kubectl('delete', TENANT, 'gateway,httproute,filter,deployment', '--all', '--wait=false');
});

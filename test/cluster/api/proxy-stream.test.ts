// `headgate run` and `headgate proxy` as processes, with real tokens, TokenReviews and Pod objects.
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PORTS_ANNOTATION } from '../../../src/controller/resources/dedicated-proxy.ts';
import { CONTROLLER_NAME } from '../../../src/controller/resources/names.ts';
import { startProxyCommand, startService } from '../../stream/scene.ts';
import { echoBackend, listen } from '../../support/backends.ts';
import { parseScrape } from '../../support/scrape.ts';
import { tempFolder } from '../../support/serve.ts';
import { startApiServer } from '../support/api-server.ts';
import { condition, createClass, createScene, grantRights, RBAC, statusCode } from '../support/run.ts';

const SERVICE = 'headgate-proxies';
const PEERS = 'headgate-peers';
const DEFAULTS = JSON.stringify({ proxy: { mode: 'Dedicated', image: 'headgate' }, service: { type: 'ClusterIP' } });
const OWNED = ['list', 'watch', 'get', 'create', 'patch', 'update', 'delete'];
const RULES = [
  ['authentication.k8s.io', ['tokenreviews'], ['create']],
  ['', ['pods'], ['list', 'watch', 'patch']],
  ['', ['secrets'], ['patch']],
  ['', ['serviceaccounts', 'configmaps', 'services'], OWNED],
  ['apps', ['deployments', 'daemonsets'], OWNED],
  ['autoscaling', ['horizontalpodautoscalers'], OWNED],
  ['policy', ['poddisruptionbudgets'], OWNED],
].map(([group, resources, verbs]) => ({ apiGroups: [group], resources, verbs }));
let api;

beforeAll(async () => {
  api = await startApiServer();
  const metadata = { name: 'proxies' };
  const subjects = [{ kind: 'User', name: 'headgate' }];
  await Promise.all([
    api.installCrds(),
    grantRights(api),
    api.create(`${RBAC}/clusterroles`, { metadata, rules: RULES }),
  ]);
  await api.create(`${RBAC}/clusterrolebindings`, {
    metadata,
    roleRef: { kind: 'ClusterRole', ...metadata },
    subjects,
  });
  await createClass(api);
});
afterAll(() => api?.stop());

async function eventually(path) {
  await expect.poll(() => api.get(path)).toBeDefined();
  return api.get(path);
}

/** What the chart makes, one replica, and a Gateway `public` with a route. */
async function install(flags = []) {
  const scene = await createScene(api);
  const { core, namespace } = scene;
  await api.create(`${core}/secrets`, { metadata: { name: SERVICE } });
  const { spec } = await api.create(`${core}/services`, {
    metadata: { name: SERVICE },
    spec: { ports: [{ port: 9444 }] },
  });
  async function replica() {
    const all = ['--dedicated-proxies', '127.0.0.1:0', '--gateway-defaults', DEFAULTS, ...flags];
    const running = await scene.start({ expose: 'service', direct: true, flags: all });
    const [, port] = await running.logged(/:(\d+)","msg":"serving dedicated proxies/);
    return { ...running, port: Number(port) };
  }
  const [first, port] = await Promise.all([replica(), scene.gateway('public'), scene.route('moved', 'public')]);
  const service = await startService(first);
  const deployment = await eventually(`/apis/apps/v1/namespaces/${namespace}/deployments/public-headgate`);
  const { template } = deployment.spec;
  const bundle = async () => (await eventually(`${core}/configmaps/public-headgate`)).data['ca.crt'];

  async function token(account, more = {}) {
    await eventually(`${core}/serviceaccounts/${account}`);
    const request = { spec: { audiences: [CONTROLLER_NAME], ...more } };
    return (await api.create(`${core}/serviceaccounts/${account}/token`, request)).status.token;
  }
  /** With the Deployment's own arguments, but for the addresses and folders that only a Pod has. */
  async function proxy(token, more = []) {
    const credentials = tempFolder({ token, 'ca.crt': await bundle() });
    const local = [
      '--controller',
      `127.0.0.1:${service.port}`,
      '--metrics',
      '127.0.0.1:0',
      '--scratch',
      credentials.path,
    ];
    const args = [...template.spec.containers[0].args, ...local, '--credentials', credentials.path, ...more];
    return { ...(await startProxyCommand(args)), credentials };
  }
  return { ...scene, first, replica, service, clusterIP: spec.clusterIP, port, template, bundle, token, proxy };
}

test("a Pod's token gets its Gateway's table, and its ports make the Gateway programmed", async () => {
  const { core, port, template, first, clusterIP, token, proxy, status } = await install();
  expect(template.spec.containers[0].args).toContain(`--controller=${clusterIP}:9444`);
  await eventually(`${core}/serviceaccounts/public-headgate`);
  const { metadata } = await api.create(`${core}/pods`, {
    ...template,
    metadata: { ...template.metadata, name: 'one' },
  });
  const running = await proxy(
    await token('public-headgate', { boundObjectRef: { kind: 'Pod', name: 'one', uid: metadata.uid } }),
  );
  await running.ready();
  expect(await statusCode(port)).toBe(302);

  await expect
    .poll(async () => JSON.parse((await api.get(`${core}/pods/one`)).metadata.annotations[PORTS_ANNOTATION]))
    .toEqual({ open: [`tcp/${port}`], failed: {} });
  await api.patch(`${core}/pods/one/status`, {
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  });
  await expect.poll(async () => condition(await status('gateways/public'), 'Programmed').status).toBe('True');
  expect(parseScrape(await first.metrics()).sum('headgate_stream_proxies')).toBe(1);
});

test("no other token gets that table: another audience's, Gateway's or ServiceAccount's, a user's, a deleted Pod's", async () => {
  const { core, namespace, port, first, gateway, token, proxy } = await install();
  await Promise.all([gateway('internal'), api.create(`${core}/serviceaccounts`, { metadata: { name: 'app' } })]);
  const own = await token('public-headgate');
  const spec = { serviceAccountName: 'public-headgate', containers: [{ name: 'a', image: 'a' }] };
  const { uid } = (await api.create(`${core}/pods`, { metadata: { name: 'gone' }, spec })).metadata;
  const ofDeletedPod = await token('public-headgate', { boundObjectRef: { kind: 'Pod', name: 'gone', uid } });
  await api.delete(`${core}/pods/gone?gracePeriodSeconds=0`);

  const running = await proxy(await token('public-headgate', { audiences: [api.url] }), [
    '--gateway',
    `${namespace}/public`,
  ]);
  await running.logged(/the token is not valid for the audience headgate.dev\/gateway-controller \(.*audiences/);
  for (const [next, refusal] of [
    [await token('internal-headgate'), `proxies of Gateway ${namespace}/internal, and not of ${namespace}/public`],
    [await token('app'), `${namespace}/app is not that of any Gateway's proxies`],
    [ofDeletedPod, /the token is not valid .*invalidated/],
    [
      api.adminToken,
      /the token is not valid for the audience headgate.dev\/gateway-controller( \((?!.*(invalidated|audiences)).*)?"/,
    ],
  ]) {
    running.credentials.write('token', next);
    await running.logged(refusal);
    expect(first.printed.stderr + running.printed.stderr).not.toContain(next);
  }
  expect(await running.probe('/readyz')).toBe(503);
  await expect(statusCode(port)).rejects.toThrow();

  running.credentials.write('token', own);
  await running.ready();
});

test('a proxy moves to another replica after the Secret is emptied, with its old CA file and no failed request', async () => {
  const { core, port, first, replica, service, bundle, token, proxy, route } = await install();
  const [running, before] = [await proxy(await token('public-headgate')), await bundle()];
  await running.ready();

  await api.patch(`${core}/secrets/${SERVICE}`, { data: null });
  await expect.poll(bundle).not.toBe(before);
  service.target = await replica();
  await service.target.logged('"msg":"ready"');
  await first.stop();
  await route('late', 'public', { matches: [{ path: { value: '/late' } }], backendRefs: [{ name: 'none', port: 80 }] });
  do expect(await statusCode(port)).toBe(302);
  while ((await statusCode(port, '/late')) !== 500);

  await api.delete(`${core}/secrets/${SERVICE}`);
  await service.target.logged('it does not exist');
  await running.stop();
  await (await proxy(await token('public-headgate'))).ready();
});

test("the operator's plugins and the admin API's writes reach a proxy, and its traffic reaches the page", async () => {
  const index = 'export default () => ({ filter: { create: () => ({ onRequest: () => ({ status: 418 }) }) } });';
  const plugins = tempFolder({
    'tea/package.json': '{"name":"tea","version":"1.0.0","type":"module"}',
    'tea/index.js': index,
  });
  const { namespace, port, first, token, proxy, route } = await install([
    '--plugins',
    plugins.path,
    '--allow-local-upstreams',
  ]);
  const ours = { group: 'headgate.dev', name: 'app' };
  await api.create(`/apis/headgate.dev/v1alpha1/namespaces/${namespace}/filters`, {
    apiVersion: 'headgate.dev/v1alpha1',
    kind: 'Filter',
    metadata: { name: 'app' },
    spec: { plugin: 'tea', version: '1.0.0' },
  });
  const at = (value) => [{ path: { value } }];
  await route('app', 'public', { matches: at('/app'), backendRefs: [{ ...ours, kind: 'Upstream' }] });
  await route('tea', 'public', {
    matches: at('/tea'),
    filters: [{ type: 'ExtensionRef', extensionRef: { ...ours, kind: 'Filter' } }],
  });
  await (await proxy(await token('public-headgate'))).ready();
  await expect.poll(() => statusCode(port, '/tea')).toBe(418);

  const [, admin] = await first.logged(/"address":"([^"]+)","msg":"serving the admin API/);
  for (const name of ['blue', 'green']) {
    const body = JSON.stringify({ servers: [{ host: '127.0.0.1', port: (await echoBackend(name)).port }] });
    const headers = { authorization: `Bearer ${api.adminToken}` };
    const written = await fetch(`http://${admin}/upstream/app?namespace=${namespace}`, {
      method: 'POST',
      headers,
      body,
    });
    expect(written.status).toBe(200);
    expect((await (await fetch(`http://127.0.0.1:${port}/app`)).json()).backend).toBe(name);
  }
  const rateOnPage = async () => {
    await (await fetch(`http://127.0.0.1:${port}/app`)).text();
    const { sections } = await (await fetch(`http://${admin}/page/data?q=${namespace}/app`)).json();
    return sections[0].routes[0].rules[0].live.rate.total;
  };
  await expect.poll(rateOnPage).toBeGreaterThan(0);
  const { coverage } = await (await fetch(`http://${admin}/page/data`)).json();
  expect(coverage.missing).toContainEqual({
    proxy: 'other replicas',
    cause: "--peers is not set, so the figures are this replica's alone",
  });
});

test("one replica's page covers the other and its proxy, refuses a stranger, and names whoever is gone", async () => {
  const { core, namespace, port, first, replica, service, template, token, proxy, route } = await install([
    '--peers',
    '127.0.0.1:0',
  ]);
  await api.create(`${core}/secrets`, { metadata: { name: PEERS } });
  await route('broken', 'public', {
    matches: [{ path: { value: '/broken' } }],
    backendRefs: [{ name: 'none', port: 80 }],
  });
  const second = await replica();
  service.target = second;
  const peerPort = Number((await second.logged(/:(\d+)","msg":"serving other replicas/))[1]);
  // There is no EndpointSlice controller here, and only a slice of names may lead to loopback.
  await api.create(`/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices`, {
    metadata: { name: PEERS, labels: { 'kubernetes.io/service-name': PEERS } },
    addressType: 'FQDN',
    ports: [{ name: 'peers', port: peerPort }],
    endpoints: [{ addresses: ['127.0.0.1'], targetRef: { kind: 'Pod', name: 'second' } }],
  });
  await eventually(`${core}/serviceaccounts/public-headgate`);
  const { metadata } = await api.create(`${core}/pods`, {
    ...template,
    metadata: { ...template.metadata, name: 'one' },
  });
  const [, admin] = await first.logged(/"address":"([^"]+)","msg":"serving the admin API/);
  const page = async () => (await fetch(`http://${admin}/page/data?q=${namespace}/broken`)).json();
  const coverage = async () => (await page()).coverage;
  const unconnected = {
    proxy: 'one',
    gateway: `${namespace}/public`,
    cause: 'it is not connected to any replica that answered',
  };
  await expect.poll(coverage).toEqual({ reporting: [hostname(), 'second'].sort(), missing: [unconnected] });

  const bound = await token('public-headgate', { boundObjectRef: { kind: 'Pod', name: 'one', uid: metadata.uid } });
  await (await proxy(bound)).ready();
  const failingRule = async () => {
    expect(await statusCode(port, '/broken')).toBe(500);
    const data = await page();
    return { ...data.coverage, ...data.sections[0].routes[0].rules[0].live };
  };
  await expect.poll(failingRule).toMatchObject({
    reporting: [hostname(), 'one', 'second'].sort(),
    missing: [],
    failing: true,
    errors: [{ answer: '500', cause: 'proxy_configuration_error', proxy: 'one' }],
  });

  const ca = atob((await api.get(`${core}/secrets/${PEERS}`)).data['ca.crt']);
  const stranger = connect({ host: '127.0.0.1', port: peerPort, ca, servername: `${PEERS}.${namespace}.svc` });
  await expect(text(stranger)).rejects.toThrow('certificate required');

  second.child.kill('SIGSTOP');
  const silent = { proxy: 'second', cause: 'it did not answer in time' };
  await expect.poll(coverage).toEqual({ reporting: [hostname()], missing: [silent, unconnected] });
  service.target = first;
  await second.stop('SIGKILL');
  await expect.poll(coverage).toEqual({
    reporting: [hostname(), 'one'].sort(),
    missing: [{ proxy: 'second', cause: 'it is unreachable (ECONNREFUSED)' }],
  });
});

test("a replica serves although the peers' port is taken and their Secret is missing, and says so", async () => {
  const scene = await createScene(api);
  const taken = await listen(createServer());
  const port = await scene.gateway('public');
  await scene.route('moved', 'public');
  const replica = await scene.start({ flags: ['--peers', `127.0.0.1:${taken.port}`] });
  await replica.logged('"msg":"ready"');
  expect(await statusCode(port)).toBe(302);
  await replica.logged(`cannot serve other replicas on 127.0.0.1:${taken.port}: the port is in use`);
  await replica.logged("waiting for a certificate in the peer port's Secret");
});

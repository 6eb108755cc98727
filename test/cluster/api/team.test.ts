// `status` and `explain` for a team that may read one namespace, against the status that a real controller wrote.
import { execFile } from 'node:child_process';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { KINDS } from '../../../src/controller/resources/kinds.ts';
import { plugin, uses } from '../../plugins/scene.ts';
import { ingress, path } from '../../support/ingress.ts';
import { marks, trafficPolicy } from '../../support/policies.ts';
import { CLI, tempFolder, unusedPort } from '../../support/serve.ts';
import { startApiServer } from '../support/api-server.ts';
import { isUserRole, renderAll } from '../support/chart.ts';
import { condition, createClass, createScene, grantRights, RBAC, REDIRECT, statusCode } from '../support/run.ts';

const ANSWERS = 'export default () => ({ filter: { create: () => ({ onRequest: () => ({ status: 204 }) }) } });';
let api;

beforeAll(async () => {
  api = await startApiServer();
  const view = (await renderAll()).find(isUserRole);
  await Promise.all([
    api.installCrds({ channel: 'experimental' }),
    grantRights(api),
    api.create(`${RBAC}/clusterroles`, view),
  ]);
});
afterAll(() => api?.stop());

function collection({ namespace }, kind) {
  const { group, versions, plural } = KINDS[kind];
  return `${group ? `/apis/${group}` : '/api'}/${versions[0]}/namespaces/${namespace}/${plural}`;
}

function create(scene, kind, name, fields) {
  const apiVersion = [KINDS[kind].group, KINDS[kind].versions[0]].filter(Boolean).join('/');
  return api.create(collection(scene, kind), { apiVersion, kind, metadata: { name }, ...fields });
}

async function service(scene, name, ...ready) {
  await create(scene, 'Service', name, { spec: { ports: [{ port: 80 }] } });
  await create(scene, 'EndpointSlice', name, {
    metadata: { name, labels: { 'kubernetes.io/service-name': name } },
    addressType: 'IPv4',
    ports: [{ port: 8080 }],
    endpoints: ready.map((is, index) => ({ addresses: [`192.0.2.${index + 1}`], conditions: { ready: is } })),
  });
}

/** Runs the command line with this token, in a context that has the scene's namespace. */
function cliFor(token, { namespace }, names = {}) {
  const cluster = { server: api.url, 'certificate-authority-data': Buffer.from(api.ca).toString('base64') };
  const config = JSON.stringify({
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
    'current-context': 'test',
  });
  const env = { ...process.env, KUBECONFIG: `${tempFolder({ config }).path}/config` };
  return (...args) =>
    new Promise((done) => {
      execFile(process.execPath, [CLI, ...args], { env }, (error, stdout, stderr) => {
        const printed = `${stdout}${stderr}exit ${error?.code ?? 0}`;
        done(Object.entries(names).reduce((text, [name, it]) => text.replaceAll(it.namespace, name), printed));
      });
    });
}

/** A bare API server aggregates no roles, so this binds both parts of `view`. */
async function viewer(scene) {
  const { core, namespace } = scene;
  await api.create(`${core}/serviceaccounts`, { metadata: { name: 'dev' } });
  for (const name of ['system:aggregate-to-view', 'headgate-view']) {
    const binding = {
      roleRef: { kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name: 'dev', namespace }],
    };
    await api.create(`${RBAC}/namespaces/${namespace}/rolebindings`, { metadata: { name }, ...binding });
  }
  return (await api.create(`${core}/serviceaccounts/dev/token`, { spec: {} })).status.token;
}

async function judged(scene) {
  const { items } = await api.get(collection(scene, 'HTTPRoute'));
  return items.filter(({ status }) => condition(status?.parents[0], 'Accepted')).length;
}

const to = (name, more = {}) => ({ name, port: 80, ...more });

test("a team finds its routes' faults by their status, and none that follows from what it may not read", async () => {
  const [infra, shop, pay, vault] = await Promise.all([1, 2, 3, 4].map(() => createScene(api)));
  const [web, guarded] = [await unusedPort(), await unusedPort()];
  const allowedRoutes = { namespaces: { from: 'All' } };
  const listeners = [
    { name: 'http', protocol: 'HTTP', port: web, allowedRoutes },
    { name: 'guarded', protocol: 'HTTP', port: guarded, allowedRoutes, filters: { requests: [uses('deleted')] } },
    { name: 'db', protocol: 'TCP', port: await unusedPort(), allowedRoutes },
    { name: 'private', protocol: 'HTTP', port: await unusedPort() },
    { name: 'https', protocol: 'HTTP', port: await unusedPort(), allowedRoutes },
  ];
  const route = (name, sectionName, rules, parent = 'edge', host = name) =>
    shop.create('HTTPRoute', name, {
      parentRefs: [{ namespace: infra.namespace, name: parent, sectionName }],
      hostnames: [`${host}.test`],
      rules,
    });
  const from = [{ group: KINDS.HTTPRoute.group, kind: 'HTTPRoute', namespace: shop.namespace }];
  const policy = trafficPolicy('company', 'Gateway/edge', { filters: [marks('office')] });
  await Promise.all([
    createClass(api),
    infra.create('Gateway', 'edge', { gatewayClassName: 'headgate', listeners, allowedListeners: allowedRoutes }),
    api.create(collection(infra, 'TrafficPolicy'), policy),
    service(shop, 'app', true, true),
    service(shop, 'down', false),
    service(pay, 'api', true),
    service(pay, 'idle'),
    create(pay, 'ReferenceGrant', 'shop', { spec: { from, to: [{ group: '', kind: 'Service' }] } }),
    create(shop, 'Filter', 'login', {
      spec: { plugin: 'basic-auth', version: '1.0.0', config: { secret: { name: 'gone' } } },
    }),
    create(shop, 'Filter', 'custom', { spec: { plugin: 'answers', version: '1.0.0' } }),
    create(shop, 'Service', 'outside', { spec: { type: 'ExternalName', externalName: '192.0.2.9' } }),
    route('fine', 'https', [{ backendRefs: [to('app'), to('api', { namespace: pay.namespace })] }]),
    route('redirect', 'http', [REDIRECT], 'edge', 'fine'),
    route('custom', 'http', [{ filters: [uses('custom')] }]),
    route('down', 'http', [{ backendRefs: [to('down'), to('idle', { namespace: pay.namespace })] }]),
    route('split', 'http', [
      { backendRefs: [to('app', { weight: 7 }), to('typo'), to('db', { namespace: vault.namespace, weight: 2 })] },
    ]),
    route('login', 'http', [{ matches: [{ path: { value: '/admin' } }], filters: [uses('login')] }]),
    route('outside', 'http', [{ backendRefs: [to('outside')] }]),
    route('guarded', 'guarded', [REDIRECT]),
    route('private', 'private', [REDIRECT]),
    route('lost', 'http', [REDIRECT], 'egde'),
    shop.create('TCPRoute', 'db', {
      parentRefs: [{ namespace: infra.namespace, name: 'edge' }],
      rules: [{ backendRefs: [to('app')] }],
    }),
    shop.create('ListenerSet', 'own', {
      parentRef: { namespace: infra.namespace, name: 'edge' },
      listeners: [{ name: 'own', protocol: 'HTTP', port: web, hostname: 'own.test' }],
    }),
    shop.create('HTTPRoute', 'own', { parentRefs: [{ kind: 'ListenerSet', name: 'own' }], rules: [REDIRECT] }),
    api.create(
      collection(shop, 'Ingress'),
      ingress(`${shop.namespace}/legacy`, {}, { paths: [path('/'), path('/old', 'down')] }),
    ),
  ]);
  const replica = await infra.start({
    direct: true,
    flags: ['--plugins', tempFolder(plugin('answers', ANSWERS)).path],
  });
  const headgate = cliFor(await viewer(shop), shop, { infra, shop, pay, vault });
  await expect.poll(() => judged(shop)).toBe(10);
  await expect.poll(replica.ready).toBe(true);
  expect(await statusCode(guarded)).toBe(500);
  await replica.stop();
  await api.patch(`${shop.root}/httproutes/custom`, { spec: { hostnames: ['custom.test', 'new.test'] } });

  expect(await headgate('status', '--allow-external-name')).toMatchInlineSnapshot(`
    "ROUTE               HOSTS                  CONDITIONS          FAILING  READY ENDPOINTS
    HTTPRoute/down      down.test              Degraded            100%     down:80=0, pay/idle:80=0
    HTTPRoute/guarded   guarded.test           Degraded            100%     -
    HTTPRoute/login     login.test             ResolvedRefs=False  100%     -
    HTTPRoute/outside   outside.test           ResolvedRefs=False  100%     outside:80=0
    HTTPRoute/split     split.test             ResolvedRefs=False  30%      app:80=2, typo:80=0, vault/db:80=0
    HTTPRoute/custom    custom.test, new.test  stale               -        -
    HTTPRoute/lost      lost.test              no status           -        -
    HTTPRoute/private   private.test           Accepted=False      -        -
    TCPRoute/db         *                      OK                  -        app:80=2
    HTTPRoute/fine      fine.test              OK                  -        app:80=2, pay/api:80=?
    HTTPRoute/own       *                      OK                  -        -
    HTTPRoute/redirect  fine.test              OK                  -        -

    HTTPRoute shop/down
      rules[0]: 50% gets 503 NoEndpoints: shop/down:80: it has 1 endpoint, and none is ready; check its Pods
      rules[0]: 50% gets 503 NoEndpoints: pay/idle:80: it has no ready endpoint; check its Pods, its selector and its ports' names

    HTTPRoute shop/guarded
      InvalidListenerFilter: a filter of listener guarded of Gateway infra/edge cannot be resolved; ask its owner to fix what its ResolvedRefs condition names (100% of the requests get 500 on that listener)

    HTTPRoute shop/login
      rules[0]: 100% gets 500 InvalidSecretRef: Filter shop/login: spec.config: Secret shop/gone does not exist; create it or correct the name

    HTTPRoute shop/outside
      rules[0]: 100% gets 500 RefNotPermitted: Service shop/outside is of type ExternalName, which could lead to any host; use a Service with endpoints, or have Headgate run with --allow-external-name

    HTTPRoute shop/split
      rules[0]: 10% gets 500 BackendNotFound: Service shop/typo does not exist; create it or correct the name
      rules[0]: 20% gets 500 UnresolvedRef: Service vault/db is in another namespace and no ReferenceGrant in "vault" allows HTTPRoutes from "shop"; ask its owner for one

    HTTPRoute shop/custom
      StaleStatus: its status for Gateway infra/edge is from before its last change; if that lasts, ask whether Headgate is running

    HTTPRoute shop/lost
      NoStatus: it has no status for Gateway infra/egde, which may not exist or not be Headgate's; check the parentRef, and that Headgate watches this namespace

    HTTPRoute shop/private
      NotAllowedByListeners: No selected listener of Gateway infra/edge allows routes from "shop"; ask its owner to widen allowedRoutes.namespaces, or label the namespace to match

    note: you may not read Gateway infra/edge, Gateway infra/egde, Filter shop/custom and 4 more, so this goes by the routes' status
    note: you may not list scripts, so any that run for a host are not shown
    note: 1 Ingress is left out; if Headgate serves them, pass --ingress-class nginx and its other --ingress-* flags
    exit 1"
  `);
  expect(await headgate('explain', 'https://fine.test/')).toMatchInlineSnapshot(`
    "Request     GET /, host fine.test, port 443

    Gateway     infra/edge
    Listener    https (HTTPS, port 443; assumed)
    Route       HTTPRoute shop/fine
    Rule        rules[0]
    Match       prefix /
    Backends      50%  shop/app:80  2 endpoints
                  50%  pay/api:80  assumed healthy
    Status      PolicyAttached: These TrafficPolicies apply: infra/company on the Gateway  (HTTPRoute shop/fine)

    Note        only the routes of the namespace shop were read; another's may take the request first
                you may not read Gateway infra/edge, Service pay/api, so this goes by the routes' status
                you may not list scripts, so any that run for a host are not shown
                1 Ingress is left out; if Headgate serves them, pass --ingress-class nginx and its other --ingress-* flags
    exit 0"
  `);
  const cases = [
    [['explain', 'http://fine.test/'], /Listener +http .*302 to http:\/\/moved\.test\//s],
    [['explain', 'http://split.test/'], /20% +vault\S+ +500 UnresolvedRef: .* no ReferenceGrant/],
    [['explain', 'http://down.test/'], /shop\/down:80 +503 NoEndpoints.*\n.*pay\/idle:80 +503 NoEndpoints/],
    [['explain', 'http://guarded.test/'], /Status +InvalidListenerFilter: .*requests get 500/],
    [['explain', 'http://new.test/'], /Filter shop\/custom \(not readable\).*from before its last change/s],
    [['explain', 'http://private.test/'], /Answer +unknown.*Unattached +HTTPRoute shop\/private\n.*allows routes/s],
    [['explain', 'https://app.test/', '--ingress-class=nginx'], /Ingress shop\/legacy.*shop\/app:80 +2 endpoints/s],
    [['explain', 'http://other.test:81/', '--ingress-class=nginx'], /^(?!.*404).*Answer +unknown.*exit 0$/s],
    [
      ['status', 'ingress/legacy', '--ingress-class=nginx'],
      /Ingress\/legacy +app\.test +Degraded, computed +100%.*\n {2}rules\[0]\.http\.paths\[1]: 100% gets 503 NoEndpoints.*\n\nnote/s,
    ],
    [['status', 'split', '-o', 'json'], /"failing": 0\.3,.*"share": 0\.2,\s+"answer": "500".*exit 1$/s],
    [['explain', 'tcp://db.test:5432'], /Listener +\(any\) \(TCP, port 5432; assumed\)\nRoute +TCPRoute shop\/db/],
    [
      ['explain', `http://own.test:${web}/`],
      /Listener +own \(HTTP, port \d+, for own\.test\)\nRoute +HTTPRoute shop\/own/,
    ],
    [['status', 'fine'], /^ROUTE.*\nHTTPRoute\/fine .*\n\n(note.*\n)+exit 0$/],
    [['explain', 'http://a.test/', '--gateway=other'], /no route that you may read names a Gateway other\nexit 2$/],
    [['status', 'nothing'], /Headgate has no route nothing in the namespace shop.*exit 2$/s],
    [['status', '-A'], /you may not list gateways, httproutes, services in all namespaces\nexit 2$/],
  ];
  for (const [args, expected] of cases) expect.soft(await headgate(...args), args.join(' ')).toMatch(expected);
});

test("the cluster's plugins, flags and controller name count, and not the laptop's", async () => {
  const scene = await createScene(api);
  const controllerName = 'example.com/internal';
  const [port] = await Promise.all([
    scene.gateway('edge', {}, { gatewayClassName: 'internal' }),
    createClass(api, 'internal', controllerName),
    api.patch(`${RBAC}/clusterroles/headgate`, {
      rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
    }),
    create(scene, 'Filter', 'there', { spec: { plugin: 'there', version: '1.0.0' } }),
    create(scene, 'Filter', 'here', { spec: { plugin: 'here', version: '1.0.0' } }),
    create(scene, 'Script', 'lua', { spec: { source: 'return', hostnames: ['lua.test'] } }),
    create(scene, 'Service', 'outside', { spec: { type: 'ExternalName', externalName: '192.0.2.9' } }),
    scene.route('web', 'edge', { matches: [{ path: { value: '/there' } }], filters: [uses('there')] }),
    scene.route('laptop', 'edge', { matches: [{ path: { value: '/here' } }], filters: [uses('here')] }),
    scene.route('outside', 'edge', { matches: [{ path: { value: '/outside' } }], backendRefs: [to('outside')] }),
  ]);
  const plugins = (name) => ['--plugins', tempFolder(plugin(name, ANSWERS)).path];
  const flags = [...plugins('there'), '--allow-external-name', '--controller-name', controllerName];
  const replica = await scene.start({ direct: true, flags });
  await expect.poll(() => judged(scene)).toBe(3);
  await expect.poll(replica.ready).toBe(true);
  expect([await statusCode(port, '/there'), await statusCode(port, '/here')]).toEqual([204, 500]);

  const headgate = cliFor(api.token, scene, { shop: scene });
  const explained = (target, host = 'a.test') =>
    headgate('explain', `http://${host}:${port}${target}`, ...plugins('here'));
  expect(await explained('/there')).toMatch(
    /^(?!.*Answer|.*Status).*Filters +1\. Filter shop\/there \(there 1\.0\.0\)\n/s,
  );
  expect(await explained('/here')).toMatch(/Answer +500 PluginNotFound: Filter shop\/here/);
  expect(await explained('/outside')).toMatch(/shop\/outside:80 +1 endpoint/);
  await expect.poll(() => explained('/there', 'lua.test')).toMatch(/Answer +500 InvalidScript/);
  expect(await headgate('status', '--controller-name', 'example.com/other')).toMatch(
    /no routes in the namespace shop.*status from example\.com\/internal.*pass --controller-name/s,
  );
  // The listener admits no other namespace, so nothing that was left unread could answer.
  expect(await headgate('explain', `http://a.test:${port}/`, '-n', scene.namespace)).toMatch(/Answer +404/);
});

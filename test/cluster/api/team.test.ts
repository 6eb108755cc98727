// `status` and `explain` for a team that may read one namespace, against the status that a real controller wrote.
import { Command } from 'commander';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { explainUrl } from '../../../src/cli/explain.ts';
import { addExplainCommand } from '../../../src/cli/explain-options.ts';
import { status } from '../../../src/cli/status.ts';
import { addStatusCommand } from '../../../src/cli/status-options.ts';
import { KINDS } from '../../../src/controller/resources/kinds.ts';
import { plugin, uses } from '../../plugins/scene.ts';
import { ingress, path } from '../../support/ingress.ts';
import { marks, trafficPolicy } from '../../support/policies.ts';
import { tempFolder, unusedPort } from '../../support/serve.ts';
import { startApiServer } from '../support/api-server.ts';
import { isUserRole, renderAll } from '../support/chart.ts';
import { condition, createClass, createScene, grantRights, RBAC, REDIRECT, statusCode } from '../support/run.ts';

const ANSWERS = 'export default () => ({ filter: { create: () => ({ onRequest: () => ({ status: 204 }) }) } });';
const BUILT = new URL('../../../dist/', import.meta.url);
let api;

beforeAll(async () => {
  api = await startApiServer();
  const view = (await renderAll()).find(isUserRole);
  await Promise.all([
    api.installCrds({ channel: 'experimental' }),
    grantRights(api),
    api.create(`${RBAC}/clusterroles`, view),
  ]);
  await createClass(api);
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

/** Runs a command in this process with this token, in a context that has the scene's namespace. */
function cliFor(token, { namespace }, names = {}) {
  const cluster = { server: api.url, 'certificate-authority-data': Buffer.from(api.ca).toString('base64') };
  const config = JSON.stringify({
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
    'current-context': 'test',
  });
  const kubeconfig = `${tempFolder({ config }).path}/config`;
  return async (...args) => {
    const program = new Command();
    addExplainCommand(program);
    addStatusCommand(program);
    const [printed, run] = [[], args[0] === 'status' ? status : explainUrl];
    for (const command of program.commands) {
      command.action(async (subject, options) => {
        const code = await run(subject, { ...options, kubeconfig, built: BUILT });
        printed.push(`exit ${code}`);
      });
    }
    const stdout = vi.spyOn(process.stdout, 'write').mockImplementation((text) => printed.push(text) > 0);
    await program.parseAsync(args, { from: 'user' }).catch(({ message }) => printed.push(`error: ${message}`));
    stdout.mockRestore();
    return Object.entries(names).reduce((text, [name, it]) => text.replaceAll(it.namespace, name), printed.join(''));
  };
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
    HTTPRoute/outside   outside.test           ResolvedRefs=False  100%     outside:80=invalid
    HTTPRoute/split     split.test             ResolvedRefs=False  30%      app:80=2, typo:80=invalid, vault/db:80=invalid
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
      parentRefs[0]: NotAllowedByListeners: No selected listener of Gateway infra/edge allows routes from "shop"; ask its owner to widen allowedRoutes.namespaces, or label the namespace to match

    note: you may not read Gateway infra/edge, Gateway infra/egde, Filter shop/custom and 4 more, so this goes by the routes' status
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

    Note        HTTPRoute shop/fine: policies that were not read may answer or change the request first
                only the routes of the namespace shop were read; another's may take the request first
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
    [['status', 'httproutes/fine'], /^ROUTE.*\nHTTPRoute\/fine .*\n\n(note.*\n)+exit 0$/],
    [['explain', 'http://a.test/', '--gateway=other'], /no route that you may read names a Gateway other$/],
    [['status', 'nothing'], /^error: Headgate has no route nothing in the namespace shop/],
    [['status', '-A'], /you may not list gateways, httproutes, services in all namespaces$/],
  ];
  for (const [args, expected] of cases) expect.soft(await headgate(...args), args.join(' ')).toMatch(expected);
});

test('with parents and backends that it may not read, a team is told no more than the status shows', async () => {
  const [infra, shop, pay] = await Promise.all([1, 2, 3].map(() => createScene(api)));
  const allowedRoutes = { namespaces: { from: 'All' } };
  const listener = async (name, more) => ({ name, protocol: 'HTTP', port: await unusedPort(), allowedRoutes, ...more });
  const listeners = await Promise.all([
    ...['a', 'b', 'https'].map((name) => listener(name)),
    listener('apps', { hostname: '*.apps.test' }),
    listener('closed', { allowedRoutes: {} }),
  ]);
  const on = (...names) => names.map((sectionName) => ({ namespace: infra.namespace, name: 'edge', sectionName }));
  const route = (name, parentRefs, rules = [REDIRECT], more = {}) =>
    shop.create('HTTPRoute', name, { parentRefs, hostnames: [`${name}.test`], rules, ...more });
  const ofPay = (kind, name) => ({ group: KINDS[kind].group, kind, name, namespace: pay.namespace });
  const from = [{ group: KINDS.HTTPRoute.group, kind: 'HTTPRoute', namespace: shop.namespace }];
  const kinds = ['Upstream', 'XBackend'];
  const missing = (_, rule) => ({
    matches: [{ path: { value: `/${rule}` } }],
    backendRefs: Array.from({ length: 16 }, (_, place) => to(`service-${place}`, { namespace: pay.namespace })),
  });
  const redirects = trafficPolicy('moved', 'Gateway/default', { filters: [{ name: 'moved', ...REDIRECT.filters[0] }] });
  const [defaultPort] = await Promise.all([
    infra.gateway('default', { allowedRoutes }, { defaultScope: 'All' }),
    api.create(collection(infra, 'TrafficPolicy'), redirects),
    infra.create('Gateway', 'edge', { gatewayClassName: 'headgate', listeners, allowedListeners: allowedRoutes }),
    infra.create('ListenerSet', 'set', { parentRef: { name: 'edge' }, listeners: [await listener('extra')] }),
    create(pay, 'ReferenceGrant', 'shop', {
      spec: { from, to: kinds.map((kind) => ({ group: KINDS[kind].group, kind })) },
    }),
    create(pay, 'Upstream', 'up', { spec: { servers: [{ host: '192.0.2.1', port: 80 }] } }),
    create(pay, 'XBackend', 'pods', {
      spec: { type: 'EndpointSelector', port: { number: 80 }, endpointSelector: { matchLabels: { app: 'none' } } },
    }),
    route('backends', on('a'), [
      {
        backendRefs: [
          ofPay('Upstream', 'up'),
          ofPay('Upstream', 'gone'),
          ofPay('XBackend', 'pods'),
          ofPay('XBackend', 'gone'),
        ],
      },
    ]),
    route('quoting', on('a'), [
      { matches: [{ path: { value: '/a' } }], backendRefs: [to('x. rules[1]: y'), ofPay('Upstream', 'gone')] },
      REDIRECT,
    ]),
    route('many', on('a'), Array.from({ length: 4 }, missing)),
    route('partly', on('a', 'closed')),
    route('rival', on('b'), undefined, { hostnames: ['partly.test'] }),
    route('secure', on('https')),
    route('hostless', on('apps'), [{ matches: [{ path: { value: '/app' } }], ...REDIRECT }], { hostnames: [] }),
    route('in-set', [{ kind: 'ListenerSet', namespace: infra.namespace, name: 'set', sectionName: 'extra' }]),
    route('bare', [], [{}], { useDefaultGateways: 'All' }),
  ]);
  const replica = await infra.start({ direct: true });
  const headgate = cliFor(await viewer(shop), shop, { infra, shop, pay });
  await expect.poll(() => judged(shop)).toBe(9);
  await expect.poll(replica.ready).toBe(true);
  expect(await statusCode(defaultPort)).toBe(302);

  const cases = [
    [['status', 'backends'], /75% +pay\/up=\?, pay\/gone=invalid, XBackend pay\/pods=0\n/],
    [
      ['explain', 'http://backends.test/'],
      /assumed healthy\n.*500 BackendNotFound: Upstream.*\n.*503 NoEndpoints.*\n.*500 UnresolvedRef: XBackend pay\/gone/,
    ],
    [['explain', 'http://quoting.test/'], /Rule +rules\[1].*Answer +302/s],
    [['status', 'many'], /^(?!.*Unconfirmed).*Truncated: its status has no room/s],
    [['explain', 'http://many.test/3'], /assumed healthy.*more may fail than is shown/s],
    [['status', 'partly'], /parentRefs\[1]: NotAllowedByListeners/],
    [
      ['explain', 'http://partly.test/'],
      /shop\/partly.*shop\/rival.*only one of these.*listener closed, which refuses/s,
    ],
    [['explain', 'http://secure.test/'], /listener https may not take HTTP/],
    [['explain', 'http://a.apps.test/app'], /Route +HTTPRoute shop\/hostless.*only if listener apps does/s],
    [
      ['explain', 'http://in-set.test/app'],
      /^(?!.*Route +HTTPRoute shop\/hostless\n).*that of ListenerSet infra\/set\nListener +extra.*hostless has no hostnames/s,
    ],
    [['status', 'bare'], /HTTPRoute\/bare +\S+ +OK +- +-\n\nnote.*\nexit 0$/],
    [['explain', 'http://bare.test/'], /^(?!.* 500 ).*Gateway +infra\/default.*infra\/moved.*may answer or change/s],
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
  expect(await headgate('status', '-n', 'shpo')).toMatch(/^error: .*the namespace shpo does not exist/);
  // The listener admits no other namespace, so nothing that was left unread could answer.
  expect(await headgate('explain', `http://a.test:${port}/`, '-n', scene.namespace)).toMatch(/Answer +404/);
});

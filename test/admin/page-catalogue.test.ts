import { expect, test } from 'vitest';
import { SummedView } from '../../src/admin/live/view.ts';
import { RouteCatalogue } from '../../src/admin/page/catalogue.ts';
import { Overview } from '../../src/admin/page/overview.ts';
import { gateway, HTTP, https, route, service, slice } from '../controller/reconciler/builders.ts';
import { manifest, read, World } from '../controller/reconciler/world.ts';
import { runs, trafficPolicy } from '../support/policies.ts';

const APP = [{ name: 'app', port: 80 }];
const READY = [service('web/app'), slice('web/app', [{ addresses: ['10.1.2.3'] }])];

/** Gives the page's data for a query. `traffic` has, by Gateway and route, requests and failures per second. */
function pageOf(manifests, traffic = {}) {
  const { store, reconciler } = new World().apply(...manifests);
  const catalogue = new RouteCatalogue({ store, ...reconciler });
  const gateways = Object.entries(traffic).map(([gateway, routes]) => {
    const rules = Object.entries(routes).map(([name, [total, failed]]) => {
      return { route: `HTTPRoute/web/${name}`, rule: 0, total, failed, backends: [], errors: [] };
    });
    return { gateway, total: 0, failed: 0, unmatched: { total: 0, failed: 0 }, rules };
  });
  const view = new SummedView([{ proxy: 'one', reading: { process: 'one', gateways, endpoints: [] } }]);
  return (query = {}) => {
    const data = new Overview(catalogue, view, { text: '', troubledOnly: false, page: 0, held: [], ...query }).data(
      view,
    );
    const routes = data.sections.flatMap((section) => section.routes);
    return { ...data, routes, names: routes.map(({ name }) => name.slice('web/'.length)) };
  };
}

function cards(...manifests) {
  return Object.fromEntries(pageOf(manifests)().sections.map(({ key, routes }) => [key, routes[0]]));
}

test('live faults come first across Gateways and pages, the worst first, and a stray error is no problem', () => {
  const on = (name, parent, backends = APP) => route(`web/${name}`, backends, { parentRefs: [{ name: parent }] });
  const page = pageOf(
    [
      ...[gateway('web/edge'), gateway('web/inner', [{ ...HTTP, port: 81 }]), ...READY],
      ...Array.from({ length: 50 }, (_, i) => on(`a${i}`, 'edge')),
      ...[on('stray', 'edge'), on('flaky', 'edge'), on('typo', 'edge', [{ name: 'gone', port: 80 }])],
      ...[on('quiet', 'inner'), on('worst', 'inner')],
    ],
    { 'web/edge': { stray: [1000, 3], flaky: [1000, 20] }, 'web/inner': { quiet: [2, 2], worst: [500, 300] } },
  );
  const expected = ['worst', 'quiet', 'flaky', 'typo'];
  expect(page().names.slice(0, 5)).toEqual([...expected, 'a0']);
  expect(page({ troubledOnly: true })).toMatchObject({ names: expected, troubled: { routes: 4, gateways: 0 } });
  expect([...page().names, ...page({ page: 1 }).names]).toHaveLength(55);

  const held = page({ page: 1 }).rows;
  expect(page({ held })).toMatchObject({ rows: held, outdated: true });
  expect(page({ held, page: 1 }).outdated).toBe(false);
});

test('a rule with little traffic stays the first problem after an error, until a request succeeds or 5 minutes pass', () => {
  const routes = [route('web/broken', [{ name: 'gone', port: 80 }]), route('web/rare', APP)];
  const { store, reconciler } = new World().apply(gateway('web/edge'), ...READY, ...routes);
  const catalogue = new RouteCatalogue({ store, ...reconciler });
  const now = Date.now();
  let view;
  for (const [step, total, failed, seconds, first, endpoint = '10.1.2.3:8080'] of [
    ['an old error', 0, 0, 301, 'broken'],
    ['an error of the configuration, which is now sound', 0, 0, 90, 'broken', ''],
    ['an error before the page opened', 0, 0, 60, 'rare'],
    ['a success', 0.1, 0, 60, 'broken'],
    ['silence after the success', 0, 0, 60, 'broken'],
    ['a new error beside a success', 0.2, 0.1, 5, 'rare'],
    ['only that error', 0.1, 0.1, 5, 'rare'],
    ['silence after that error', 0, 0, 5, 'rare'],
  ]) {
    const errors = [{ time: now - seconds * 1000, answer: '503', cause: 'backend', endpoint }];
    const rules = [{ route: 'HTTPRoute/web/rare', rule: 0, total, failed, backends: [], errors }];
    const gateways = [{ gateway: 'web/edge', total, failed, unmatched: { total: 0, failed: 0 }, rules }];
    view = new SummedView([{ proxy: 'one', reading: { process: 'one', gateways, endpoints: [] } }], view?.recoveries);
    const { rows } = new Overview(catalogue, view, { text: '', page: 0, held: [] }).data(view);
    expect.soft(rows[0], step).toBe(`web/edge HTTPRoute/web/${first}`);
  }
});

test('a broken listener is a problem of its Gateway and, once, of only the routes that it would serve', () => {
  const login = { type: 'ExtensionRef', extensionRef: { group: 'headgate.dev', kind: 'Filter', name: 'gone' } };
  const edge = gateway('web/edge', [
    { ...HTTP, hostname: '*.open.test' },
    https('secure', { name: 'gone' }, { hostname: 'pay.test' }),
    { ...HTTP, name: 'guarded', hostname: 'staff.test', filters: { requests: [login] } },
  ]);
  const at = (name, host) => route(`web/${name}`, APP, { hostnames: [host] });
  const healthy = [edge, ...READY, at('blog', 'blog.open.test')];
  expect(pageOf([...healthy, at('pay', 'pay.test'), at('staff', 'staff.test')])({ troubledOnly: true })).toMatchObject({
    troubled: { routes: 2, gateways: 1 },
    routes: [
      {
        name: 'web/pay',
        issues: [{ message: expect.stringMatching(/^listener secure is broken: .*Secret web\/gone/) }],
      },
      {
        name: 'web/staff',
        issues: [
          {
            reason: '500 FilterNotFound',
            message: expect.stringMatching(/^listener guarded is broken: .*Filter web\/gone/),
          },
        ],
      },
    ],
  });
  expect(pageOf(healthy)({ troubledOnly: true }).sections).toMatchObject([
    { key: 'web/edge', troubled: true, routes: [] },
  ]);
});

test('a search finds routes by any host that they serve, a URL, an endpoint, a reason or a status', () => {
  const listeners = [
    HTTP,
    { ...HTTP, name: 'wiki', hostname: 'wiki.test' },
    { name: 'db', protocol: 'TCP', port: 5000 },
  ];
  const on = (sectionName) => ({ parentRefs: [{ name: 'edge', sectionName }] });
  const under = (value, name) => [{ matches: [{ path: { value } }], backendRefs: [{ name, port: 80 }] }];
  const page = pageOf([
    ...[gateway('web/edge', listeners), ...READY, service('web/empty')],
    route('web/docs', APP, on('wiki')),
    manifest('TCPRoute', 'web/db', { spec: { ...on('db'), rules: [{ backendRefs: [{ name: 'sql', port: 80 }] }] } }),
    ...[service('web/sql'), slice('web/sql', [{ addresses: ['10.1.2.34'] }])],
    route('web/cart', [], { ...on('http'), hostnames: ['*.shop.test'], rules: under('/cart', 'gone') }),
    route('web/list', [], { ...on('http'), hostnames: ['*.shop.test'], rules: under('/list', 'empty') }),
    route('web/rest', [], { ...on('http'), rules: under('/rest', 'app') }),
  ]);
  for (const [text, names] of Object.entries({
    'WIKI.test': ['docs'],
    'eu.shop.test:80': ['cart', 'list'],
    'other.test': ['rest'],
    'http://ann:secret@eu.shop.test/cart/7?x=1': ['cart'],
    'eu.shop.test/list': ['list'],
    'https://wiki.test/behind-a-load-balancer': ['docs'],
    'gopher://wiki.test': [],
    '10.1.2.3:8080': ['docs', 'rest'],
    '10.1.2.3': ['docs', 'rest'],
    '10.1.2': ['docs', 'rest', 'db'],
    'http://10.1.2.34:8080/healthz': ['db'],
    'sql.web.svc.cluster.local:80': ['db'],
    '10.9.9.9': [],
    'iki.test': ['rest'],
    '"wiki.test?x=1",': ['docs'],
    ':5000': ['db'],
    'db.test:5000 tcp': ['db'],
    500: ['cart'],
    '5xx': ['cart', 'list'],
    'web/docs': ['docs'],
    noendpoints: ['list'],
    'does not exist': ['cart'],
    'eu.shop.test 503': ['list'],
  })) {
    expect.soft(page({ text }).names, text).toEqual(names);
  }
});

test('what degrades a route is shown once: on its backend if it has one to show it, else on the route', () => {
  const empty = { name: 'empty', port: 80 };
  const filters = [{ type: 'ExternalAuth', externalAuth: { protocol: 'HTTP', http: {}, backendRef: empty } }];
  const { routes } = pageOf([
    ...[gateway('web/edge'), ...READY, service('web/empty')],
    ...[route('web/list', [empty]), route('web/login', [], { rules: [{ filters, backendRefs: APP }] })],
  ])({ troubledOnly: true });
  expect(routes).toMatchObject([
    { issues: [], rules: [{ backends: [{ fault: { reason: 'NoEndpoints' } }] }] },
    { issues: [{ reason: 'AuthServiceUnavailable' }] },
  ]);
});

test("a route that no controller serves is shown with the cause, and another controller's is not", () => {
  const under = (name, ...parentRefs) => route(`web/${name}`, APP, { parentRefs });
  const { routes } = pageOf([
    manifest('GatewayClass', 'other', { spec: { controllerName: 'example.com/other' } }),
    gateway('web/theirs', [HTTP], { gatewayClassName: 'other' }),
    gateway('web/typo', [HTTP], { gatewayClassName: 'hedgate' }),
    ...[under('a'), under('b', { kind: 'ListenerSet', name: 'gone' }), under('c', { name: 'typo' })],
    ...[under('d', { name: 'theirs' }), under('e', { group: '', kind: 'Service', name: 'mesh' })],
  ])({ troubledOnly: true });
  expect(routes.map(({ issues }) => issues[0].message.split(';')[0])).toEqual([
    'it has no parentRefs',
    'ListenerSet web/gone does not exist',
    'Gateway web/typo has the class hedgate, which does not exist',
  ]);
});

test("a route's card lists only the problems that its rules do not show, even if their causes read alike", () => {
  const gone = { name: 'gone', port: 80 };
  const rules = [{ backendRefs: [gone], filters: [{ type: 'RequestMirror', requestMirror: { backendRef: gone } }] }];
  const card = cards(gateway('web/edge'), route('web/shop', [], { rules }))['web/edge'];
  const cause = 'Service web/gone does not exist; create it or correct the name';
  expect(card.rules[0].backends[0].fault.message).toBe(cause);
  expect(card.issues).toEqual([
    {
      reason: 'BackendNotFound',
      message: `rules[0].filters[0].requestMirror.backendRef: ${cause} (nothing is mirrored)`,
    },
  ]);
});

test("a route is shown under a ListenerSet's Gateway and under a missing Gateway, but not under another API's", () => {
  const listeners = [{ ...HTTP, hostname: 'shop.test' }];
  const parentRefs = [
    { kind: 'ListenerSet', name: 'extra' },
    { name: 'gone', namespace: 'infra' },
    { group: 'networking.istio.io', kind: 'Gateway', name: 'mesh' },
  ];
  const found = cards(
    gateway('web/edge', [HTTP], { allowedListeners: { namespaces: { from: 'Same' } } }),
    manifest('ListenerSet', 'web/extra', { spec: { parentRef: { name: 'edge' }, listeners } }),
    service('web/app'),
    route('web/shop', [{ name: 'app', port: 80 }], { parentRefs }),
  );
  expect(Object.keys(found).sort()).toEqual(['infra/gone', 'web/edge']);
  expect(found['web/edge']).toMatchObject({ listeners: ['web/extra/http'], issues: [] });
  expect(found['infra/gone']).toMatchObject({ listeners: [], issues: [{ reason: 'ParentNotFound' }] });
});

test('an invalid policy is a problem of a route only under the Gateway where it fails it', () => {
  const scene = [gateway('web/edge'), gateway('web/inner', [{ ...HTTP, port: 81 }]), service('web/app')];
  const [broken] = read(JSON.stringify(trafficPolicy('web/login', 'Gateway/edge', { filters: [runs('gone')] })));
  const on = (...names) =>
    route('web/shop', [{ name: 'app', port: 80 }], { parentRefs: names.map((name) => ({ name })) });
  const message = expect.stringMatching(/^TrafficPolicy web\/login is not valid: .*Filter web\/gone does not exist/);
  expect(cards(...scene, broken, on('edge', 'inner'))).toMatchObject({
    'web/edge': { issues: [{ message }], rules: [{ chains: [{ chain: { filters: [{ name: 'gone' }] } }] }] },
    'web/inner': { issues: [], rules: [{ chains: [] }] },
  });
  expect(cards(...scene, broken, on('edge'))['web/edge']).toMatchObject({
    issues: [],
    rules: [{ failing: 1, fault: { message } }],
  });
});

// Pull requests in which a guard or a dependency goes in a way that no single request shows.
import { expect, test } from 'vitest';
import { against, extensionRef, pluginFilter } from '../../support/against.ts';
import { ingress, ingressGateway, secret } from '../../support/ingress.ts';
import { gateway, httpRoute, manifest, ref, service } from '../../support/manifests.ts';
import { runs, trafficPolicy } from '../../support/policies.ts';

const login = (name = 'login', users = 'users') => pluginFilter(name, 'basic-auth', { secret: { name: users } });
const jwt = (name, version, more = {}) => {
  const config = { issuer: 'https://id.test', audiences: ['shop'], jwksUrl: 'https://id.test/keys', ...more };
  return manifest('headgate.dev/v1alpha1', 'Filter', name, { spec: { plugin: 'jwt', version, config } });
};
const at = (value, ...guards) => ({
  matches: [{ path: { value } }],
  filters: guards.map((it) => extensionRef(it)),
  backendRefs: [ref('app')],
});
const route = (spec, ...rules) => httpRoute('shop', rules, { hostnames: ['shop.test'], ...spec });
const shop = (...rules) => route({}, ...rules);
const policy = (target, exceptPaths = undefined) =>
  trafficPolicy('all', target, { filters: [runs('login', 'login', { exceptPaths })] });

const APP = service('app');
const OURS = [gateway(), APP];
const THEIRS = [gateway([{}], { gatewayClassName: 'envoy' }), APP];
const OPEN = shop(at('/'));
const GUARDED = shop(at('/', 'login'));
const USERS = secret('users', { auth: 'user:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g=' });
const RELEASE = manifest('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'shop', { spec: {} });
const SSO = manifest('gateway.envoyproxy.io/v1alpha1', 'SecurityPolicy', 'sso', {
  spec: {
    targetRefs: [{ group: 'gateway.networking.k8s.io', kind: 'HTTPRoute', name: 'shop' }],
    basicAuth: { users: { name: 'users' } },
  },
});
const NO_EJECTION = manifest('headgate.dev/v1alpha1', 'BackendPolicy', 'app', {
  spec: { targetRefs: [{ group: '', kind: 'Service', name: 'app' }], ejection: { maxFails: 0 } },
});
const BASIC = { 'auth-type': 'basic', 'auth-secret': 'users' };
const IGNORED = /^error: SecurityPolicy default\/sso: .*without this guard/m;

/** Each is a name, what both sides have, what only the base has, what only the change has, and the output. */
const FAILING = [
  ['a SecurityPolicy that is left behind', [OPEN, SSO], THEIRS, OURS, IGNORED],
  ['one that is deleted on the way', OPEN, [THEIRS, SSO], OURS, IGNORED],
  ['one that is added', [OURS, OPEN], [], SSO, IGNORED],
  ['one whose route moves', SSO, ...['a', 'b'].map((name) => route({ parentRefs: [{ name }] }, at('/'))), IGNORED],
  [
    "a platform's login",
    [OURS, login()],
    policy('Gateway/web'),
    [],
    /every route of Gateway default\/web loses Filter/,
  ],
  [
    'more that it excepts',
    [OURS, login()],
    ...[['/a/b'], ['/a']].map((it) => policy('Gateway/web', it)),
    /login under \/a$/m,
  ],
  ["the login of a chart's route", [OURS, RELEASE], policy('HTTPRoute/shop'), [], /HTTPRoute default\/shop loses/],
  [
    "the admins' path that falls to the users' login",
    [OURS, login(), login('admins', 'admins')],
    shop(at('/', 'login'), at('/admin', 'admins')),
    GUARDED,
    /loses Filter default\/admins/,
  ],
  [
    'required claims',
    [OURS, shop(at('/', 'jwt'))],
    jwt('jwt', '1.1.0', { require: [{ claim: 'role', anyOf: ['admin'] }] }),
    jwt('jwt', '1.1.0'),
    /loses the required claims of Filter default\/jwt [^\n]*\n {2}rule/,
  ],
  [
    'a login that a new host does not take along',
    [OURS, login()],
    shop(at('/'), at('/admin', 'login')),
    route({ hostnames: ['new.test'] }, at('/admin'), at('/')),
    /^new.test, prefix \/admin .*\n.*loses Filter default\/login .*, which it had at shop.test$/m,
  ],
  ['or a new path', [OURS, login()], shop(at('/a', 'login')), shop(at('/b')), /which it had at shop.test\/a$/m],
  ['a Secret in use', [OURS, login(), GUARDED], USERS, [], /100% fails \(500\).*Secret/],
  ['the only Gateway', [APP, OPEN], gateway(), [], /error: .*Gateway default\/web is deleted/],
];

const PASSING = [
  [
    "an Ingress's wildcard, which covers one label",
    [ingressGateway(), APP],
    [],
    ingress('shop', {}, { host: '*.test' }),
    /^\*\.test, except \*\.\*\.test /,
  ],
  [
    'a guarded Ingress with a new host',
    [ingressGateway(), APP],
    ...['a.test', 'b.test'].map((host) => ingress('shop', BASIC, { host })),
    /-> 404/,
  ],
  ["a team's last route", APP, OPEN, [], /^shop.test .*\n.*default\/app:80 -> 404\n.*\n.*$/],
  [
    'a key in a URL',
    [ingressGateway(), APP],
    ...['a', 'b'].map((it) => ingress('shop', { 'permanent-redirect': `https://${it}.test/?key=sesame` })),
    /a.test\/\?key=\(hidden\) -> https:..b.test\/\?key=\(hidden\)/,
  ],
  ['a SecurityPolicy that is replaced', login(), [THEIRS, OPEN, SSO], [OURS, GUARDED], /no listener -> default\/app/],
  ['one that was ignored already', [OURS, SSO], OPEN, shop(at('/'), at('/a')), /^$/],
  [
    'a Gateway that moves into the manifests',
    [APP, login()],
    GUARDED,
    [gateway(), OPEN],
    /^warning: Gateway default\/web: .*another --against/m,
  ],
  ['an ejection that is turned off', [OURS, OPEN], [], NO_EJECTION, /^ {2}setting {2}adds custom ejection settings$/m],
  [
    'less that a login excepts',
    [OURS, login()],
    ...[['/a'], ['/a/b']].map((it) => policy('Gateway/web', it)),
    /adds Filter/,
  ],
  ['a chart that goes with its policy', OURS, [RELEASE, policy('HTTPRoute/shop')], [], /^$/],
  ['a Filter that moves into a chart', [OURS, RELEASE, GUARDED], login(), [], /assumed to exist/],
  ['or out of it', [OURS, RELEASE, GUARDED], [], login(), /login -> Filter default\/login \(basic-auth/],
  ['a Secret that moves into a chart', [OURS, RELEASE, login(), GUARDED], USERS, [], /assumed to exist/],
  [
    'a new version in a new Filter',
    [OURS, jwt('old', '1.0.0'), jwt('new', '1.1.0')],
    ...['old', 'new'].map((it) => shop(at('/', it))),
    /changes version in/,
  ],
  [
    'a path that moves with its exception',
    [OURS, login()],
    ...['/health', '/healthz'].map((it) => [shop(at(it)), policy('HTTPRoute/shop', [it])]),
    /404 -> default\/app/,
  ],
  [
    'another listener of a Gateway that is elsewhere',
    APP,
    ...['http', 'https'].map((sectionName) => route({ parentRefs: [{ name: 'web', sectionName }] }, at('/'))),
    /^shop.test {2}\(default\/web http\)\n(?: .*\n)+shop.test {2}\(default\/web https\)(?:\n .*)+$/,
  ],
];

test.each([...FAILING.map((it) => [true, ...it]), ...PASSING.map((it) => [false, ...it])])(
  'fails is %s for %s',
  async (fails, _name, both, before, after, text) => {
    expect(await against([both, before], [both, after])).toMatchObject({ fails, text: expect.stringMatching(text) });
  },
);

test('a key that a rule matches on is not printed', async () => {
  const matches = [
    { headers: [{ name: 'X-Api-Key', value: 'sesame' }] },
    { queryParams: [{ name: 'token', value: 'sesame' }] },
  ];
  const result = await against(
    [OURS, login(), GUARDED],
    [OURS, login(), shop(at('/', 'login'), { ...at('/'), matches })],
  );
  expect(result.text).toContain('header x-api-key = (hidden)');
  expect(JSON.stringify(result)).not.toContain('sesame');
});

test('a long list is cut, and keeps its errors', async () => {
  const hosts = Array.from({ length: 60 }, (_, i) => `h${i}`);
  const side = (prefix) =>
    hosts.map((it) => httpRoute(it, [{ backendRefs: [ref(prefix + it)] }], { hostnames: [`${it}.test`] }));
  const { text } = await against([side('a'), GUARDED], [side('b'), OPEN]);
  expect(text).toMatch(/^shop.test .*\n {2}error {4}loses /);
  expect(text).toContain('\nand 11 more changes; -o json lists them all');
});

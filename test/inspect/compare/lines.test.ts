// What `check --against` prints for each kind of change.
import { describe, expect, test } from 'vitest';
import { against, extensionRef, pluginFilter } from '../../support/against.ts';
import { createAuthority } from '../../support/certificates.ts';
import { convert } from '../../support/convert.ts';
import { ingress, ingressGateway, path } from '../../support/ingress.ts';
import { gateway, httpRoute, manifest, ref, route, service, upstream, upstreamRef } from '../../support/manifests.ts';
import { listenerSet, marks, runs, trafficPolicy } from '../../support/policies.ts';
import { backendTlsPolicy, caBundle, caRef, https } from '../../support/tls.ts';

const ca = await createAuthority();
const COMMON = [
  ['app', 'new', 'team/app'].map((it) => service(it)),
  pluginFilter('login', 'basic-auth', { secret: { name: 'users' } }),
  caBundle('ca', ca),
];
const WEB = ingressGateway();
const LOGIN = { filters: [extensionRef('login')] };

const to = (name, fields = {}) => ({ backendRefs: [ref(name)], ...fields });
const at = (value, name = 'app', fields = {}) => to(name, { matches: [{ path: { value } }], ...fields });
const when = (match, name) => to(name, { matches: [match] });
const split = (...pairs) => ({ backendRefs: pairs.map(([name, weight]) => ref(name, { weight })) });
const regex = (value, name = undefined) => ({ name, type: 'RegularExpression', value });
const shop = (...rules) => httpRoute('shop', rules, { hostnames: ['shop.test'] });
const editing = (edit) => ({ filters: [{ type: 'RequestHeaderModifier', requestHeaderModifier: edit }] });
const rewriting = (replacePrefixMatch) => ({
  filters: [{ type: 'URLRewrite', urlRewrite: { path: { type: 'ReplacePrefixMatch', replacePrefixMatch } } }],
});
const script = (source) =>
  manifest('headgate.dev/v1alpha1', 'Script', 'gate', { spec: { hostnames: ['shop.test'], source } });
const office = (...allow) => [
  pluginFilter('office', 'ip-access', { allow }),
  shop(to('app', { filters: [extensionRef('office')] })),
];
const onGateway = (fields = {}) => trafficPolicy('all', 'Gateway/web', { filters: [runs('login', 'login', fields)] });
const validating = (mode) =>
  gateway([https(undefined, 'site')], {
    tls: { frontend: { default: { validation: { caCertificateRefs: [caRef('ca')], mode } } } },
  });
const connections = (kind, name, spec = {}) => route(kind, 'raw', [to(name)], spec);
const udpService = (name) => service(name, [], { protocol: 'UDP' });
const call = (method, name) => to(name, { matches: [{ method }] });

function compared(before, after) {
  const hasGateway = (it) => [it].flat(9).some(({ kind }) => kind === 'Gateway');
  return against(...[before, after].map((it) => [COMMON, hasGateway(it) ? [] : WEB, it]));
}

/** Each is a name, the manifests before and after, and whether the check fails. */
const CHANGES = [
  ['another backend', shop(at('/cart')), shop(at('/cart', 'new')), false],
  ['a narrower prefix', shop(at('/api')), shop(at('/api/v1')), false],
  ['a new route', [], shop(at('/')), false],
  ['weights', shop(split(['app', 9], ['new', 1])), shop(split(['app', 1], ['new', 1])), false],
  [
    'a method, a header and a parameter',
    shop(to('app')),
    shop(
      to('app'),
      when(
        { method: 'POST', headers: [{ name: 'x-who', value: "it's me" }], queryParams: [regex('v[2-9]', 'api')] },
        'new',
      ),
    ),
    false,
  ],
  [
    'the overlap of two patterns',
    shop(when({ path: regex('/u/[0-9]+/.+') }, 'app'), when({ path: regex('.*\\.png') }, 'new')),
    shop(when({ path: regex('/u/[0-9]+/.+') }, 'app'), when({ path: regex('(?:.*)\\.(?:png)') }, 'new')),
    false,
  ],
  [
    'a pattern that has no example',
    shop(when({ headers: [regex('a\\t+b', 'x-name')] }, 'app')),
    shop(when({ headers: [regex('a\\t+b', 'x-name')] }, 'new')),
    false,
  ],
  ['a rewrite', shop(at('/a', 'app', rewriting('/x'))), shop(at('/a', 'app', rewriting('/y'))), false],
  [
    'a redirect',
    shop(to('app')),
    shop({ filters: [{ type: 'RequestRedirect', requestRedirect: { hostname: 'new.test' } }] }),
    false,
  ],
  [
    "a header's value, which is not printed",
    shop(to('app', editing({ set: [{ name: 'Authorization', value: 'old secret' }] }))),
    shop(to('app', editing({ set: [{ name: 'Authorization', value: 'new secret' }] }))),
    false,
  ],
  ['a header that is removed', shop(to('app')), shop(to('app', editing({ remove: ['x-debug'] }))), false],
  [
    'CORS',
    shop(to('app')),
    shop(to('app', { filters: [{ type: 'CORS', cors: { allowOrigins: ['https://ui.test'] } }] })),
    false,
  ],
  [
    'a timeout',
    shop(to('app', { timeouts: { request: '30s' } })),
    shop(to('app', { timeouts: { request: '5s' } })),
    false,
  ],
  [
    "an Upstream's servers",
    ...['10.0.0.1', '10.0.0.2'].map((host) => [
      upstream('old', [{ host, port: 80 }]),
      shop({ backendRefs: [upstreamRef('old')] }),
    ]),
    false,
  ],
  [
    "a Gateway's policy, which is printed once",
    ...[[], trafficPolicy('all', 'Gateway/web', { filters: [marks('mark')] })].map((policy) => [
      policy,
      [...'abcdefg'].map((it) => httpRoute(it, [to('app')], { hostnames: [`${it}.test`] })),
    ]),
    false,
  ],
  [
    'a takeover',
    httpRoute('shop', [to('app')], { hostnames: ['*.test'] }),
    [
      httpRoute('shop', [to('app')], { hostnames: ['*.test'] }),
      httpRoute('team/mine', [to('app')], {
        hostnames: ['pay.test'],
        parentRefs: [{ name: 'web', namespace: 'default' }],
      }),
    ],
    false,
  ],
  [
    'a ListenerSet that takes a host',
    shop(to('app')),
    [shop(to('app')), listenerSet('team/set', [{ name: 'http', protocol: 'HTTP', port: 80, hostname: 'shop.test' }])],
    false,
  ],
  ['another port', ...[80, 8080].map((port) => [gateway([{ port }]), shop(to('app'))]), false],
  [
    'a gRPC method',
    route('GRPCRoute', 'rpc', [call({ service: 'shop.Cart' }, 'app')]),
    route('GRPCRoute', 'rpc', [
      call({ service: 'shop.Cart' }, 'app'),
      call({ service: 'shop.Cart', method: 'Add' }, 'new'),
    ]),
    false,
  ],
  [
    'TLS',
    ...['app', 'new'].map((it) => [
      gateway([{ protocol: 'TLS', port: 443, tls: { mode: 'Passthrough' } }]),
      connections('TLSRoute', it, { hostnames: ['db.test'] }),
    ]),
    false,
  ],
  [
    'TCP',
    ...['app', 'gone'].map((it) => [gateway([{ protocol: 'TCP', port: 5432 }]), connections('TCPRoute', it)]),
    true,
  ],
  [
    'UDP',
    ...['one', 'two'].map((it) => [
      gateway([{ protocol: 'UDP', port: 53 }]),
      udpService(it),
      connections('UDPRoute', it),
    ]),
    false,
  ],
  [
    "an Ingress's canary",
    ingress('shop'),
    [ingress('shop'), ingress('next', { canary: true, 'canary-by-cookie': 'beta' }, { paths: [path('/', 'new')] })],
    false,
  ],
  ['a share that begins to fail', shop(to('app')), shop(split(['app', 4], ['gone', 1])), true],
  ['a share that fails more', shop(split(['app', 4], ['gone', 1])), shop(split(['app', 1], ['gone', 1])), true],
  ['a share that fails less', shop(split(['app', 1], ['gone', 1])), shop(split(['app', 4], ['gone', 1])), false],
  [
    'a certificate that may not be used',
    ...[https(undefined, 'site'), { ...https(), tls: { certificateRefs: [{ name: 'site', namespace: 'team' }] } }].map(
      (it) => [gateway([it]), shop(to('app'))],
    ),
    true,
  ],
  [
    'a mistyped listener',
    shop(to('app')),
    httpRoute('shop', [to('app')], { hostnames: ['shop.test'], parentRefs: [{ name: 'web', sectionName: 'htps' }] }),
    true,
  ],
  [
    'a mistyped Gateway',
    shop(to('app')),
    httpRoute('shop', [to('app')], { hostnames: ['shop.test'], parentRefs: [{ name: 'wbe' }] }),
    true,
  ],
  ['a manifest that is refused', shop(to('app')), shop({ backendRef: [ref('new')] }), true],
  ['a login with no backend behind it', shop(to('app', LOGIN)), shop(LOGIN), true],
  [
    'an enforced removal of a header',
    [
      trafficPolicy('all', 'Gateway/web', {
        filters: [{ name: 'strip', enforced: true, ...editing({ remove: ['x-user'] }).filters[0] }],
      }),
      shop(to('app')),
    ],
    shop(to('app')),
    true,
  ],
  ['a login that is removed', shop(to('app', LOGIN)), shop(to('app')), true],
  [
    'two new backends, one with the login of an old one',
    ...[
      ['app', 'new'],
      ['new', 'app'],
    ].map(([a, b], i) => [
      service(`${a}${i}`),
      service(`${b}${i}`),
      shop({ backendRefs: [ref(`${a}${i}`, LOGIN), ref(`${b}${i}`)] }),
    ]),
    false,
  ],
  ['a login that is added', shop(to('app')), shop(to('app', LOGIN)), false],
  ['a guarded path that falls to an open rule', shop(at('/'), at('/admin', 'app', LOGIN)), shop(at('/')), true],
  ['a guarded path that is deleted', shop(at('/a'), at('/admin', 'app', LOGIN)), shop(at('/a')), false],
  ['a closed path that opens', shop(at('/'), { matches: [{ path: { value: '/metrics' } }] }), shop(at('/')), true],
  ['a Filter that is missing, and removed', shop(to('app', { filters: [extensionRef('sso')] })), shop(to('app')), true],
  [
    'a mistyped Filter that is fixed',
    shop(to('app', { filters: [extensionRef('lgoin')] })),
    shop(to('app', LOGIN)),
    false,
  ],
  [
    'a policy that is disabled',
    [onGateway(), shop(to('app'))],
    [onGateway(), shop(to('app')), trafficPolicy('open', 'HTTPRoute/shop', { disable: ['login'] })],
    true,
  ],
  [
    'an enforced policy that excepts a path',
    ...[undefined, ['/public']].map((exceptPaths) => [onGateway({ enforced: true, exceptPaths }), shop(to('app'))]),
    true,
  ],
  [
    'a route that leaves the guarded Gateway',
    ...['web', 'open'].map((name) => [
      [gateway(), gateway([{}], {}, 'open'), onGateway()],
      httpRoute('shop', [to('app')], { hostnames: ['shop.test'], parentRefs: [{ name }] }),
    ]),
    true,
  ],
  [
    'ExternalAuth',
    shop(
      to('app', {
        filters: [{ type: 'ExternalAuth', externalAuth: { protocol: 'HTTP', backendRef: ref('new'), http: {} } }],
      }),
    ),
    shop(to('app')),
    true,
  ],
  ['one more allowed network', office('10.0.0.0/8'), office('10.0.0.0/8', '192.168.0.0/16'), false],
  ['every network allowed', office('10.0.0.0/8'), office('0.0.0.0/0'), true],
  ['a script that is edited', ...['return', 'return nil'].map((it) => [script(it), shop(to('app'))]), false],
  ['a script that is deleted', [script('return'), shop(to('app'))], shop(to('app')), true],
  [
    'client certificates',
    ...['AllowValidOnly', 'AllowInsecureFallback'].map((it) => [validating(it), shop(to('app'))]),
    true,
  ],
  [
    'a BackendTLSPolicy',
    [backendTlsPolicy({ hostname: 'app.internal', caCertificateRefs: [caRef('ca')] }), shop(to('app'))],
    shop(to('app')),
    true,
  ],
  ["an Ingress's auth-url", ingress('shop', { 'auth-url': 'http://new.default.svc/check' }), ingress('shop'), true],
];

test('each kind of change has its line', async () => {
  const sections = [];
  for (const [name, before, after, expected] of CHANGES) {
    const { text, fails } = await compared(before, after);
    expect.soft([name, text !== '', fails]).toEqual([name, true, expected]);
    sections.push(`# ${name}\n${text}\n`);
  }
  await expect(sections.join('\n')).toMatchFileSnapshot('lines.txt');
});

describe('nothing is printed for', () => {
  const [a, b] = [at('/a'), at('/b', 'new', LOGIN)];
  const named = (name, ...rules) => httpRoute(name, rules, { hostnames: ['shop.test'] });
  const mark = { filters: [{ ...marks('mark'), name: undefined }] };
  test.each([
    ['labels', shop(a), { ...shop(a), metadata: { name: 'shop', labels: { team: 'shop' } } }],
    [
      'a renamed route with a pattern',
      ...['one', 'two'].map((it) => named(it, b, when({ path: regex('/a+') }, 'app'))),
    ],
    ['a split route', shop(a, b), [named('one', a), named('two', b)]],
    ['reordered rules', shop(a, b), shop(b, a)],
    [
      'reordered routes that tie',
      [named('x', a), named('y', at('/a', 'new'))],
      [named('y', at('/a', 'new')), named('x', a)],
    ],
    ['a new route that ties, and is younger', named('z', a), [named('z', a), named('a', at('/a', 'new'))]],
    ['scaled weights', shop(split(['app', 1], ['new', 3])), shop(split(['new', 75], ['app', 25]))],
    ['a renamed listener', ...['one', 'two'].map((name) => [gateway([{ name }]), shop(a)])],
    [
      'a renamed Filter',
      shop(b),
      [
        pluginFilter('sso', 'basic-auth', { secret: { name: 'users' } }),
        shop({ ...b, filters: [extensionRef('sso')] }),
      ],
    ],
    [
      'a filter that moves to a policy',
      shop(to('app', mark)),
      [shop(to('app')), trafficPolicy('p', 'HTTPRoute/shop', { filters: [marks('mark')] })],
    ],
    ['a filter that moves to the backend', shop(to('app', LOGIN)), shop({ backendRefs: [ref('app', LOGIN)] })],
    [
      'a rewrite that is split',
      shop(at('/a', 'app', rewriting('/x'))),
      shop(at('/a', 'app', rewriting('/x')), at('/a/b', 'app', rewriting('/x/b'))),
    ],
    [
      'a pattern that is spelled otherwise',
      ...['/u/\\d+', '^/u/[0-9][0-9]*$'].map((it) => shop(when({ path: regex(it) }, 'app'))),
    ],
    ['a renamed Ingress', ...['one', 'two'].map((it) => ingress(it, { 'auth-type': 'basic', 'auth-secret': 'users' }))],
    [
      'mistakes that the base has',
      ...[
        [a, to('gone')],
        [to('gone'), a],
      ].map((it) => [shop(...it), named('bad', { typo: 1 })]),
    ],
  ])('%s', async (_name, before, after) => {
    expect((await compared(before, after)).text).toBe('');
  });
});

describe('what the manifests cannot settle', () => {
  const release = manifest('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'shop', { spec: {} });
  const sso = { filters: [extensionRef('sso')] };
  const wiki = (name) => httpRoute('wiki', [to(name)], { hostnames: ['wiki.$DOMAIN'] });
  const selecting = (team) =>
    gateway([{ allowedRoutes: { namespaces: { from: 'Selector', selector: { matchLabels: { team } } } } }]);
  test.each([
    [
      'routes alone are compared',
      shop(to('a', sso)),
      shop(to('b', sso)),
      /^shop.test {2}\(default\/web\)\n.*a:80 -> .*b:80\n.*\n.* http:\/\/shop.test\/\nnote/,
      false,
    ],
    ['a Filter from elsewhere is a guard', shop(to('a', sso)), shop(to('a')), /loses Filter default\/sso\n/, true],
    [
      'a release may create a Service',
      ...['app', 'b'].map((it) => [COMMON, WEB, release, shop(to(it))]),
      /note: .*HelmRelease shop/,
      false,
    ],
    [
      "or an Ingress's",
      ...['app', 'b'].map((it) => [COMMON, WEB, release, ingress('shop', {}, { paths: [path('/', it)] })]),
      /note: Service default\/b /,
      false,
    ],
    [
      'or an Upstream',
      [COMMON, WEB, release, shop(to('app'))],
      [COMMON, WEB, release, shop({ backendRefs: [upstreamRef('b')] })],
      /may fail \(500\).*HelmRelease/,
      false,
    ],
    ['a first Service leaves the others elsewhere', shop(to('a')), [shop(to('a')), service('b')], /^$/, false],
    [
      'but not in a new namespace',
      gateway([{ allowedRoutes: { namespaces: { from: 'All' } } }]),
      [
        gateway([{ allowedRoutes: { namespaces: { from: 'All' } } }]),
        service('team/b'),
        httpRoute('team/shop', [to('a')], { parentRefs: [{ name: 'web', namespace: 'default' }] }),
      ],
      /100% fails \(500\): Service team\/a does not exist/,
      true,
    ],
    ['a last Service that is deleted is missing', [shop(to('a')), service('a')], shop(to('a')), /100% fails/, true],
    ['a host may have a placeholder', wiki('a'), wiki('b'), /http:\/\/wiki.domain-placeholder\//, false],
    [
      'a namespace may have a label',
      [gateway(), COMMON, shop(to('app'))],
      [selecting('a'), COMMON, shop(to('app'))],
      /note: .*selects namespaces by label/,
      false,
    ],
    [
      'so an edit that cannot be followed is told',
      ...['app', 'new'].map((it) => [selecting('a'), COMMON, shop(to(it))]),
      /^note: .*by label/,
      false,
    ],
  ])('%s', async (_name, before, after, expected, fails) => {
    expect(await against([before], [after])).toMatchObject({ text: expect.stringMatching(expected), fails });
  });
});

test("an Ingress that is replaced by convert's output keeps its backends and guards", async () => {
  const annotations = { 'auth-type': 'basic', 'auth-secret': 'users', 'whitelist-source-range': '10.0.0.0/8' };
  const paths = [path('/'), path('/api', 'new')];
  const old = ingress('shop', annotations, { paths, tls: [{ hosts: ['app.test'], secretName: 'site' }] });
  const { objects } = await convert([COMMON, WEB, old]);
  const { text, fails } = await compared(old, objects);
  await expect(`${text}\n`).toMatchFileSnapshot('converted.txt');
  expect(fails).toBe(false);
});

// Random manifests, edits of them, and requests to put to both.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { extensionRef } from '../../support/against.ts';
import { ingress, path } from '../../support/ingress.ts';
import { gateway, ref, route } from '../../support/manifests.ts';
import { listenerSet, trafficPolicy } from '../../support/policies.ts';
import { https } from '../../support/tls.ts';

const TCP_PORT = 5432;
const PARTS = ['routes', 'listeners', 'routes', 'policies', 'routes', 'ingresses', 'routes'];
const ALL = { namespaces: { from: 'All' } };

const one = fc.constantFrom;
const some = (item, minLength, maxLength) => fc.array(item, { minLength, maxLength });
const rarely = (...values) => fc.oneof({ weight: 3, arbitrary: one(undefined) }, one(...values));
const record = (fields) => fc.record(fields, { noNullPrototype: true });

const editing = (type, edit) => ({ type, [type[0].toLowerCase() + type.slice(1)]: edit });
const EDITS = [
  { set: [{ name: 'x-edit', value: '1' }] },
  { set: [{ name: 'x-edit', value: '2' }] },
  { add: [{ name: 'x-edit', value: '1' }] },
  { remove: ['x-edit'] },
];
const FILTERS = [
  ...EDITS.flatMap((it) => [editing('RequestHeaderModifier', it), editing('ResponseHeaderModifier', it)]),
  ...['login', 'login', 'office', 'office', 'absent'].map((it) => extensionRef(it)),
  { type: 'URLRewrite', urlRewrite: { hostname: 'inner.test' } },
];
const URL_FILTERS = [
  { type: 'URLRewrite', urlRewrite: { path: { type: 'ReplaceFullPath', replaceFullPath: '/a' } } },
  { type: 'URLRewrite', urlRewrite: { path: { type: 'ReplacePrefixMatch', replacePrefixMatch: '/a' } } },
  editing('RequestRedirect', { scheme: 'https' }),
  editing('RequestRedirect', { statusCode: 301, path: { type: 'ReplaceFullPath', replaceFullPath: '/a' } }),
];
const regex = (value, name = undefined) => ({ name, type: 'RegularExpression', value });

const match = record({
  path: one(
    ...['/', '/', '/a', '/a', '/a/b', '/b'].map((value) => ({ type: 'PathPrefix', value })),
    ...['/a', '/a/b'].map((value) => ({ type: 'Exact', value })),
    ...['/a/[0-9]+', '/[ab]/.*', '.*/b'].map((it) => regex(it)),
  ),
  method: rarely('GET', 'POST'),
  headers: rarely([{ name: 'x-v', value: '1' }], [{ name: 'x-v', value: '2' }], [regex('[2-9]', 'x-v')]),
  queryParams: rarely([{ name: 'q', value: '1' }], [regex('.+', 'q')]),
});
const call = record({
  method: one(...[undefined, { service: 'a' }, { service: 'a', method: 'b' }, { method: 'b' }, { service: 'b' }], {
    type: 'RegularExpression',
    service: '[ab]',
    method: '[b-c]+',
  }),
  headers: rarely([{ name: 'x-v', value: '1' }], [regex('[2-9]', 'x-v')]),
});
const rule = record({
  matches: some(match, 1, 2),
  calls: some(call, 1, 2),
  filter: fc.option(one(...FILTERS), { freq: 2, nil: undefined }),
  url: rarely(...URL_FILTERS),
  services: fc.tuple(one('a', 'a', 'b', 'b', 'b', 'gone'), one('a', 'b', 'gone', 'empty')),
  weights: one([1], [1], [1], [5], [1, 1], [1, 3], [3, 1], [1, 0], []),
  ofBackend: rarely(FILTERS[0], extensionRef('login')),
});
const maybe = (item, freq) => fc.option(item, { freq, nil: undefined });
const routeOf = (...kinds) =>
  record({
    kind: one(...kinds),
    namespace: one('default', 'default', 'team'),
    hostnames: one([], [], ['a.test'], ['*.test'], ['a.test', 'b.test']),
    parent: rarely({ sectionName: 'any' }, { port: 81 }, { port: 443 }, { kind: 'ListenerSet', name: 'extra' }),
    rules: some(rule, 1, 3),
  });
const ingressSpec = record({
  host: one('a.test', 'b.test', '*.test', ''),
  paths: some(fc.tuple(one('/', '/a', '/a/b'), one('a', 'b', 'gone'), one('Prefix', 'Exact')), 1, 2),
  annotations: one(
    ...[{}, {}, { 'use-regex': true }, { 'rewrite-target': '/b' }, { 'app-root': '/a' }],
    ...[{ 'auth-type': 'basic', 'auth-secret': 'users' }, { 'whitelist-source-range': '10.0.0.0/8' }],
    ...[{ 'force-ssl-redirect': true }, { canary: true, 'canary-by-header': 'x-v', 'canary-by-header-value': 1 }],
    { 'ssl-passthrough': true },
    { 'configuration-snippet': 'rewrite ^/a/(.*)$ /$1 last;' },
  ),
});
const policy = record({
  target: one('Gateway/web', 'Gateway/web', 'Gateway/web#any', 'HTTPRoute/r0', 'GRPCRoute/r2', 'Gateway/web#secure'),
  filter: one(...FILTERS, URL_FILTERS[2]),
  name: one('first', 'second'),
  enforced: fc.boolean(),
  exceptPaths: rarely(['/a'], ['/a/b', '/b']),
  disable: rarely(['first'], ['second']),
});
export const scene = record({
  listeners: record({
    wildcard: fc.boolean(),
    second: fc.boolean(),
    set: fc.boolean(),
    shared: one(true, true, false),
    secure: one(undefined, undefined, undefined, '*.test'),
    named: one(undefined, 'HTTPS', 'uncertified', 'Passthrough', 'Passthrough', 'Terminate'),
    name: one('a.test', 'b.test', '*.c.test'),
  }),
  routes: fc.tuple(
    routeOf('HTTPRoute'),
    maybe(routeOf('HTTPRoute'), 4),
    maybe(routeOf('GRPCRoute'), 4),
    maybe(routeOf('TLSRoute'), 4),
    maybe(routeOf('TCPRoute'), 4),
    maybe(routeOf('HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute'), 2),
  ),
  ingresses: fc.tuple(maybe(ingressSpec, 2), maybe(ingressSpec, 2)),
  policies: fc.tuple(maybe(policy, 2), maybe(policy, 2)),
});
const host = one('a.test', 'a.test', 'b.test', 'c.test', 'x.c.test', 'other.example');
export const asked = record({
  port: one(80, 80, 80, 80, 81, 443, 443, 443, TCP_PORT),
  host,
  serverName: fc.oneof({ weight: 4, arbitrary: one(undefined) }, host),
  grpc: one(false, false, true),
  path: one('/', '/a', '/a', '/a/', '/a/b', '/a/b/c', '/a/7', '/a/c', '/ab', '/b', '/b/b', '/c/b', '/A', '/c'),
  query: one('', '', '?q=1', '?q=2'),
  method: one('GET', 'GET', 'POST', 'PUT'),
  headers: one({}, {}, { 'x-v': '1' }, { 'x-v': '2' }, { 'x-v': '5', 'x-edit': 'own' }),
}).map((it) => ({
  ...it,
  serverName: it.port === 443 ? it.serverName : undefined,
  ...(it.grpc && { method: 'POST', query: '', path: /^\/\w\/\w$/.test(it.path) ? it.path : '/a/b' }),
}));

/** Edits that a short run seldom draws: a login that excepts more, a failure that the base has, and a header alone. */
const POLICY_EDITS = [
  [['a'], [{}, { exceptPaths: ['/a/b'] }]],
  [['gone'], [{ exceptPaths: ['/b'] }, {}]],
  [['a'], [{ filter: FILTERS[0] }, { filter: FILTERS[2] }]],
  [['a'], [{ filter: FILTERS[1] }, { filter: FILTERS[3] }]],
].map(([services, sides]) => [
  ...sides.map((fields) => ({
    listeners: {},
    routes: [
      {
        kind: 'HTTPRoute',
        namespace: 'default',
        rules: [{ matches: [{ path: { value: '/' } }], services, weights: [1] }],
      },
    ],
    ingresses: [],
    policies: [{ target: 'Gateway/web', filter: extensionRef('login'), name: 'first', ...fields }],
  })),
  [PARTS.indexOf('policies')],
  ['/', '/a/b', '/b'].map((path) => ({ port: 80, host: 'a.test', path, query: '', method: 'GET', headers: {} })),
]);

/** Connections that go to another backend. */
const RELAYS = [
  ...['a', 'b'].map((name) => ({
    listeners: { named: 'Passthrough', name: 'a.test' },
    routes: ['TLSRoute', 'TCPRoute'].map((kind) => ({
      kind,
      namespace: 'default',
      rules: [{ services: [name], weights: [1] }],
    })),
    ingresses: [],
    policies: [],
  })),
  [0, 0, 0],
  [443, TCP_PORT].map((port) => ({ port, host: 'a.test', path: '/', query: '', method: 'GET', headers: {} })),
];
export const PINNED = [...POLICY_EDITS, RELAYS];

/** Each edit takes one part, large or small, from `donor`. */
export function edited(original, donor, edits: number[]) {
  const copy = structuredClone(original);
  const places = (mine, theirs) =>
    Object.keys({ ...mine, ...theirs }).flatMap((key) => {
      if (isDeepStrictEqual(mine[key], theirs[key])) return [];
      const inside = mine[key] && theirs[key] && /^(\d|rules|matches|calls)$/.test(key);
      const nested = inside && typeof mine[key] === 'object' ? places(mine[key], theirs[key]) : [];
      return [() => Object.assign(mine, { [key]: structuredClone(theirs[key]) }), ...nested];
    });
  // The parts take turns, or the routes, which have the most places, would get nearly every edit.
  for (const [turn, edit] of edits.entries()) {
    const part = PARTS[(edits[0] + turn) % PARTS.length];
    const all = places(copy[part], donor[part]);
    all[edit % all.length]?.();
  }
  return copy;
}

function ruleOf(kind, { matches, calls, filter, url, services, weights, ofBackend }) {
  const backendRefs = weights.map((weight, i) =>
    ref(services[i], { weight, filters: i && ofBackend ? [ofBackend] : [] }),
  );
  if (kind === 'GRPCRoute') {
    return { matches: calls.filter(Boolean), filters: filter && !filter.urlRewrite ? [filter] : [], backendRefs };
  }
  if (kind !== 'HTTPRoute') {
    return { backendRefs: (weights.length > 0 ? weights : [0]).map((weight, i) => ref(services[i], { weight })) };
  }
  const given = matches.filter(Boolean);
  const fits = url !== URL_FILTERS[1] && url?.urlRewrite?.path.type !== 'ReplacePrefixMatch';
  const usable = fits || (given.length === 1 && given[0].path.type === 'PathPrefix') ? url : undefined;
  const filters = [usable && filter?.type === 'URLRewrite' ? undefined : filter, usable].filter(Boolean);
  return { matches: given, filters, backendRefs: usable?.type === 'RequestRedirect' ? [] : backendRefs };
}

function routeManifest({ kind, namespace, hostnames, parent, rules }, i) {
  const relays = kind === 'TLSRoute' || kind === 'TCPRoute';
  const written = rules.filter(Boolean).map((it) => ruleOf(kind, it));
  const names = {
    TCPRoute: undefined,
    TLSRoute: hostnames?.length ? hostnames : ['*.test'],
    HTTPRoute: hostnames,
    GRPCRoute: hostnames,
  };
  return route(kind, `${namespace}/r${i}`, relays ? written.slice(0, 1) : written, {
    hostnames: names[kind],
    parentRefs: [{ name: 'web', namespace: 'default', ...parent }],
  });
}

const NAMED_LISTENERS = {
  HTTPS: https(undefined, 'site'),
  uncertified: { ...https(undefined), tls: { certificateRefs: [{ name: 'site', namespace: 'team' }] } },
  Passthrough: { protocol: 'TLS', port: 443, tls: { mode: 'Passthrough' } },
  Terminate: { protocol: 'TLS', port: 443, tls: { mode: 'Terminate', certificateRefs: [{ name: 'site' }] } },
};

export function manifestsOf({ listeners, routes, ingresses, policies }) {
  const listed = [
    { name: 'any', allowedRoutes: listeners.shared ? ALL : undefined },
    listeners.wildcard && { name: 'wildcard', hostname: '*.test', allowedRoutes: ALL },
    listeners.second && { name: 'second', port: 81, allowedRoutes: ALL },
    { name: 'secure', ...https(listeners.secure, 'site'), allowedRoutes: ALL },
    listeners.named && {
      name: 'named',
      ...NAMED_LISTENERS[listeners.named],
      hostname: listeners.name,
      allowedRoutes: ALL,
    },
    { name: 'raw', protocol: 'TCP', port: TCP_PORT, allowedRoutes: listeners.shared ? ALL : undefined },
  ];
  const ofSet = { name: 'set', protocol: 'HTTP', port: 81, hostname: 'a.test', allowedRoutes: ALL };
  const each = (specs, build) => specs.map((it, i) => it && build(it, i));
  return [
    gateway(listed.filter(Boolean), { allowedListeners: ALL }),
    listenerSet('extra', [listeners.set ? ofSet : { ...ofSet, hostname: 'b.test' }]),
    ...each(routes, routeManifest),
    ...each(ingresses, ({ host, paths, annotations }, i) => {
      const written = ingress(`i${i}`, annotations, { host, paths: paths.map((it) => path(...it)) });
      return created(written, undefined);
    }),
    ...each(policies, ({ target, filter, name, enforced, exceptPaths, disable }, i) => {
      const spec = {
        filters: [{ ...filter, name, enforced, exceptPaths }],
        disable: disable?.filter((it) => it !== name),
      };
      return trafficPolicy(`p${i}`, target, spec);
    }),
  ].filter(Boolean);
}

export function created(manifest, creationTimestamp) {
  return { ...manifest, metadata: { ...manifest.metadata, creationTimestamp } };
}

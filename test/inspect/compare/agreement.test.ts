// Random edits, served before and after by the real proxy. FUZZ_SEED and FUZZ_RUNS make another or a longer run.
import { createHash } from 'node:crypto';
import { Agent } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { RE2JS } from 're2js';
import { expect, onTestFinished, test } from 'vitest';
import { against, extensionRef, pluginFilter } from '../../support/against.ts';
import { echoBackend } from '../../support/backends.ts';
import { request } from '../../support/clients.ts';
import { INGRESS_OPTIONS, ingress, path, secret } from '../../support/ingress.ts';
import { listenerSet, trafficPolicy } from '../../support/policies.ts';
import { endpointSlice, gateway, httpRoute, namespace, ref, service, startProxy } from '../../support/proxy.ts';

const RUNS = Number(process.env.FUZZ_RUNS ?? 12);
const NAMESPACES = ['default', 'team'];
const ALL = { namespaces: { from: 'All' } };
const PASSWORD = { authorization: `Basic ${Buffer.from('user:password').toString('base64')}` };
const OFFICE = { 'x-forwarded-for': '10.0.0.1' };
/** Every split divides this many requests exactly. */
const ROUND = 4;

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
const rule = record({
  matches: some(match, 1, 2),
  filter: fc.option(one(...FILTERS), { freq: 2, nil: undefined }),
  url: rarely(...URL_FILTERS),
  services: fc.tuple(one('a', 'a', 'b', 'b', 'b', 'gone'), one('a', 'b', 'gone', 'empty')),
  weights: one([1], [1], [1], [5], [1, 1], [1, 3], [3, 1], [1, 0], []),
  ofBackend: rarely(FILTERS[0], extensionRef('login')),
});
const maybe = (item, freq) => fc.option(item, { freq, nil: undefined });
const route = record({
  namespace: one('default', 'default', 'team'),
  hostnames: one([], [], ['a.test'], ['*.test'], ['a.test', 'b.test']),
  parent: rarely({ sectionName: 'any' }, { port: 81 }, { kind: 'ListenerSet', name: 'extra' }),
  rules: some(rule, 1, 3),
});
const ingressSpec = record({
  host: one('a.test', 'b.test', '*.test', ''),
  paths: some(fc.tuple(one('/', '/a', '/a/b'), one('a', 'b', 'gone'), one('Prefix', 'Exact')), 1, 2),
  annotations: one(
    ...[{}, {}, { 'use-regex': true }, { 'rewrite-target': '/b' }, { 'app-root': '/a' }],
    ...[{ 'auth-type': 'basic', 'auth-secret': 'users' }, { 'whitelist-source-range': '10.0.0.0/8' }],
    ...[{ 'force-ssl-redirect': true }, { canary: true, 'canary-by-header': 'x-v', 'canary-by-header-value': 1 }],
    { 'configuration-snippet': 'rewrite ^/a/(.*)$ /$1 last;' },
  ),
});
const policy = record({
  target: one('Gateway/web', 'Gateway/web', 'Gateway/web#any', 'HTTPRoute/r0', 'HTTPRoute/r1'),
  filter: one(...FILTERS, URL_FILTERS[2]),
  name: one('first', 'second'),
  enforced: fc.boolean(),
  exceptPaths: rarely(['/a'], ['/a/b', '/b']),
  disable: rarely(['first'], ['second']),
});
const scene = record({
  listeners: record({
    wildcard: fc.boolean(),
    second: fc.boolean(),
    set: fc.boolean(),
    shared: one(true, true, false),
  }),
  routes: fc.tuple(route, maybe(route, 4), maybe(route, 2)),
  ingresses: fc.tuple(maybe(ingressSpec, 2), maybe(ingressSpec, 2)),
  policies: fc.tuple(maybe(policy, 2), maybe(policy, 2)),
});
const asked = record({
  port: one(80, 80, 80, 81),
  host: one('a.test', 'a.test', 'b.test', 'c.test', 'x.c.test', 'other.example'),
  path: one('/', '/a', '/a', '/a/', '/a/b', '/a/b/c', '/a/7', '/a/c', '/ab', '/b', '/b/b', '/c/b', '/A', '/c'),
  query: one('', '', '?q=1', '?q=2'),
  method: one('GET', 'GET', 'POST', 'PUT'),
  headers: one({}, {}, { 'x-v': '1' }, { 'x-v': '2' }, { 'x-v': '5', 'x-edit': 'own' }),
});

/** Edits that a short run seldom draws: a login that excepts more, and a failure that the base has already. */
const PINNED = [
  [['a'], [undefined, ['/a/b']]],
  [['gone'], [['/b'], undefined]],
].map(([services, excepted]) => [
  ...excepted.map((exceptPaths) => ({
    listeners: {},
    routes: [{ namespace: 'default', rules: [{ matches: [{ path: { value: '/' } }], services, weights: [1] }] }],
    ingresses: [],
    policies: [{ target: 'Gateway/web', filter: extensionRef('login'), name: 'first', exceptPaths }],
  })),
  [0],
  ['/', '/a/b', '/b'].map((path) => ({ port: 80, host: 'a.test', path, query: '', method: 'GET', headers: {} })),
]);

/** Each edit takes one part, large or small, from `donor`. */
function edited(original, donor, edits: number[]) {
  const copy = structuredClone(original);
  const places = (mine, theirs, depth) =>
    Object.keys({ ...mine, ...theirs }).flatMap((key) => {
      if (isDeepStrictEqual(mine[key], theirs[key])) return [];
      const inside = mine[key] && theirs[key] && /^(\d|listeners|routes|ingresses|policies|rules|matches)$/.test(key);
      const nested = inside && typeof mine[key] === 'object' ? places(mine[key], theirs[key], depth + 1) : [];
      return [...(depth > 0 ? [() => Object.assign(mine, { [key]: structuredClone(theirs[key]) })] : []), ...nested];
    });
  for (const edit of edits) {
    const all = places(copy, donor, 0);
    all[edit % all.length]?.();
  }
  return copy;
}

function ruleOf({ matches, filter, url, services, weights, ofBackend }) {
  const given = matches.filter(Boolean);
  const fits = url !== URL_FILTERS[1] && url?.urlRewrite?.path.type !== 'ReplacePrefixMatch';
  const usable = fits || (given.length === 1 && given[0].path.type === 'PathPrefix') ? url : undefined;
  const filters = [usable && filter?.type === 'URLRewrite' ? undefined : filter, usable].filter(Boolean);
  const backendRefs = weights.map((weight, i) =>
    ref(services[i], { weight, filters: i && ofBackend ? [ofBackend] : [] }),
  );
  return { matches: given, filters, backendRefs: usable?.type === 'RequestRedirect' ? [] : backendRefs };
}

function manifestsOf({ listeners, routes, ingresses, policies }) {
  const listed = [
    { name: 'any', allowedRoutes: listeners.shared ? ALL : undefined },
    listeners.wildcard && { name: 'wildcard', hostname: '*.test', allowedRoutes: ALL },
    listeners.second && { name: 'second', port: 81, allowedRoutes: ALL },
  ];
  const ofSet = { name: 'set', protocol: 'HTTP', port: 81, hostname: 'a.test', allowedRoutes: ALL };
  const each = (specs, build) => specs.map((it, i) => it && build(it, i));
  return [
    gateway(listed.filter(Boolean), { allowedListeners: ALL }),
    listenerSet('extra', [listeners.set ? ofSet : { ...ofSet, hostname: 'b.test' }]),
    ...each(routes, ({ namespace, hostnames, parent, rules }, i) => {
      const parentRefs = [{ name: 'web', namespace: 'default', ...parent }];
      return httpRoute(`${namespace}/r${i}`, rules.filter(Boolean).map(ruleOf), { hostnames, parentRefs });
    }),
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

function created(manifest, creationTimestamp) {
  return { ...manifest, metadata: { ...manifest.metadata, creationTimestamp } };
}

async function fixedManifests() {
  const auth = `user:{SHA}${createHash('sha1').update('password').digest('base64')}`;
  const inNamespace = async (name) => [
    namespace(name),
    ...(await Promise.all(
      ['a', 'b'].map(async (it) => service(`${name}/${it}`, [await echoBackend(`${name}/${it}:80`)])),
    )),
    service(`${name}/empty`),
    endpointSlice(`${name}/empty`, { port: 1 }, { conditions: { ready: false } }),
    secret(`${name}/users`, { auth }),
    pluginFilter(`${name}/login`, 'basic-auth', { secret: { name: 'users' }, forwardCredentials: true }),
    pluginFilter(`${name}/office`, 'ip-access', { allow: ['10.0.0.0/8'] }),
  ];
  return Promise.all(NAMESPACES.map(inNamespace));
}

async function startSide(fixed) {
  const settings = {
    plugins: true,
    trust: { proxies: ['127.0.0.1/32'] },
    ingress: { ...INGRESS_OPTIONS, snippets: true },
  };
  const proxy = await startProxy(fixed, settings);
  const agent = new Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());
  let served = [];

  async function once({ port, host, path, query, method, headers }, credentials) {
    const options = {
      agent,
      method,
      headers: { host: port === 80 ? host : `${host}:${port}`, ...headers, ...credentials },
    };
    const response = await request(proxy.port(port), path + query, options);
    const { location, 'x-edit': edit, 'x-backend': backend } = response.headers;
    if (!backend) return JSON.stringify({ to: String(response.status), location, edit });
    const { url, headers: received } = response.echo;
    const seen = Object.entries({ ...received, 'x-request-id': 'x-request-id' in received }).sort();
    return JSON.stringify({ to: backend, edit, url, seen });
  }
  const round = async (asked, credentials) =>
    (await Promise.all(Array.from({ length: ROUND }, () => once(asked, credentials)))).sort();

  return {
    async serve(manifests) {
      const dropped = served.filter((old) => !manifests.some((it) => idOf(it) === idOf(old)));
      await Promise.all([proxy.remove(dropped), proxy.apply(manifests)]);
      served = manifests;
      proxy.exchanges.length = 0;
    },
    /** The answers to a client that every guard admits, to one that none does, and to those that one does. */
    async answers(asked) {
      const anonymous = await round(asked, {});
      const guarded = anonymous.some((it) => /"to":"40[13]"/.test(it));
      const admitted = await round(asked, { ...PASSWORD, ...OFFICE });
      const partly = guarded ? [await round(asked, PASSWORD), await round(asked, OFFICE)] : [anonymous, anonymous];
      return { admitted, refusable: [anonymous, ...partly] };
    },
  };
}

const idOf = ({ kind, metadata }) => `${kind} ${metadata.namespace ?? 'default'}/${metadata.name}`;
const destinations = (answers) => answers.map((it) => JSON.parse(it).to);
const count = (answers, pattern) => destinations(answers).filter((to) => pattern.test(to)).length;

/** Written from docs/against.md, and not with the proxy's matcher. */
function inScope({ listeners, hosts, exceptHosts, matches, except }, { port, host, path, query, method, headers }) {
  const fits = ({ type, value }, text) =>
    typeof text === 'string' && (type === 'exact' ? text === value : RE2JS.matches(value, text));
  const meets = (it) =>
    (it.path.type === 'prefix' ? `${path}/`.startsWith(it.path.value.replace(/\/?$/, '/')) : fits(it.path, path)) &&
    (it.method ?? method) === method &&
    (it.headers ?? []).every((header) => fits(header, headers[header.name])) &&
    (it.query ?? []).every((parameter) => fits(parameter, new URLSearchParams(query).get(parameter.name)));
  const [closest] = [...hosts, ...exceptHosts]
    .filter((it) => it === '' || new RegExp(`^${it.replaceAll('.', '\\.').replaceAll('*', '.+')}$`).test(host))
    .sort((a, b) => Number(b === host) - Number(a === host) || b.length - a.length);
  return (
    listeners.some((it) => it.port === port) && hosts.includes(closest) && matches.every(meets) && !except.some(meets)
  );
}

/** Whether the line gives each backend and status the share that it got. */
function tells({ shares }, answers) {
  const told = shares.flatMap(({ to, share, failure }) => Array(Math.round(share * ROUND)).fill(failure ?? to));
  return isDeepStrictEqual(told.sort(), destinations(answers).sort());
}

function requestOf({ url, method = 'GET', headers = [] }) {
  const { hostname, port, pathname, search } = new URL(url);
  const sent = Object.fromEntries(headers.map((it) => it.split(': ')));
  return { port: Number(port || 80), host: hostname, path: pathname, query: search, method, headers: sent };
}

test('every answer that changes falls under a line, and every example changes', { timeout: RUNS * 5000 }, async () => {
  const fixed = await fixedManifests();
  const sides = [await startSide(fixed), await startSide(fixed)];
  const ask = (request) => Promise.all(sides.map((side) => side.answers(request)));
  const totals = { edits: 0, silent: 0, requests: 0, changed: 0, examples: 0 };
  const kinds = new Set();

  const property = fc.asyncProperty(
    scene,
    scene,
    some(fc.nat(), 1, 3),
    some(asked, 24, 24),
    async (first, donor, edits, requests) => {
      const [before, after] = [first, edited(first, donor, edits)].map(manifestsOf);
      const { changes, text, fails } = await against([fixed, before], [fixed, after]);
      // As an API server would, which dates each object when it is created.
      const stored = after.map((it) =>
        before.some((old) => idOf(old) === idOf(it)) ? it : created(it, '2030-01-01T00:00:00Z'),
      );
      await Promise.all([sides[0].serve(before), sides[1].serve(stored)]);
      // The docs allow a wider scope behind such a rewrite.
      const rematches = JSON.stringify([before, after]).includes(' last;');
      const context = (request, answers) => `${text}\n${JSON.stringify({ request, answers, before, after })}`;

      for (const request of requests) {
        const [old, now] = await ask(request);
        const message = context(request, [old, now]);
        const covering = changes.filter((it) => it.scopes.some((scope) => inScope(scope, request)));
        const lines = covering.filter((it) => tells(it.before, old.admitted) && tells(it.after, now.admitted));
        const changed = !isDeepStrictEqual(old, now);
        totals.changed += Number(changed);
        // A scope that is too wide would cover every change, and tell wrong answers for the rest.
        if (changed || (covering.length > 0 && !rematches)) expect(lines.length, message).toBeGreaterThan(0);
        const errors = lines.flatMap((it) =>
          it.differences.flatMap(({ level, kind }) => (level === 'error' ? kind : [])),
        );
        if (count(now.admitted, /^50/) > count(old.admitted, /^50/)) expect(errors, message).toContain('fails');
        if (errors.includes('fails')) expect(now.admitted, message).not.toEqual(old.admitted);
        if (old.refusable.some((it, i) => count(it, /^40[13]/) === ROUND && count(now.refusable[i], /:80$/) > 0))
          expect(errors, message).toContain('guard');
        if (errors.length > 0) expect(fails, message).toBe(true);
      }
      for (const { example, scopes, differences } of changes) {
        for (const { kind } of differences) kinds.add(kind);
        if (!example) continue;
        const request = requestOf(example);
        const [old, now] = await ask(request);
        expect(now, context(request, old)).not.toEqual(old);
        expect(
          scopes.some((scope) => inScope(scope, request)),
          context(request, scopes),
        ).toBe(true);
        totals.examples++;
      }
      totals.edits++;
      totals.silent += Number(changes.length === 0);
      totals.requests += requests.length;
    },
  );
  await fc.assert(property, {
    seed: Number(process.env.FUZZ_SEED ?? 7),
    numRuns: RUNS + PINNED.length,
    examples: PINNED,
    endOnFailure: true,
  });
  if (process.env.FUZZ_RUNS) console.log(JSON.stringify(totals));
  expect([...kinds]).toEqual(expect.arrayContaining(['answer', 'fails', 'filter', 'guard']));
  expect(totals.changed).toBeGreaterThan(RUNS);
});

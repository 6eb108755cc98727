import fc from 'fast-check';
import { expect, test } from 'vitest';
import { storeObject } from '../../../../src/controller/sources/files/manifest.ts';
import { SECTIONS } from '../../../../src/table/table.ts';
import { createAuthority } from '../../../support/certificates.ts';
import { slice as endpoints, gateway, HTTP, service } from '../builders.ts';
import { manifest } from '../world.ts';
import {
  auth,
  extension,
  Install,
  loginFilter,
  mirror,
  OPEN,
  openGateway,
  parentRefs,
  plainFilter,
  routeOn,
  script,
  scriptSettings,
  tableOf,
  tlsPolicy,
  to,
  toUpstream,
  upstream,
} from './install.ts';

const ca = await createAuthority();
/** One name starts with another, as the keys of their listeners do. */
const GATEWAYS = ['web/a', 'web/ab', 'shop/a'];
const DEFAULT = { defaultScope: 'All', allowedListeners: { namespaces: { from: 'All' } } };
const LISTENER_FILTERS = {
  filters: { requests: [auth(to('gate')), extension('Filter', 'f'), extension('Script', 's')] },
};

/** Few names and several versions of each. The first version of each is there from the start. */
const OBJECTS = [
  ...GATEWAYS.flatMap((key, index) => [
    openGateway(key, 81 + index, DEFAULT),
    openGateway(key, 81 + index, {}, LISTENER_FILTERS),
    gateway(
      key,
      [
        { ...HTTP, ...OPEN, port: 81 + index },
        { ...HTTP, ...OPEN, name: 'more', port: 91 + index },
      ],
      DEFAULT,
    ),
  ]),
  ...['web', 'shop'].flatMap((namespace) => {
    const at = (name) => `${namespace}/${name}`;
    const login = loginFilter(at('f'));
    const rules = [
      [{ backendRefs: [to('app')] }],
      [{ filters: [extension('Filter', 'f'), mirror(to('gate'))], backendRefs: [toUpstream('u')] }],
      [
        { backendRefs: [to('app', { filters: [extension('Script', 's'), extension('Filter', 'f')] })] },
        { backendRefs: [toUpstream('*')] },
      ],
    ];
    return [
      ...[
        service(at('app')),
        service(at('gate')),
        upstream(at('u')),
        upstream(at('v')),
        login.filter,
        login.secret,
        plainFilter(at('f')),
      ],
      ...['10.0.0.1', '10.0.0.2'].map((address) => endpoints(at('app'), [{ addresses: [address] }])),
      ...['Secret', 'ConfigMap'].flatMap((kind) => tlsPolicy(at('u'), 'Upstream', kind, ca.cert)),
      ...[
        script(at('s')),
        script(at('h'), { hostnames: ['a.test'] }),
        script(at('h')),
        script(at('m'), { module: 'm' }),
      ],
      ...[scriptSettings(namespace), scriptSettings(namespace, { limit: '2' })],
      ...GATEWAYS.map((parent) =>
        manifest('ListenerSet', at('set'), {
          spec: { parentRef: parentRefs(parent)[0], listeners: [{ ...HTTP, port: 99 }] },
        }),
      ),
      ...[
        ['Gateway', 'a', [auth(to('gate')), extension('Filter', 'f'), extension('Script', 's')]],
        ['ListenerSet', 'set', [mirror(toUpstream('v'))]],
        ['HTTPRoute', 'r0', [extension('Filter', 'f'), extension('Script', 's')]],
      ].map(([kind, name, filters]) =>
        manifest('TrafficPolicy', at('p'), {
          spec: { targetRefs: [{ kind, name }], filters: filters.map((it, i) => ({ name: `f${i}`, ...it })) },
        }),
      ),
      ...rules.flatMap((each, index) => [
        routeOn([], at(`r${index}`), each, { useDefaultGateways: 'All' }),
        routeOn([GATEWAYS[index]], at(`r${index}`), each),
        routeOn(GATEWAYS.slice(1), at(`r${(index + 1) % 3}`), each),
        routeOn([], at(`r${index}`), each, { parentRefs: [{ kind: 'ListenerSet', name: 'set' }] }),
      ]),
    ];
  }),
];

const MODES = [
  undefined,
  {},
  { allowDefaultRouteSecrets: true },
  { sharedPorts: { 'TCP/81': 10_081, 'TCP/82': 82, 'TCP/93': 93 } },
];

const object = fc.nat(OBJECTS.length - 1).map((index) => OBJECTS[index]);
const event = fc.oneof(
  { weight: 4, arbitrary: fc.record({ apply: object }) },
  { weight: 1, arbitrary: fc.record({ remove: object }) },
  { weight: 2, arbitrary: fc.record({ key: fc.constantFrom(...GATEWAYS), mode: fc.constantFrom(...MODES) }) },
);

/** The references in listeners and routes, found by the shape of the data and not by the product's own walk. */
function referencesIn(value, found = new Set()) {
  if (typeof value !== 'object' || value === null) return found;
  if ('upstream' in value) found.add(`upstreams ${value.upstream}`);
  if (value.type === 'plugin') found.add(`filters ${value.key}`);
  if (value.type === 'script') found.add(`scripts ${value.key}`);
  for (const part of Object.values(value)) referencesIn(part, found);
  return found;
}

/** What a table with these listeners and routes must hold beside them, taken from the complete one. */
function closureOf({ listeners, routes }, complete) {
  const references = referencesIn([listeners, routes]);
  const serving = Object.values(routes).filter(({ rules }) =>
    rules.some(({ filters }) => filters[0]?.type !== 'invalid'),
  );
  const runs = (key, { namespace, hostnames }) =>
    references.has(`scripts ${key}`) ||
    (hostnames.length > 0 && serving.some((route) => route.namespace === namespace));
  const withLua = new Set(Object.entries(complete.scripts).flatMap(([key, it]) => (runs(key, it) ? it.namespace : [])));
  const pick = (section, wanted) =>
    Object.fromEntries(Object.entries(complete[section]).filter(([key, it]) => wanted(key, it)));
  const anyHost = (key) => key.replace(/[^/]*$/, '*');
  for (const reference of references) {
    const [section, key] = reference.split(' ');
    if (!key.endsWith('*')) expect(Object.keys(complete[section])).toContain(key);
  }
  return {
    upstreams: pick('upstreams', (key) => [key, anyHost(key)].some((it) => references.has(`upstreams ${it}`))),
    filters: pick('filters', (key) => references.has(`filters ${key}`)),
    scripts: pick('scripts', (key, it) => runs(key, it) || (it.module && withLua.has(it.namespace))),
    scriptSettings: pick('scriptSettings', (key) => withLua.has(key)),
  };
}

/** The listeners and routes of `complete` that a data plane has, if `place` gives it its listeners. */
function rootsOf(complete, place, keepsAttachment) {
  const listeners = Object.entries(complete.listeners).map(([key, listener]) => [key, place(listener)]);
  const routes = Object.entries(complete.routes).map(([key, route]) => {
    const attachments = route.attachments.filter(({ listener }) => keepsAttachment(listener));
    return [key, attachments.length > 0 ? { ...route, attachments } : undefined];
  });
  return tableOf({ listeners, routes });
}

const gatewayOf = (listener) => listener.split('/', 2).join('/');

function checkSlice(install, complete, key, seen) {
  const slice = install.slice(key);
  expect(install.received.get(key)).toEqual(slice);
  const { listeners, routes } = rootsOf(
    complete,
    (it) => (it.gateway === key ? it : undefined),
    (it) => gatewayOf(it) === key,
  );
  for (const [routeKey, route] of Object.entries(routes)) {
    // A rule is withheld exactly if the route's status for this Gateway says so.
    const { parents } = install.control.reconciler.statuses.peek(routeKey).owned;
    const messages = parents.flatMap(({ conditions }) => conditions.map(({ message }) => message)).join();
    route.rules = route.rules.map((rule) => {
      if (!new RegExp(`rules\\[${rule.index}\\]: [^;]* proxies of Gateway ${key} `).test(messages)) return rule;
      seen.withheld++;
      const filters = [{ type: 'invalid', reason: 'RefNotPermitted' }];
      return { index: rule.index, matches: rule.matches, filters, backends: [] };
    });
  }
  expect(slice).toEqual({ listeners, tlsHosts: {}, routes, ...closureOf({ listeners, routes }, complete) });
  for (const section of SECTIONS) seen[section] += Object.keys(slice[section]).length;
}

function checkEmbedded({ embedded }, complete, dedicated) {
  const place = (listener) => {
    const { bindPort } = listener;
    const port = dedicated.peek(listener.gateway)
      ? dedicated.peek(listener.gateway).sharedPorts[`TCP/${listener.port}`]
      : bindPort;
    return port && { ...listener, bindPort: port };
  };
  const roots = rootsOf(
    complete,
    place,
    (key) => !dedicated.peek(gatewayOf(key)) || (complete.listeners[key] && place(complete.listeners[key])),
  );
  const [mine, anyones] = [roots, complete].map(({ listeners, routes }) => referencesIn([listeners, routes]));
  const kept = (section) =>
    Object.fromEntries(
      Object.entries(complete[section]).filter(
        ([key]) => key.startsWith('Upstream/') || mine.has(`${section} ${key}`) || !anyones.has(`${section} ${key}`),
      ),
    );
  const { listeners, routes } = roots;
  expect(embedded).toEqual({ ...complete, listeners, routes, upstreams: kept('upstreams'), filters: kept('filters') });
}

test('the announced changes add up to the snapshot, which holds all that it refers to and no more', () => {
  const seen = Object.fromEntries([...SECTIONS, 'withheld'].map((name) => [name, 0]));
  fc.assert(
    fc.property(
      fc.array(fc.array(event, { minLength: 1, maxLength: 4 }), { minLength: 10, maxLength: 20 }),
      (steps) => {
        const install = new Install();
        const { store, reconciler } = install.control;
        install.apply(OBJECTS.toReversed());
        for (const events of steps) {
          for (const { apply, remove, key, mode } of events) {
            if (apply) storeObject(store, apply);
            else if (remove) store[remove.kind].delete(remove.key);
            else install.setMode(key, mode);
          }
          install.flush();
          const complete = tableOf(Object.fromEntries(SECTIONS.map((it) => [it, [...reconciler.table[it].entries()]])));
          const dedicated = GATEWAYS.filter((key) => reconciler.dedicated.peek(key));
          expect([...install.received.keys()].sort()).toEqual(dedicated.toSorted());
          for (const key of dedicated) checkSlice(install, complete, key, seen);
          checkEmbedded(install, complete, reconciler.dedicated);
        }
      },
    ),
    { seed: 20_261_229, numRuns: 50 },
  );
  // Only Ingresses make TLS hosts.
  const { tlsHosts: _, ...met } = seen;
  for (const [name, count] of Object.entries(met)) expect(count, `${name} that the runs met`).toBeGreaterThan(50);
});

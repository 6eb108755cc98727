import { expect, test } from 'vitest';
import { routeFamilies } from '../../../src/runtime/route-metrics.ts';
import { uses } from '../../plugins/scene.ts';
import { echoBackend } from '../../support/backends.ts';
import { ingress, path, startIngress } from '../../support/ingress.ts';
import * as build from '../../support/manifests.ts';
import { listenerSet, runs, trafficPolicy } from '../../support/policies.ts';
import { startProxy } from '../../support/proxy.ts';
import { script } from '../../support/scripts.ts';
import { backendTlsPolicy } from '../../support/tls.ts';
import { gateway, HTTP, https, parameters, route, service, slice, withParameters } from './builders.ts';
import { dedicatedOptions } from './dedicated.ts';
import { conditionOf, messageOf, read, World } from './world.ts';

const DEGRADED = 'headgate.dev/Degraded';
const APP = { name: 'app', port: 80 };
const POD = { addresses: ['10.0.0.1'] };
const { httpRoute, ref } = build;
const stored = (object) => read(JSON.stringify(object))[0];
const auth = (name) => ({ type: 'ExternalAuth', externalAuth: { protocol: 'HTTP', backendRef: ref(name), http: {} } });
const REDIRECT = { type: 'RequestRedirect', requestRedirect: { hostname: 'moved.test' } };
const said = (holder) =>
  conditionOf(holder, DEGRADED) && `${conditionOf(holder, DEGRADED)}: ${messageOf(holder, DEGRADED)}`;

test('a valid route is degraded exactly if the proxy fails its requests, and the message gives their status', async () => {
  const to = (...names) => ({ backendRefs: names.map((name) => ref(name)) });
  const listeners = {
    filtered: { filters: { requests: [uses('gone')] } },
    asking: { filters: { requests: [auth('empty')] } },
    policed: {},
    exempt: {},
    moved: {},
  };
  const cases = {
    sound: [to('live'), 200],
    standby: [{ backendRefs: [ref('live'), ref('empty', { weight: 0 })] }, 200],
    mirrored: [
      { ...to('live'), filters: [{ type: 'RequestMirror', requestMirror: { backendRef: ref('empty') } }] },
      200,
    ],
    redirected: [{ filters: [REDIRECT] }, 302],
    moved: [{}, 302],
    exempt: [to('live'), 200],
    empty: [to('empty'), 503, /^True NoEndpoints: rules\[0\].backendRefs\[0\]: Service default\/empty:80 has no ready/],
    drained: [{ backendRefs: [build.upstreamRef('drained')] }, 503, /^True NoEndpoints: .* Upstream default\/drained /],
    bare: [{}, 500, /^True NoBackend: rules\[0\]: the rule has no backendRefs/],
    unasked: [{ ...to('live'), filters: [auth('empty')] }, 503, /^True AuthServiceUnavailable: .* default\/empty:80 /],
    own: [to('live'), 500, /^True InvalidPolicy: rules\[0\]: TrafficPolicy default\/own is invalid/],
    secure: [
      to('app'),
      500,
      /^True InvalidClientCertificateRef: rules\[0\].backendRefs\[0\]: .* Gateway default\/web /,
    ],
    filtered: [to('live'), 500, /^True InvalidListenerFilter: a filter of listener filtered of Gateway default\/web /],
    asking: [to('live'), 503, /^True AuthServiceUnavailable: the ExternalAuth service of listener asking /],
    policed: [to('live'), 500, /^True InvalidPolicy: TrafficPolicy default\/policed on listener policed /],
  };
  const live = await echoBackend();
  const proxy = await startProxy([
    build.gateway([{}, ...Object.entries(listeners).map(([name, it]) => ({ name, hostname: `${name}.test`, ...it }))], {
      tls: { backend: { clientCertificateRef: { name: 'gone' } } },
    }),
    [build.service('live', [live]), build.service('app', [live]), build.service('empty')],
    build.upstream('drained', [{ ...live, weight: 0 }]),
    backendTlsPolicy({ wellKnownCACertificates: 'System', hostname: 'app.test' }),
    trafficPolicy('own', 'HTTPRoute/own', { filters: [runs('gone')] }),
    trafficPolicy('policed', 'Gateway/web#policed', { filters: [runs('gone')] }),
    trafficPolicy('moved', 'Gateway/web#moved', { filters: [{ name: 'move', ...REDIRECT }] }),
    trafficPolicy('login', 'Gateway/web#exempt', { filters: [{ name: 'login', ...auth('empty') }] }),
    trafficPolicy('exempt', 'HTTPRoute/exempt', { disable: ['login'] }),
    Object.entries(cases).map(([name, [rule]]) => httpRoute(name, [rule], { hostnames: [`${name}.test`] })),
  ]);

  async function expectRoute(name, status, message) {
    expect((await proxy.request('/', { headers: { host: `${name}.test` } })).status, name).toBe(status);
    const [parent] = proxy.status('HTTPRoute', `default/${name}`).parents;
    expect(['Accepted', 'ResolvedRefs'].map((it) => conditionOf(parent, it))).toEqual([
      'True Accepted',
      'True ResolvedRefs',
    ]);
    expect(said(parent), name).toEqual(message && expect.stringMatching(message));
    if (!message) return;
    expect(said(parent)).toContain(`requests get ${status}`);
    // What a listener or a policy lacks is for its owner to know.
    expect(said(parent)).not.toContain('gone');
  }
  for (const [name, [, status, message]] of Object.entries(cases)) await expectRoute(name, status, message);

  const broken = script('broken', 'return (', { hostnames: ['sound.test'] });
  await proxy.apply(broken);
  await expectRoute('sound', 500, /^True InvalidScript: Script default\/broken .* for sound.test\)$/);
  await expectRoute('standby', 200);
  await proxy.remove(broken);
  await proxy.apply(build.service('empty', [live]));
  for (const name of ['sound', 'empty', 'unasked', 'asking']) await expectRoute(name, 200);
});

test("an Ingress is degraded by its own paths' backends, and not by a canary's or the operator's", async () => {
  const site = (name, backend, annotations = {}, host = name) =>
    ingress(name, annotations, { host: `${host}.test`, paths: [path('/a', backend)] });
  const proxy = await startIngress(
    [
      [build.service('live', [await echoBackend()]), build.service('empty'), build.service('infra/fallback')],
      [site('down', 'empty'), site('paged', 'empty', { 'default-backend': 'live' })],
      [site('main', 'live'), site('canary', 'empty', { canary: true, 'canary-weight': 100 }, 'main')],
      site('moved', 'empty', { 'permanent-redirect': 'https://moved.test' }),
    ],
    { options: { defaultBackend: 'infra/fallback' } },
  );
  const cause = `${DEGRADED} NoEndpoints spec.rules[0].http.paths[0].backend: Service default/empty:80 has no ready endpoint; check its Pods, its selector and its ports' names`;
  const found = {};
  for (const name of ['down', 'paged', 'main', 'moved']) {
    const { status } = await proxy.http('/a', { host: `${name}.test` });
    found[name] = [status, ...proxy.problems(name).filter((it) => it.startsWith(DEGRADED))];
  }
  expect(found).toEqual({
    down: [503, `${cause} (100% of the path's requests get 503)`],
    paged: [200, `${cause} (the path's requests go to default-backend)`],
    main: [200],
    moved: [301],
  });
});

test('only the parents that lead to a broken listener are degraded, and a message gives the share', () => {
  const parentRefs = [
    ...[80, 443].map((port) => ({ name: 'edge', port })),
    { name: 'edge', sectionName: 'none' },
    { kind: 'ListenerSet', name: 'extra' },
  ];
  const world = new World().apply(
    gateway('web/edge', [HTTP, https('https', { name: 'gone' })], {
      allowedListeners: { namespaces: { from: 'All' } },
    }),
    stored(listenerSet('web/extra', [HTTP], { name: 'edge' })),
    ...[service('web/app'), slice('web/app', [POD]), service('web/canary')],
    route('web/app', [APP], { parentRefs: parentRefs.slice(0, 2).concat(parentRefs[3]) }),
    route(
      'web/split',
      [
        { ...APP, weight: 4 },
        { name: 'canary', port: 80 },
      ],
      { parentRefs: [parentRefs[0]] },
      { generation: 3 },
    ),
    route('web/refused', [{ name: 'canary', port: 80 }], { parentRefs: [parentRefs[2], parentRefs[3]] }),
  );
  expect(world.status('HTTPRoute/web/app').parents.map(said)).toEqual([
    undefined,
    expect.stringMatching(/^True InvalidListener: listener https of Gateway web\/edge is not being served/),
    expect.stringMatching(/^True InvalidListener: listener http of ListenerSet web\/extra is not being served/),
  ]);
  expect(said(world.status('HTTPRoute/web/refused').parents[0])).toBeUndefined();
  expect(world.status('HTTPRoute/web/split').parents[0].conditions.at(-1)).toEqual({
    type: DEGRADED,
    status: 'True',
    reason: 'NoEndpoints',
    message:
      "rules[0].backendRefs[1]: Service web/canary:80 has no ready endpoint; check its Pods, its selector and its ports' names (20% of the rule's requests get 503)",
    observedGeneration: 3,
  });
});

test('a rollout wakes no route, and the last Pod only its own, whose metric the controller has for a dedicated proxy', () => {
  const world = new World(dedicatedOptions()).apply(
    parameters('web/own', { proxy: { mode: 'Dedicated' } }),
    gateway('web/edge', [HTTP], withParameters('own')),
    ...['app', 'other'].flatMap((name) => [service(`web/${name}`), slice(`web/${name}`, [POD])]),
    ...['app', 'other'].map((name) => route(`web/${name}`, [{ name, port: 80 }])),
  );
  expect(world.reconciler.dedicated.size).toBe(1);
  const sound = world.result();
  const statusesAfter = (...endpoints) =>
    world.measure(() => world.apply(slice('web/app', endpoints))).changed.filter((it) => !it.startsWith('upstreams'));
  const series = () => [...routeFamilies(world.reconciler.statuses)[1].samples()].map(({ labels }) => labels.values);
  const leaving = { ...POD, conditions: { ready: false, serving: true, terminating: true } };
  const next = (ready) => ({ addresses: ['10.0.0.2'], conditions: { ready } });

  for (const step of [[POD, next(false)], [leaving, next(false)], [next(true)]])
    expect(statusesAfter(...step)).toEqual([]);
  expect(statusesAfter(next(false))).toEqual(['statuses HTTPRoute/web/app']);
  expect(series()).toMatchObject([{ route: 'app', reason: 'NoEndpoints', backend: 'web/app:80' }]);
  expect(statusesAfter()).toEqual([]);
  expect(statusesAfter(POD)).toEqual(['statuses HTTPRoute/web/app']);
  expect([world.result(), series()]).toEqual([sound, []]);
});

// What an edit costs, and that the result never depends on the order of edits.
import { Agent } from 'node:http';
import { Agent as TlsAgent } from 'node:https';
import fc from 'fast-check';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { openPlugins } from '../../../../src/plugins/manager/open-plugins.ts';
import { echoBackend } from '../../../support/backends.ts';
import { createAuthority } from '../../../support/certificates.ts';
import {
  backendOf,
  configMap,
  INGRESS_OPTIONS,
  ingress,
  ingressGateway,
  path,
  secret,
  startIngress,
} from '../../../support/ingress.ts';
import { endpointSlice, service } from '../../../support/manifests.ts';
import { tlsSecret } from '../../../support/tls.ts';
import { read, World } from '../world.ts';

const ca = await createAuthority();
const [pair, renewed] = [await ca.issue({ hosts: ['*.test', 'a.test'] }), await ca.issue({ hosts: ['a.test'] })];
const plugins = await openPlugins({
  log: pino({ level: 'silent' }),
  built: new URL('../../../../dist/', import.meta.url),
});
const stored = (...objects) => objects.flat(9).flatMap((object) => read(JSON.stringify(object)));
const BASE = stored(ingressGateway(), tlsSecret('default-tls', pair), service('app', [{ port: 8080 }]));
const TLS = { tls: [{ hosts: ['a.test'], secretName: 'site' }] };

function worldWith(options = {}) {
  return new World({ plugins, ingress: { ...INGRESS_OPTIONS, ...options } }).apply(...BASE);
}

test('an edit runs the same few transforms, however many Ingresses share its host, its Service and its Gateway', () => {
  const costs = [10, 300].map((count) => {
    const world = worldWith().apply(
      ...stored(
        tlsSecret('site', pair),
        ingress('first', {}, { host: 'a.test', age: 9, ...TLS }),
        Array.from({ length: count }, (_, i) => [
          ingress(`beside-${i}`, {}, { host: 'a.test', paths: [path(`/${i}`)] }),
          ingress(`apart-${i}`, {}, { host: `h${i}.test` }),
        ]),
      ),
    );
    const cost = (...objects) => world.measure(() => world.apply(...stored(objects)));
    return {
      added: cost(ingress('new', {}, { host: 'a.test', paths: [path('/new')] })),
      annotated: cost(ingress('beside-1', { 'proxy-body-size': '2m' }, { host: 'a.test', paths: [path('/1')] })),
      renewed: cost(tlsSecret('site', renewed)),
      scaled: cost(endpointSlice('app', { port: 8081 })),
      foreign: cost(ingress('foreign', {}, { host: 'a.test', ingressClassName: 'traefik' })),
    };
  });
  expect(costs[1]).toEqual(costs[0]);
  expect(costs[0]).toEqual({
    added: { transforms: 3, changed: ['routes Ingress/default/new', 'statuses Ingress/default/new'] },
    annotated: { transforms: 3, changed: ['routes Ingress/default/beside-1'] },
    renewed: { transforms: 2, changed: ['tlsHosts a.test'] },
    scaled: { transforms: 1, changed: ['upstreams Service/default/app/80/TCP/ingress'] },
    foreign: { transforms: 0, changed: [] },
  });
});

/** Few names and several versions of each, so that they often meet on a host, a path, an alias or a backend. */
const VERSIONS = stored(
  ['one', 'two', 'team/three'].flatMap((id, age) => [
    ingress(id, {}, { host: 'a.test', age, ...TLS }),
    ingress(id, { 'rewrite-target': '/$1' }, { host: 'a.test', paths: [path('/x/(.*)'), path('/d/')] }),
    ingress(id, { canary: true, 'canary-weight': 10 }, { host: 'a.test', paths: [path('/', 'next')] }),
    ingress(id, { 'server-alias': 'a.test,c.test', 'from-to-www-redirect': true }, { host: 'b.test', ...TLS }),
    ingress(id, { affinity: 'cookie', 'auth-type': 'basic', 'auth-secret': 'users' }, { host: 'c.test', age }),
    ingress(
      id,
      { 'upstream-hash-by': '$uri', 'limit-rps': 5 },
      { host: '*.test', paths: [path('/d', 'app', 'Exact')] },
    ),
    ingress(id, { 'server-snippet': 'location /d { deny all; }' }, { host: 'a.test', paths: [path('/d/e')] }),
    ingress(id, {}, { rules: [], defaultBackend: backendOf('app') }),
  ]),
  ['app', 'next', 'team/app', 'team/next'].map((id) => service(id, [{ port: 8080 }])),
  [pair, renewed].map((it) => tlsSecret('site', it)),
  ['a:{PLAIN}b', 'a:{PLAIN}c'].map((auth) => secret('users', { auth })),
  [{}, { 'whitelist-source-range': '10.0.0.0/8' }, { 'use-gzip': true }].map((data) => configMap('nginx', data)),
);

test('any order of edits gives the table and the statuses that a restart would', () => {
  const edits = fc.array(fc.record({ object: fc.constantFrom(...VERSIONS), remove: fc.nat(3).map((n) => n === 0) }), {
    maxLength: 40,
    size: 'max',
  });
  const property = fc.property(edits, fc.boolean(), (list, hostOwnership) => {
    const options = { snippets: true, configMap: 'default/nginx', hostOwnership, publishStatus: true };
    const settings = stored(configMap('nginx', {}));
    const edited = worldWith(options).apply(...settings);
    const last = new Map();
    for (const { object, remove } of list) {
      edited[remove ? 'remove' : 'apply'](object);
      last.set(`${object.kind} ${object.key}`, { object, remove });
    }
    const restarted = worldWith(options).apply(...settings);
    const final = [...last.values()];
    restarted.remove(...final.filter(({ remove }) => remove).map(({ object }) => object));
    restarted.apply(...final.filter(({ remove }) => !remove).map(({ object }) => object));
    expect(edited.result()).toEqual(restarted.result());
  });
  fc.assert(property, { seed: 16, numRuns: 60 });
});

test('an Ingress that the reconciler throws on keeps its paths, and they answer 503', () => {
  const checkFilter = () => {
    throw new Error('a bug');
  };
  const world = new World({ plugins: { checkFilter }, ingress: INGRESS_OPTIONS }).apply(...BASE);
  const failures = [];
  world.onError = (_error, stage, key) => failures.push(`${stage} ${key}`);
  world.apply(...stored(ingress('open'), ingress('admin', { 'limit-rps': 1 }, { paths: [path('/admin')] })));
  const { routes, statuses } = world.result();
  expect(failures).toEqual(['Ingresses default/admin']);
  expect(routes['Ingress/default/admin'].rules).toMatchObject([
    { matches: [{ path: { value: '/admin' } }], filters: [{ type: 'invalid', status: 503 }], backends: [] },
  ]);
  expect(statuses['Ingress/default/admin'].owned.conditions[0]).toMatchObject({ reason: 'InternalError' });
  expect(routes['Ingress/default/open'].rules[0].backends).toMatchObject([{ state: 'resolved' }]);
});

test('edits of annotations, certificates, the ConfigMap and the neighbours fail no request', async () => {
  const [app, next, auth] = await Promise.all(['app', 'next', 'auth'].map((name) => echoBackend(name)));
  const site = (annotations = {}) =>
    ingress('site', { 'ssl-redirect': false, ...annotations }, { host: 'a.test', ...TLS });
  const proxy = await startIngress([service('app', [app]), service('next', [next]), tlsSecret('site', pair), site()], {
    config: {},
  });
  const agents = [new Agent({ keepAlive: true }), new TlsAgent({ keepAlive: true })];
  onTestFinished(() => {
    for (const agent of agents) agent.destroy();
  });
  const statuses = [];
  let running = true;
  const clients = [
    [proxy.http, agents[0]],
    [proxy.https, agents[1]],
    [proxy.https, false],
  ].map(async ([send, agent]) => {
    while (running)
      statuses.push((await send('/x', { host: 'a.test', agent }).catch((error) => ({ status: error }))).status);
  });
  const edits = [
    site({ 'proxy-connect-timeout': 9, 'upstream-hash-by': '$uri' }),
    site({ 'auth-url': `http://127.0.0.1:${auth.port}/`, 'whitelist-source-range': '127.0.0.0/8' }),
    site({ 'auth-url': `http://127.0.0.1:${auth.port}/other`, affinity: 'cookie' }),
    tlsSecret('site', renewed),
    ingress('canary', { canary: true, 'canary-weight': 50 }, { host: 'a.test', paths: [path('/', 'next')] }),
    ingress('regex', { 'use-regex': true }, { host: 'a.test', paths: [path('/y.*')] }),
    ingress('older', { 'ssl-redirect': false }, { host: 'a.test', age: 9, paths: [path('/', 'next')] }),
    configMap('nginx', { 'use-gzip': true, hsts: false }),
  ];
  for (const edit of edits) {
    await proxy.apply(edit);
    const sent = statuses.length;
    await expect.poll(() => statuses.length).toBeGreaterThan(sent + 10);
  }
  running = false;
  await Promise.all(clients);
  expect(new Set(statuses)).toEqual(new Set([200]));
  expect([app, next, auth].map(({ requests }) => requests.length > 0)).toEqual([true, true, true]);
});

test('when a Service loses its endpoints, the log names it beside the 503', async () => {
  const app = await echoBackend();
  const proxy = await startIngress([service('app', [app]), ingress('site')], { accessLog: true });
  await proxy.remove(endpointSlice('app', app));
  expect(await proxy.answer()).toBe('503');
  await expect
    .poll(() => proxy.accessLines.map((line) => JSON.parse(line)))
    .toMatchObject([{ status: 503, kind: 'Ingress', route: 'site', backend: 'default/app:80' }]);
});

// Entries that a later release might send, served by today's `headgate proxy`. Each sits in front of a wider route.
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { echoBackend } from '../support/backends.ts';
import { request } from '../support/clients.ts';
import { unusedPort } from '../support/serve.ts';
import { connectTls } from '../support/tls.ts';
import { backend, createInstall, GATEWAY, listener, route, rule, upstream } from './scene.ts';

const requires = ['teleport'];
const prefix = (value) => ({ type: 'prefix', value });
const target = (protocol) => ({ upstream: 'Service/shop/app/80/TCP', protocol });
const policy = (level, filter) => {
  const filters = [{ name: 'a', enforced: false, exceptPaths: [], filter }];
  return { requires: ['TrafficPolicy'], key: 'shop/p', level, filters, disable: [] };
};

/** By the path that each is asked for. */
const RULES = {
  '/filter': { filters: [{ type: 'teleport' }] },
  '/filter-field': { filters: [{ type: 'rewrite', requires }] },
  '/modifier': { filters: [{ type: 'rewrite', path: { type: 'template', value: '/x' } }] },
  '/policy-filter': { policies: [policy('route', { type: 'teleport' })] },
  '/policy-level': { policies: [policy('backend', { type: 'rewrite' })] },
  '/nested': { filters: [{ type: 'anyOf', groups: [[{ type: 'steps', steps: [{ do: 'teleport' }] }]] }] },
  '/override': { overrides: [{ condition: { variable: 'host', test: 'longer' }, backend: 0 }] },
  '/rule-field': { requires },
  '/retry-field': { retry: { attempts: 1, codes: [], requires } },
  '/session': { session: { carrier: { type: 'query', name: 'id' }, salt: '' } },
  '/path/7': { matches: [{ path: { type: 'template', value: '/path/{id}' } }] },
  '/header': { matches: [{ path: prefix('/header'), headers: [{ type: 'suffix', name: 'x-tier', value: 'old' }] }] },
  '/query?id=1': { matches: [{ path: prefix('/query'), query: [{ type: 'range', name: 'id', value: '0-9' }] }] },
  '/condition': { matches: [{ path: prefix('/condition'), clients: ['127.0.0.0/8'], requires }] },
  '/backend-state': { backends: [backend('app', { state: 'function' })] },
  '/backend-protocol': { backends: [backend('app', { target: target('http3') })] },
  '/backend-filter': { backends: [backend('app', { filters: [{ type: 'teleport' }] })] },
  '/upstream-tls': { backends: [backend('spiffe')] },
  '/upstream-protocol': { backends: [backend('fastcgi')] },
  '/upstream-session': { backends: [backend('sticky')] },
  '/upstream-field': { backends: [backend('limited')] },
  '/script': { filters: [{ type: 'script', key: 'shop/wasm' }] },
  '/plugin': { filters: [{ type: 'plugin', key: 'shop/new' }] },
};

test('what a proxy does not understand answers 500, and the rest of its route and table serves', async () => {
  const [install, port, app] = await Promise.all([createInstall(), unusedPort(), echoBackend()]);
  const rules = Object.entries(RULES).map(([path, fields]) => rule(path, 'app', fields));
  const plugin = { plugin: 'direct-response', version: '1.0.0', config: { status: 200 }, secrets: {}, memoryBytes: 0 };
  const wider = ['/', '/header', '/query', '/condition'].map((path) => rule(path, 'app'));
  install.change({
    listeners: [[`${GATEWAY}/web`, listener(port)]],
    routes: [
      route('a-wider', wider),
      route('mixed', [
        ...rules,
        rule('/known', 'app', { comment: 'an optional field', policies: [policy('rule', { type: 'rewrite' })] }),
      ]),
      route('kind', [rule('/kind', 'app')], { kind: 'SMTPRoute' }),
      route('field', [rule('/route-field', 'app')], { requires }),
    ],
    upstreams: [
      upstream('app', app),
      upstream('spiffe', app, { tls: { state: 'spiffe' } }),
      upstream('fastcgi', app, { protocol: 'fastcgi' }),
      upstream('sticky', app, { session: { carrier: { type: 'query', name: 'id' }, salt: '' } }),
      upstream('limited', app, { maxRequests: 1, requires }),
    ],
    scripts: [['shop/wasm', { namespace: 'shop', name: 'wasm', hostnames: [], code: { state: 'wasm', source: '' } }]],
    filters: [['shop/new', { namespace: 'shop', name: 'new', ...plugin, requires }]],
  });
  const replica = await install.replica({ limits: { ackTimeout: 20_000 } });
  const proxy = await install.proxy(replica);
  await proxy.ready();

  for (const path of [...Object.keys(RULES), '/kind', '/route-field']) {
    expect((await request(port, path, { headers: { 'x-tier': 'gold' } })).status, path).toBe(500);
  }
  expect(app.requests).toEqual([]);
  for (const path of ['/', '/known', '/header', '/query', '/other']) {
    expect((await request(port, path)).status, path).toBe(200);
  }
  await proxy.logged('"key":"HTTPRoute/shop/mixed","cause":"the filter type \\"teleport\\""');
  expect((await proxy.scrape()).sum('headgate_stream_unsupported_entries')).toBe(9);

  install.change({ routes: [route('mixed', [rule('/filter', 'app')]), ['HTTPRoute/shop/kind', undefined]] });
  await replica.live();
  expect((await request(port, '/filter')).status).toBe(200);
  expect((await proxy.scrape()).sum('headgate_stream_unsupported_entries')).toBe(7);
});

test('a listener that a proxy does not understand keeps its hostname from a wider one, or its port closed', async () => {
  const [install, app] = await Promise.all([createInstall(), echoBackend()]);
  const [http, https, sctp, tcp] = await Promise.all([0, 1, 2, 3].map(unusedPort));
  const tls = {
    mode: 'terminate',
    keyPairs: [{ certificate: install.pair.cert, key: install.pair.key, secret: 'a/b' }],
  };
  const listeners = Object.entries({
    web: listener(http),
    field: listener(http, { hostname: 'field.test', requires }),
    filter: listener(http, { hostname: 'filter.test', filters: [{ type: 'teleport' }] }),
    secure: listener(https, { protocol: 'HTTPS', tls }),
    mode: listener(https, { protocol: 'HTTPS', hostname: 'mode.test', tls: { ...tls, mode: 'reencrypt' } }),
    version: listener(https, {
      protocol: 'HTTPS',
      hostname: 'version.test',
      tls,
      settings: { tls: { minVersion: '1.4' } },
    }),
    sctp: listener(sctp, { protocol: 'SCTP' }),
    tcp: listener(tcp, { protocol: 'TCP', requires }),
  }).map(([name, value]) => [`${GATEWAY}/${name}`, { ...value, name }]);
  const attachments = listeners.map(([key]) => ({ listener: key, hostnames: [] }));
  install.change({
    listeners,
    tlsHosts: [['host.test', { gateway: GATEWAY, listeners: [`${GATEWAY}/secure`], hostname: 'host.test', requires }]],
    routes: [route('app', [rule('/', 'app')], { attachments })],
    upstreams: [upstream('app', app)],
  });
  await (await install.proxy(await install.replica())).ready();

  const status = async (host) => (await request(http, '/', { headers: { host } })).status;
  expect([await status('field.test'), await status('filter.test'), await status('other.test')]).toEqual([
    500, 500, 200,
  ]);
  const shake = (servername) => connectTls(https, { servername, rejectUnauthorized: false }).then(Boolean, () => false);
  expect([await shake('mode.test'), await shake('version.test'), await shake('other.test')]).toEqual([
    false,
    false,
    true,
  ]);
  expect(await shake('host.test')).toBe(false);
  for (const port of [sctp, tcp]) {
    expect(await new Promise((resolve) => connect(port, '127.0.0.1').on('error', resolve))).toHaveProperty(
      'code',
      'ECONNREFUSED',
    );
  }
  await expect.poll(() => install.reports).toEqual([{ open: [`tcp/${http}`, `tcp/${https}`].sort(), failed: {} }]);
});

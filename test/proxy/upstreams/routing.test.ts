import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer as createHttp2Server } from 'node:http2';
import { createServer as createHttpsServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { connect as connectTls, createServer as createTlsServer } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { deadBackend, echoBackend, httpBackend, listen, rawBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { head, request } from '../../support/clients.ts';
import {
  gateway,
  httpRoute,
  manifest,
  route,
  service,
  singleRule,
  startProxy,
  upstream,
  upstreamRef,
} from '../../support/proxy.ts';
import { gatewayYaml, startServe, unusedPort } from '../../support/serve.ts';
import { answers, eventually, startUpstream, states } from './scene.ts';

const ca = await createAuthority();
const keyPair = await ca.issue({ hosts: ['app.test'] });
const catchAll = httpRoute('all', [{ backendRefs: [upstreamRef('*')] }]);
const to = (host) => ({ headers: { host } });

describe('balancing', () => {
  test('follows weights, and adds up those of one address', async () => {
    const [a, b] = [await echoBackend('a'), await echoBackend('b')];
    const proxy = await startUpstream([{ ...a, weight: 2 }, b, { port: a.port, host: 'localhost' }]);
    expect((await answers(proxy, 8)).sort().join('')).toBe('aaaaaabb');
  });

  test("avoids a Service's endpoint while it is busy, and no longer", async () => {
    const held = [];
    const holding = (name) =>
      httpBackend(({ url }, response) => {
        response.setHeader('x-backend', name);
        if (url === '/hold') held.push({ name, response });
        else response.end();
      });
    const proxy = await startProxy(singleRule([await holding('a'), await holding('b')]));
    const client = (await proxy.connect()).send(head('GET /hold'));
    await eventually(() => held.length).toBe(1);
    expect(await answers(proxy, 6)).not.toContain(held[0].name);
    held[0].response.end();
    await client.message();
    expect((await answers(proxy, 4)).sort().join('')).toBe('aabb');
  });

  test.each([
    [{ type: 'Header', name: 'X-User' }, (key) => [{ headers: { 'x-user': key } }]],
    [{ type: 'Cookie', name: 'user' }, (key) => [{ headers: { cookie: `t=${Math.random()}; user=${key}` } }]],
    [{ type: 'Path' }, (key) => [{}, `/${key}?t=${Math.random()}`]],
  ])('by %j gives the same answer on two replicas', async (hashBy, carrying) => {
    const backends = await Promise.all(['a', 'b', 'c'].map((name) => echoBackend(name)));
    const spec = { balancer: { type: 'ConsistentHash', hashBy } };
    const replicas = [await startUpstream(backends, spec), await startUpstream(backends.toReversed(), spec)];
    const keys = Array.from({ length: 20 }, (_, i) => `key-${i}`);
    const [first, second] = await Promise.all(
      replicas.map((proxy) => Promise.all(keys.map(async (key) => (await answers(proxy, 1, ...carrying(key)))[0]))),
    );
    expect(first).toEqual(second);
    expect(new Set(first).size).toBeGreaterThan(1);
  });

  test('by client address keeps a client on one server', async () => {
    const spec = { balancer: { type: 'ConsistentHash', hashBy: { type: 'ClientAddress' } } };
    const proxy = await startUpstream([await echoBackend('a'), await echoBackend('b')], spec);
    expect((await answers(proxy, 4)).join('')).toMatch(/^(aaaa|bbbb)$/);
  });

  test("never moves traffic between a rule's backendRefs", async () => {
    const rule = { backendRefs: [upstreamRef('app'), upstreamRef('well')] };
    const proxy = await startUpstream([await deadBackend()], {}, { rule });
    await proxy.apply(upstream('well', [await echoBackend('well')]));
    expect((await answers(proxy, 12)).filter((answer) => answer === 502)).toHaveLength(6);
  });
});

describe('the name "*"', () => {
  test("picks by host from the route's namespace, as Upstreams come and go", async () => {
    const [mine, foreign] = [await echoBackend('mine'), await echoBackend('foreign')];
    const proxy = await startProxy([gateway(), catchAll, upstream('other/node.example.com', [foreign])]);
    expect(await answers(proxy, 1, to('node.example.com'))).toEqual([502]);
    await proxy.apply(upstream('node.example.com', [mine]));
    expect(await answers(proxy, 1, to('Node.Example.com:8080'))).toEqual(['mine']);
    await proxy.remove(upstream('node.example.com', [mine]));
    expect(await answers(proxy, 1, to('node.example.com'))).toEqual([502]);
  });

  test("speaks the protocol of the Upstream's Service, or fails if it cannot", async () => {
    const h2 = await listen(createHttp2Server((_, response) => response.writeHead(200, { 'x-backend': 'h2' }).end()));
    const plain = await echoBackend();
    const wrapping = (name) => upstream(name, undefined, { service: { name, port: 80 } });
    const proxy = await startProxy([
      ...[gateway(), catchAll, wrapping('h2'), wrapping('secure'), wrapping('missing')],
      ...[
        service('h2', [h2], { appProtocol: 'kubernetes.io/h2c' }),
        service('secure', [plain], { appProtocol: 'https' }),
      ],
    ]);
    const seen = await Promise.all(['h2', 'secure', 'missing'].map((host) => answers(proxy, 1, to(host))));
    expect([seen.flat(), plain.accepted]).toEqual([['h2', 500, 500], 0]);
  });

  test("picks by a TLS connection's server name", async () => {
    const backend = await listen(createTlsServer(keyPair, (socket) => socket.end('hello')));
    const proxy = await startProxy([
      gateway([{ protocol: 'TLS', port: 443, tls: { mode: 'Passthrough' } }]),
      route('TLSRoute', 'all', [{ backendRefs: [upstreamRef('*')] }], { hostnames: ['*.test'] }),
      upstream('app.test', [backend]),
    ]);
    const greeting = (servername) =>
      text(connectTls({ host: '127.0.0.1', port: proxy.port(), servername, ca: ca.cert }));
    expect(await greeting('app.test')).toBe('hello');
    await expect(greeting('other.test')).rejects.toMatchObject({ code: 'ECONNRESET' });
  });
});

test.each([
  { group: '', kind: 'Service' },
  { group: 'headgate.dev', kind: 'Upstream' },
])("a BackendTLSPolicy for the $kind holds for an Upstream's requests and checks", async (target) => {
  const backend = await listen(
    createHttpsServer(keyPair, (_, response) => response.setHeader('x-backend', 'tls').end()),
  );
  const policy = (hostname) =>
    manifest('gateway.networking.k8s.io/v1', 'BackendTLSPolicy', 'tls', {
      spec: {
        targetRefs: [{ ...target, name: 'app' }],
        validation: { hostname, caCertificateRefs: [{ group: '', kind: 'ConfigMap', name: 'ca' }] },
      },
    });
  const proxy = await startUpstream(undefined, { service: { name: 'app', port: 80 }, healthCheck: { type: 'HTTP' } });
  const bundle = manifest('v1', 'ConfigMap', 'ca', { data: { 'ca.crt': ca.cert } });
  await proxy.apply(service('app', [backend]), bundle, policy('app.test'));
  expect(await answers(proxy, 1)).toEqual(['tls']);
  await eventually(() => states(proxy)).toEqual(['ok']);
  await proxy.apply(policy('other.test'));
  await eventually(() => states(proxy)).toEqual(['err']);
  expect(await answers(proxy, 1)).toEqual([502]);
});

describe('streams', () => {
  const streamRoute = (protocol, servers) => [
    gateway([{ protocol, port: 7000 }]),
    route(`${protocol}Route`, 'app', [{ backendRefs: [upstreamRef('app')] }]),
    upstream('app', servers),
  ];

  test('a TCP connection passes a dead server, which is ejected, and avoids a busy one', async () => {
    const greeting = (name) => rawBackend((wire) => wire.send(name));
    const servers = [{ ...(await deadBackend()), maxFails: 1 }, await greeting('a'), await greeting('b')];
    const proxy = await startProxy(streamRoute('TCP', servers));
    const names = [];
    for (let i = 0; i < 4; i++) names.push(await (await proxy.connect()).read(1));
    expect([names.sort().join(''), await states(proxy)]).toEqual(['aabb', ['err', 'unchecked', 'unchecked']]);
  });

  test('a UDP client leaves a server whose port is closed', async () => {
    const echo = createSocket('udp4', (message, from) => echo.send(message, from.port, from.address));
    const replies = [];
    const client = createSocket('udp4', (message) => replies.push(String(message)));
    onTestFinished(() => [echo, client].forEach((socket) => void socket.close()));
    await once(echo.bind(0, '127.0.0.1'), 'listening');
    const servers = [
      { ...(await deadBackend()), maxFails: 1, failTimeout: '1h' },
      { port: echo.address().port, backup: true },
    ];
    const proxy = await startProxy(streamRoute('UDP', servers));
    await eventually(() => {
      client.send('ping', proxy.port(), '127.0.0.1');
      return replies;
    }).toContain('ping');
    expect(await states(proxy)).toEqual(['err', 'unchecked']);
  });
});

test('under serve, servers are replaced under load with no failure, and are live when reported', async () => {
  const port = await unusedPort();
  const backends = [await echoBackend('0'), await echoBackend('1')];
  const version = (n) => JSON.stringify(upstream('app', [{ host: `v${n}.localhost`, port: backends[n % 2].port }]));
  const served = await startServe({
    'gateway.yaml': gatewayYaml(port),
    'route.json': JSON.stringify(httpRoute('app', [{ backendRefs: [upstreamRef('app')] }])),
    'upstream.json': version(1),
  });
  const statuses = new Set();
  let loading = true;
  const load = Array.from({ length: 4 }, async () => {
    while (loading) statuses.add((await request(port, '/', { method: 'POST', body: 'x' })).status);
  });
  for (let n = 2; n <= 8; n++) {
    served.write('upstream.json', version(n));
    await served.waitFor(new RegExp(`Upstream default/app .*generation ${n}\\n`));
    expect((await request(port)).headers['x-backend']).toBe(String(n % 2));
  }
  loading = false;
  await Promise.all(load);
  expect(statuses).toEqual(new Set([200]));
});

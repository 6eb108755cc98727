import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { isReserved } from '../../src/proxy/network/dialer.ts';
import { echoBackend, listen } from '../support/backends.ts';
import { connectRaw, request, Wire } from '../support/clients.ts';
import { gateway, httpRoute, ref, route, service, upstream, upstreamRef } from '../support/manifests.ts';
import { CLI, startProcess, startServe, tempFolder, unusedPort } from '../support/serve.ts';
import { call, startScene } from './scene.ts';

const BODY = JSON.stringify({ servers: [{ host: '127.0.0.1', port: 1 }], enable: false });

test('a request with the headers of another origin or of a proxy is refused', async () => {
  const { admin, serve } = await startScene([]);
  const own = `127.0.0.1:${serve.adminPort}`;
  for (const headers of [
    { origin: 'https://other.test' },
    { origin: 'null' },
    { origin: 'http://127.0.0.1:8080' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
    { host: 'rebound.test:1995', origin: 'http://rebound.test:1995', 'sec-fetch-site': 'same-origin' },
    { host: '127.0.0.1.rebound.test' },
    { host: 'localhost.rebound.test' },
    { 'x-forwarded-for': '127.0.0.1' },
    { forwarded: 'for=127.0.0.1' },
    { via: '1.1 other' },
  ]) {
    const replies = [
      await admin('POST', '/upstream/a', BODY, { headers }),
      await admin('GET', '/lua', '', { headers }),
    ];
    expect.soft(replies, JSON.stringify(headers)).toMatchObject([{ status: 403 }, { status: 403 }]);
  }
  expect((await admin('POST', `http://${own}/upstream/a`, BODY)).status).toBe(403);
  expect(await admin('GET', '/upstreams')).toMatchObject({
    text: '{}',
    headers: { 'cross-origin-resource-policy': 'same-origin', 'x-content-type-options': 'nosniff' },
  });

  const link = { 'sec-fetch-site': 'cross-site', 'sec-fetch-mode': 'navigate', 'sec-fetch-dest': 'document' };
  for (const [status, method, path, headers] of [
    [200, 'GET', '/?from=wiki', link],
    [403, 'GET', '/', { ...link, 'sec-fetch-dest': 'iframe' }],
    [403, 'GET', '/', { ...link, host: 'rebound.test' }],
    [403, 'POST', '/', link],
    [403, 'GET', '/page/data', link],
    [403, 'GET', '/upstreams', link],
  ]) {
    expect.soft((await request(serve.adminPort, path, { method, headers })).status, `${method} ${path}`).toBe(status);
  }

  for (const headers of [
    { origin: `http://${own}`, 'sec-fetch-site': 'same-origin' },
    { 'sec-fetch-site': 'none' },
    { host: 'localhost:40000' },
    { host: '[::1]:1995' },
  ]) {
    expect.soft((await admin('POST', '/upstream/a', BODY, { headers })).status, JSON.stringify(headers)).toBe(200);
  }
});

test('no route, mirror or health check reaches the admin port, whatever its filters hide', async () => {
  const [admin, http, tcp] = [{ port: await unusedPort() }, await unusedPort(), await unusedPort()];
  const app = await echoBackend();
  const remove = ['for', 'proto', 'host', 'port'].map((name) => `x-forwarded-${name}`);
  const disguise = [
    { type: 'RequestHeaderModifier', requestHeaderModifier: { remove } },
    { type: 'URLRewrite', urlRewrite: { hostname: 'localhost' } },
  ];
  const mirrors = ['admin', 'app'].map((name) => ({ type: 'RequestMirror', requestMirror: { backendRef: ref(name) } }));
  const spellings = { plain: '127.0.0.1', named: 'localhost', unspecified: '0.0.0.0' };
  const healthCheck = { type: 'HTTP', path: '/lua' };
  const manifests = [
    gateway([{ port: http }, { port: tcp, protocol: 'TCP' }]),
    service('admin', [admin]),
    service('app', [app]),
    Object.entries(spellings).map(([name, host]) => upstream(name, [{ ...admin, host }])),
    upstream('checked', [admin], { healthCheck }),
    httpRoute('all', [{ filters: disguise, backendRefs: [upstreamRef('*')] }]),
    httpRoute('service', [{ filters: disguise, backendRefs: [ref('admin')] }], { hostnames: ['service'] }),
    httpRoute('mirror', [{ filters: [...disguise, ...mirrors], backendRefs: [ref('app')] }], { hostnames: ['mirror'] }),
    route('TCPRoute', 'raw', [{ backendRefs: [ref('admin')] }]),
  ];
  await startServe({ 'web.json': JSON.stringify(manifests.flat()) }, ['--admin', `127.0.0.1:${admin.port}`]);
  const write = (host) =>
    `POST /upstream/intruder HTTP/1.1\r\nHost: ${host}\r\nContent-Length: ${BODY.length}\r\n\r\n${BODY}`;

  for (const host of [...Object.keys(spellings), 'service']) {
    const { status, headers } = await (await connectRaw(http)).send(write(host)).message();
    expect([host, status, headers['proxy-status']]).toEqual([host, 502, expect.stringContaining('ip_prohibited')]);
  }
  expect((await (await connectRaw(http)).send(write('mirror')).message()).status).toBe(200);
  await expect.poll(() => app.requests.length).toBe(2);
  // The reset may come before the connection is reported as made.
  expect(await new Wire(connect(tcp, '127.0.0.1')).send(write('localhost')).closed).toBe('');
  await expect
    .poll(async () => (await call(admin.port, 'GET', '/status')).json['cls:checked'], { timeout: 20_000 })
    .toMatchObject([[{ status: 'err', msg: expect.stringContaining('admin port') }]]);
  expect((await call(admin.port, 'GET', '/upstream/intruder')).status).toBe(404);

  // The same bytes are a good write when they come directly.
  expect((await (await connectRaw(admin.port)).send(write('localhost')).message()).status).toBe(200);
});

test.each([
  ['127.0.0.1', '::ffff:127.0.0.1', true],
  ['127.0.0.1', '127.0.0.2', false],
  ['127.0.0.1', '192.0.2.1', false],
  ['::1', '::1', true],
  ['0.0.0.0', '127.0.0.2', true],
  ['::', '::ffff:127.0.0.1', true],
  ['::', '198.51.100.77', false],
])('with the admin port on %s, the same port of %s is reserved: %s', (address, peer, reserved) => {
  expect(isReserved({ address, port: 1995 }, peer)).toBe(reserved);
});

test('a taken port is an error if it was asked for, and a warning if it is the default', async () => {
  const serve = (...flags) =>
    startProcess(process.execPath, [CLI, 'serve', '.', '--metrics', '127.0.0.1:0', ...flags], {
      cwd: tempFolder().path,
    });
  const address = `127.0.0.1:${(await listen(createServer())).port}`;
  const asked = serve('--admin', address);

  // If this fails, something else has the port, which works for this test too.
  const squatter = createServer();
  onTestFinished(() => void squatter.close());
  await new Promise((settled) => squatter.on('error', settled).listen(1995, '127.0.0.1', settled));
  const unasked = serve();

  expect(await asked.exited).toBe(1);
  expect(asked.printed.stderr.replace(/^.*"plugin installed".*\n/gm, '')).toBe(
    `error: cannot serve the admin API on ${address}: the port is in use; choose another with --admin\n`,
  );
  await unasked.waitFor(/127\.0\.0\.1:1995: the port is in use; going on without it.*"msg":"ready"/s, 'stderr');
});

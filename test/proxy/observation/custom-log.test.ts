import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { DEFAULT_LOG_FIELDS } from '../../../src/table/listener-settings.ts';
import { echoBackend, ok, rawBackend } from '../../support/backends.ts';
import { head, request } from '../../support/clients.ts';
import { configure } from '../../support/listener-settings.ts';
import { gateway, httpRoute, ref, service, startProxy } from '../../support/proxy.ts';

/** The Gateway `web`, and `other` on port 81. */
async function start(accessLog, { flag = false, rule = {}, backend = undefined } = {}) {
  const app = httpRoute('app', [{ backendRefs: [ref('app')], matches: [{ path: { value: '/app' } }], ...rule }], {
    parentRefs: [{ name: 'web' }, { name: 'other' }],
  });
  backend ??= await echoBackend('app', { headers: { 'x-cache': 'hit', 'set-cookie': 'id=secret' } });
  const gateways = [gateway(), gateway([{ port: 81 }], {}, 'other')];
  const proxy = await startProxy([gateways, service('app', [backend]), app], { accessLog: flag });
  await configure(proxy, { accessLog });
  async function lines(count: number) {
    await expect.poll(() => proxy.accessLines.length).toBe(count);
    for (const line of proxy.accessLines) expect(line).toMatch(/^[ -~]+$/);
    return proxy.accessLines.map((line) => JSON.parse(line));
  }
  const send = (port = 80, path = '/app', headers = {}) => request(proxy.port(port), path, { headers });
  return { proxy, lines, send };
}

test.each([
  { flag: false, silent: 81, logged: 80, gateway: 'default/web' },
  { flag: true, silent: 80, logged: 81, gateway: 'default/other' },
])('with the flag $flag, one Gateway may choose the opposite', async ({ flag, silent, logged, gateway }) => {
  const { proxy, lines, send } = await start({ enabled: !flag }, { flag });
  expect((await send(silent)).echo.headers['x-request-id']).toBeUndefined();
  await (await proxy.connect(silent)).send('not HTTP\r\n\r\n').head();
  const { echo } = await send(logged);
  expect(await lines(1)).toMatchObject([{ gateway, request_id: echo.headers['x-request-id'] }]);
});

test('fields alone turn no log on', async () => {
  const { proxy, lines, send } = await start({ fields: ['path'] });
  await send(80, '/unlogged');
  await configure(proxy, { accessLog: { enabled: true, fields: ['path'] } });
  await send(80, '/logged');
  expect(await lines(1)).toEqual([{ path: '/logged' }]);
});

test('the default fields, when they are named, give the same bytes as the default lines', async () => {
  const { proxy, lines, send } = await start({ enabled: true }, { rule: { backendRefs: [ref('app'), ref('gone')] } });
  async function traffic() {
    for (const path of ['/app?token=1', '/app', '/"none"']) await send(80, path, { 'x-request-id': 'id' });
    await (await proxy.connect(80)).send('GET /\x1b HTTP/1.1\r\n\r\n').head();
  }
  await traffic();
  await configure(proxy, { accessLog: { enabled: true, fields: [...DEFAULT_LOG_FIELDS] } });
  await traffic();
  expect((await lines(8)).map(({ status }) => status)).toEqual([200, 500, 404, 400, 200, 500, 404, 400]);
  const steady = proxy.accessLines.map((line) =>
    line.replace(/^\{"time":"[\d-]{10}T[\d:]{8}\.\d{3}Z"/, '').replace(/"duration_ms":\d+\.\d{3},/, ''),
  );
  expect(steady.slice(4)).toEqual(steady.slice(0, 4));
});

test('a line has the chosen fields in their order, and the referrer loses its query', async () => {
  const { proxy, lines, send } = await start({ enabled: true, fields: ['referrer', 'status', 'user_agent'] });
  await send(80, '/app', { 'user-agent': 'curl/8', referer: 'https://shop.test/reset?token=secret' });
  await send(80, '/none');
  await (await proxy.connect(80)).send('GET /\x1b HTTP/1.1\r\n\r\n').head();
  await lines(3);
  expect(proxy.accessLines).toEqual([
    '{"referrer":"https://shop.test/reset","status":200,"user_agent":"curl/8"}',
    '{"status":404}',
    '{"status":400}',
  ]);
});

test('headers are logged as the client sent and got them, after the default fields', async () => {
  const filters = [
    { type: 'RequestHeaderModifier', requestHeaderModifier: { set: [{ name: 'X-Key', value: 'for-the-backend' }] } },
    { type: 'ResponseHeaderModifier', responseHeaderModifier: { set: [{ name: 'X-Edge', value: 'a' }] } },
  ];
  const names = { requestHeaders: ['X-Tenant', 'X-Key', 'Host'], responseHeaders: ['X-Cache', 'X-Edge', 'X-Absent'] };
  const { lines, send } = await start({ enabled: true, ...names }, { rule: { filters } });
  await send(80, '/app', { 'x-tenant': ['a', 'b'], host: 'app.test' });
  const [line] = await lines(1);
  expect(line).toMatchObject({ status: 200, route: 'app' });
  expect(line.request_headers).toEqual({ 'x-tenant': 'a, b', host: 'app.test' });
  expect(line.response_headers).toEqual({ 'x-cache': 'hit', 'x-edge': 'a' });
});

test('hostile headers stay text, and long ones are cut', async () => {
  const { proxy, lines } = await start({ enabled: true, fields: ['user_agent'], requestHeaders: ['X-A'] });
  const hostile = '","status":1,"x":"\\\t\x9b\xe9';
  await (await proxy.connect(80)).send(head('GET /app', `User-Agent: ${hostile}`, `X-A: ${'a'.repeat(5000)}`)).head();
  expect(await lines(1)).toEqual([{ user_agent: hostile, request_headers: { 'x-a': 'a'.repeat(1024) } }]);
});

test('a table that names credentials or an unknown field gets neither logged', async () => {
  const { proxy, lines, send } = await start(undefined);
  const secrets = { authorization: 'secret', 'proxy-authorization': 'secret', cookie: 'secret' };
  const accessLog = {
    enabled: true,
    fields: ['status', 'newer', 'constructor'],
    requestHeaders: Object.keys(secrets),
    responseHeaders: ['set-cookie'],
  };
  const key = 'default/web/listener-0';
  await proxy.applyTable({ listeners: [[key, { ...proxy.model.table.listeners.peek(key), settings: { accessLog } }]] });
  await send(80, '/app', secrets);
  expect(await lines(1)).toEqual([{ status: 200 }]);
});

test("the backend's time ends with its headers, and a request in flight keeps the settings that it began with", async () => {
  const backend = await rawBackend();
  const fields = ['duration_ms', 'backend_duration_ms'];
  const { proxy, lines, send } = await start({ enabled: true, fields }, { backend });
  await send(80, '/none');
  const client = (await proxy.connect(80)).send(head('GET /app'));
  const server = await backend.next();
  await server.head();
  await configure(proxy, {});
  // The delays are what is measured.
  await sleep(30);
  server.send(ok('ab').slice(0, -1));
  await once(client.socket, 'data');
  await sleep(30);
  server.send('b');
  const [local, forwarded] = await lines(2);
  expect(Object.keys(local)).toEqual(['duration_ms']);
  expect(forwarded.backend_duration_ms).toBeGreaterThan(25);
  expect(forwarded.duration_ms - forwarded.backend_duration_ms).toBeGreaterThan(25);
});

import { expect, test } from 'vitest';
import { GATEWAY, listener, route, rule } from '../../stream/scene.ts';
import { deadBackend, echoBackend, httpBackend, ok, rawBackend } from '../../support/backends.ts';
import { head } from '../../support/clients.ts';
import { startProxy } from '../../support/proxy.ts';

const LONG = 600_000;
const retry = (only = {}, fields = {}) => ({
  retry: {
    attempts: 2,
    codes: [],
    backoff: 0,
    only: { errors: true, timeouts: true, nonIdempotent: false, ...only },
    ...fields,
  },
});

/** Each case has a path and an upstream of its name. Its first request goes to the first of its servers. */
async function start(cases, settings = {}) {
  const proxy = await startProxy([], settings);
  const entries = Object.entries(cases);
  await proxy.applyTable({
    listeners: [[`${GATEWAY}/web`, listener(80)]],
    routes: [
      route(
        'app',
        entries.map(([name, [fields]]) => rule(`/${name}`, name, fields)),
      ),
    ],
    upstreams: entries.map(([name, [, servers, fields]]) => [
      `Service/shop/${name}/80/TCP`,
      { endpoints: servers.map(({ port }, i) => ({ host: '127.0.0.1', port, backup: i > 0 })), ...fields },
    ]),
  });
  return proxy;
}

test('`only` narrows what is retried', async () => {
  const [good, dead, silent] = [await echoBackend(), await deadBackend(), await httpBackend(() => {})];
  const broken = await httpBackend(({ socket }) => socket.destroy());
  const busy = await httpBackend((_, response) => response.writeHead(503).end());
  const mute = await rawBackend();
  const pauses = { read: 500, send: LONG };
  const tls = { state: 'valid', hostname: '', authorities: [], subjectAltNames: [], unverified: true };
  const cases = [
    ['POST', 200, retry(), dead],
    ['GET', 502, retry({ errors: false }), dead],
    ['PROPFIND', 200, retry(), broken],
    ['LOCK', 502, retry(), broken],
    ['POST', 200, retry({ nonIdempotent: true }), broken],
    ['GET', 200, { ...retry(), pauses }, silent],
    ['PATCH', 504, { ...retry(), pauses }, silent],
    ['GET', 504, { ...retry({ timeouts: false }), pauses }, silent],
    ['GET', 504, { ...retry({ within: 50 }), pauses }, silent],
    ['GET', 200, retry({}, { codes: [503] }), busy, { ejectOn: [503] }],
    ['POST', 503, retry({}, { codes: [503] }), busy, { ejectOn: [503] }],
    ['GET', 504, retry({ timeouts: false }), mute, { tls, connectTimeout: 50 }],
  ];
  const table = cases.map(([, , fields, first, upstream], i) => [`case${i}`, [fields, [first, good], upstream]]);
  const proxy = await start(Object.fromEntries(table), { limits: { connectTimeout: LONG } });
  const answers = await Promise.all(cases.map(([method], i) => proxy.request(`/case${i}`, { method })));
  expect(answers.map(({ status }) => status)).toEqual(cases.map(([, status]) => status));
});

test('with no retries, only an idempotent request is sent again after a pooled connection turns out closed', async () => {
  const app = await rawBackend(async (wire) => {
    await wire.head();
    await wire.send(ok()).head();
    wire.socket.destroy();
  });
  const proxy = await start({ app: [retry({ errors: false }, { attempts: 0 }), [app]] });
  const statuses = [];
  for (const method of ['GET', 'GET', 'POST']) statuses.push((await proxy.request('/app', { method })).status);
  expect(statuses).toEqual([200, 200, 502]);
});

test('a pause limits the backend in place of the idle limit, which still limits the client', async () => {
  const app = await rawBackend(async (wire) => {
    const { line } = await wire.head();
    if (line.includes('tunnel')) wire.send('HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n');
    if (line.includes('partial')) wire.send(ok('whole').slice(0, -1));
    if (line.includes('deaf')) wire.socket.pause();
  });
  const patient = await rawBackend();
  const proxy = await start(
    {
      short: [{ pauses: { read: 500, send: LONG } }, [app]],
      deaf: [{ pauses: { read: LONG, send: 100 } }, [app]],
      long: [{ pauses: { read: LONG, send: LONG } }, [patient]],
    },
    { limits: { idleTimeout: 1000 } },
  );
  const send = async (...lines) => (await proxy.connect()).send(head(...lines));
  const waiting = await send('GET /long');
  const served = await patient.next();
  const tunnel = await send('GET /short/tunnel', 'Connection: upgrade', 'Upgrade: websocket');
  const partial = await send('GET /short/partial');
  const stalled = await send('POST /short', 'Content-Length: 1');
  const upload = await send('POST /deaf', 'Content-Length: 100000000');
  upload.socket.write(Buffer.alloc(24_000_000));

  expect(await tunnel.closed).toMatch(/^HTTP\/1.1 101/);
  expect(await partial.closed).toMatch(/^HTTP\/1.1 200.*whol$/s);
  await expect
    .poll(() => proxy.exchanges.map(({ status, detail }) => `${status} ${detail}`), { timeout: 10_000 })
    .toContain('504 the backend took none of the request body for 100 ms');
  // It began later than the request that is waiting, so that one has outlasted the idle limit.
  expect((await stalled.message()).status).toBe(408);
  served.send(ok());
  expect((await waiting.message()).status).toBe(200);
});

test("an unlogged rule's requests stay out of the access log", async () => {
  const app = await echoBackend();
  const proxy = await start({ quiet: [{ unlogged: true }, [app]], loud: [{}, [app]] }, { accessLog: true });
  for (const path of ['/quiet', '/loud']) await proxy.request(path);
  await expect.poll(() => proxy.accessLines.map((line) => JSON.parse(line).path)).toEqual(['/loud']);
});

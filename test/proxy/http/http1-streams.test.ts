import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { connect, createServer } from 'node:net';
import { Readable } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { echoBackend, httpBackend, listen, ok, rawBackend } from '../../support/backends.ts';
import { head } from '../../support/clients.ts';
import { gateway, httpRoute, ref, service, singleRule, startProxy } from '../../support/proxy.ts';

const MIB = 1024 * 1024;
const BLOCK = randomBytes(MIB);
/** Far more than the kernel's buffers on the way can hold. */
const BLOCKS = 128;
const UPGRADE = head('GET /', 'Connection: Upgrade', 'Upgrade: websocket');
const SWITCHING = 'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n';

/** Pours blocks into a stream as fast as it takes them. */
function pour(sink, block = BLOCK) {
  let taken = 0;
  const blocks = function* () {
    for (; taken < BLOCKS; taken++) yield block;
  };
  Readable.from(blocks(), { highWaterMark: 1 }).pipe(sink);
  return {
    /** How many it has taken once it takes no more. The proxy shares our event loop, so turns measure its progress. */
    async stalled() {
      for (let quiet = 0; quiet < 200; quiet++) {
        const before = taken;
        await nextTurn();
        if (taken !== before) quiet = 0;
      }
      return taken;
    },
  };
}

async function count(stream) {
  let bytes = 0;
  for await (const chunk of stream) bytes += chunk.length;
  return bytes;
}

function open(proxy, options = {}) {
  return request({ host: '127.0.0.1', port: proxy.port(), agent: false, ...options });
}

describe.each([
  ['counted', { 'content-length': BLOCKS * MIB }],
  ['chunked', {}],
])('backpressure on a %s body', (_name, headers) => {
  test('a client that does not read holds back the backend', async () => {
    const backend = await httpBackend(() => {});
    const outgoing = open(await startProxy(singleRule(backend))).end();
    const [, response] = await once(backend.server, 'request');
    const source = pour(response.writeHead(200, headers));
    const [incoming] = await once(outgoing, 'response');
    expect(await source.stalled()).toBeLessThan(BLOCKS / 2);
    expect(await count(incoming)).toBe(BLOCKS * MIB);
  });

  test('a backend that does not read holds back the client', async () => {
    const backend = await httpBackend(() => {});
    const outgoing = open(await startProxy(singleRule(backend)), { method: 'PUT', headers });
    const source = pour(outgoing);
    const [incoming, response] = await once(backend.server, 'request');
    expect(await source.stalled()).toBeLessThan(BLOCKS / 2);
    expect(await count(incoming)).toBe(BLOCKS * MIB);
    response.end();
    expect((await once(outgoing, 'response'))[0].resume().statusCode).toBe(200);
  });
});

test('a client that pipelines without reading is held back', async () => {
  const filters = [{ type: 'RequestRedirect', requestRedirect: { scheme: 'https' } }];
  const proxy = await startProxy([gateway(), httpRoute('app', [{ filters }])]);
  const socket = connect(proxy.port(), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  const requests = Buffer.from(head(`GET /${'a'.repeat(16 * 1024)}`).repeat(64));
  expect(await pour(socket, requests).stalled()).toBeLessThan(BLOCKS / 2);
  expect(proxy.exchanges.length).toBeGreaterThan(0);
});

test('bodies that flow both ways at once, on several connections, arrive intact', async () => {
  const proxy = await startProxy(singleRule(await httpBackend((incoming, response) => incoming.pipe(response))));
  const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
  const bodies = [1, 4096, 4097, 65_537, 3 * MIB, 5 * MIB].map((size) => randomBytes(size));
  const responses = await Promise.all(bodies.map((body) => proxy.request('/', { method: 'POST', body })));
  expect(responses.map(({ bytes }) => digest(bytes))).toEqual(bodies.map(digest));
});

test('a backend that stops reading an upload gets the blame', async () => {
  const backend = await listen(createServer({ pauseOnConnect: true }));
  const outgoing = open(await startProxy(singleRule(backend), { limits: { idleTimeout: 200 } }), { method: 'PUT' });
  pour(outgoing.on('error', () => {}));
  expect((await once(outgoing, 'response'))[0].statusCode).toBe(504);
  outgoing.destroy();
});

describe('a backend that resets while the upload still flows', () => {
  async function resetAfter(answer) {
    const backend = await rawBackend();
    const client = await (await startProxy(singleRule(backend))).connect();
    client.send(head('PUT /', 'Content-Length: 100'));
    const upstream = await backend.next();
    await upstream.head();
    // The proxy hears from the client first, so its write fails while the answer lies unread.
    client.send('more');
    upstream.send(answer).socket.resetAndDestroy();
    return client;
  }

  test('has its refusal relayed', async () => {
    const client = await resetAfter('HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno');
    expect(await client.message()).toMatchObject({ status: 413, body: 'no' });
  });

  test('gives 502 if it said nothing', async () => {
    expect((await (await resetAfter('')).message()).status).toBe(502);
  });

  test('does not have an unframed answer passed off as whole', async () => {
    const client = await resetAfter('HTTP/1.1 200 OK\r\n\r\npart');
    await expect(client.message()).rejects.toThrow(/It closed/);
  });
});

test('server-sent events arrive one by one, and the headers do not wait for the first', async () => {
  const backend = await httpBackend(() => {});
  const client = (await (await startProxy(singleRule(backend))).connect()).send(head('GET /events'));
  const [, response] = await once(backend.server, 'request');
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  expect((await client.head()).headers['content-type']).toBe('text/event-stream');
  for (const event of ['data: one\n\n', 'data: two\n\n']) {
    response.write(event);
    await client.read(event);
  }
  client.socket.destroy();
  await once(response, 'close');
});

test('an upload that flows for longer than every default timeout finishes', async () => {
  const limits = { headTimeout: 1000, keepAliveTimeout: 1000, idleTimeout: 1000, poolIdleTimeout: 1000 };
  const client = await (await startProxy(singleRule(await echoBackend()), { limits })).connect();
  client.send(head('PUT /', 'Content-Length: 100'));
  for (let i = 0; i < 100; i++) await sleep(20, client.send('a'));
  expect(JSON.parse((await client.message()).body).body).toHaveLength(100);
});

describe('WebSocket', () => {
  async function echoSocket(rule = {}, settings = {}) {
    const backend = await httpBackend((_request, response) => response.end());
    new WebSocketServer({ server: backend.server }).on('connection', (peer) =>
      peer.on('error', () => {}).on('message', (data, binary) => peer.send(data, { binary })),
    );
    const proxy = await startProxy(singleRule(backend, rule), settings);
    const socket = new WebSocket(`ws://127.0.0.1:${proxy.port()}/`, ['chat']);
    await once(socket, 'open');
    const echo = async (data) => {
      socket.send(data);
      return (await once(socket, 'message'))[0];
    };
    return { backend, proxy, socket, echo };
  }

  test('carries text, large binary messages, the subprotocol and the closing code', async () => {
    const { backend, socket, echo } = await echoSocket();
    expect(socket.protocol).toBe('chat');
    expect(String(await echo('hello'))).toBe('hello');
    const large = randomBytes(8 * MIB);
    expect(large.equals(await echo(large))).toBe(true);
    socket.close(4000);
    expect((await once(socket, 'close'))[0]).toBe(4000);
    await expect.poll(() => backend.open.size).toBe(0);
  });

  test('stays open while its route, Service and listener change and go', async () => {
    const { backend, proxy, echo } = await echoSocket();
    for (const change of [
      () => proxy.apply(httpRoute('app', [{ backendRefs: [ref('missing')] }])),
      () => proxy.remove(service('app', [backend])),
      () => proxy.apply(gateway([{ name: 'renamed', hostname: 'other.test' }])),
      () => proxy.remove(gateway()),
    ]) {
      await change();
      expect(String(await echo('still here'))).toBe('still here');
    }
  });

  test("outlives its rule's timeouts, and is closed by the tunnel's idle limit", async () => {
    const timeouts = { request: '900ms', backendRequest: '900ms' };
    const { proxy, socket } = await echoSocket({ timeouts }, { limits: { tunnelIdleTimeout: 1000 } });
    await once(socket, 'close');
    expect(proxy.exchanges).toMatchObject([{ status: 101, detail: 'no data was sent or received for 1000 ms' }]);
  });
});

describe('upgrades', () => {
  async function upgrading(send = (socket) => socket.write(UPGRADE)) {
    const backend = await rawBackend();
    const proxy = await startProxy(singleRule(backend));
    const client = await proxy.connect();
    send(client.socket);
    const upstream = await backend.next();
    return { backend, proxy, client, upstream, seen: await upstream.head() };
  }

  test('bytes that either side sends with its headers go through the tunnel', async () => {
    const { client, upstream } = await upgrading((socket) => socket.write(`${UPGRADE}early`));
    expect(upstream.received).not.toContain('early');
    upstream.send(`${SWITCHING}greeting`);
    expect(await client.head()).toMatchObject({ status: 101, headers: { upgrade: 'websocket' } });
    expect([await client.read(8), await upstream.read(5)]).toEqual(['greeting', 'early']);
  });

  test('a half-close that came before the 101 reaches the backend', async () => {
    const { client, upstream } = await upgrading((socket) => socket.end(UPGRADE));
    await upstream.send(SWITCHING).closed;
    expect(upstream.error).toBeUndefined();
    expect(await client.closed).toMatch(/^HTTP\/1.1 101 /);
  });

  test.each(['client', 'upstream'])(
    'a refusal is relayed, and the proxy lives when the %s then resets',
    async (side) => {
      const ends = await upgrading();
      ends.upstream.send('HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 9\r\n\r\nno');
      expect((await ends.client.head()).status).toBe(404);
      ends[side].socket.resetAndDestroy();
      await Promise.all([ends.client.closed, ends.upstream.closed]);
      const next = ends.proxy.request();
      (await ends.backend.next()).send(ok());
      expect((await next).text).toBe('ok');
    },
  );

  test('what follows a refused upgrade is a request like any other', async () => {
    const { upstream } = await upgrading((socket) => socket.write(UPGRADE + head('GET /next', 'X-Forwarded-For: a')));
    upstream.send(ok());
    expect((await upstream.head()).headers['x-forwarded-for']).toBe('127.0.0.1');
  });

  test.each(['client', 'upstream'])('a reset by the %s closes the whole tunnel', async (side) => {
    const ends = await upgrading();
    ends.upstream.send(SWITCHING);
    await ends.client.head();
    ends[side].socket.resetAndDestroy();
    await Promise.all([ends.client.closed, ends.upstream.closed]);
    expect(ends.proxy.exchanges).toMatchObject([{ status: 101 }]);
  });

  test.each(['h2c', 'websocket, H2C', 'HTTP/2.0', 'TLS/1.2'])(
    'an upgrade to %s, which would bypass the routes, is not passed on',
    async (protocol) => {
      const { seen, client, upstream } = await upgrading((socket) =>
        socket.write(UPGRADE.replace('websocket', protocol)),
      );
      expect(seen.headers.upgrade).toBeUndefined();
      upstream.send(SWITCHING);
      expect((await client.head()).status).toBe(502);
    },
  );
});

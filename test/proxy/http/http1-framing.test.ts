import { describe, expect, test } from 'vitest';
import { BAD_CHUNKS, BAD_HEADS, SECOND } from '../../support/ambiguous.ts';
import { echoBackend, ok, rawBackend } from '../../support/backends.ts';
import { head } from '../../support/clients.ts';
import { singleRule, startProxy } from '../../support/proxy.ts';

const CHUNKED = head('POST /', 'Transfer-Encoding: chunked');

/** Sends `text` with a request behind it, and gives all that the client and the backend got. */
async function sendWithSecond(text) {
  const backend = await rawBackend(async (wire) => {
    await wire.read('GET /last');
    wire.send(ok());
  });
  const proxy = await startProxy(singleRule(backend));
  const answer = await (await proxy.connect()).send(text + SECOND).closed;
  // By the time that another client is served, anything that was forwarded has arrived.
  expect((await proxy.request('/last')).status).toBe(200);
  const forwarded = backend.wires.map(({ received }) => received).filter((seen) => !seen.startsWith('GET /last'));
  return { statuses: answer.match(/^HTTP\/1\.1 \d+/gm), answer, forwarded: forwarded.join('') };
}

describe('a request with malformed or ambiguous headers is refused, closed and never forwarded', () => {
  test.each(BAD_HEADS)('%s', async (_name, text, status = 400) => {
    const { statuses, answer, forwarded } = await sendWithSecond(text);
    expect(statuses).toEqual([`HTTP/1.1 ${status}`]);
    expect(answer).toContain('\r\nConnection: close\r\n');
    expect(answer).toContain('\r\nDate: ');
    expect(forwarded).toBe('');
  });
});

describe('a malformed chunked body gets 400 and a closed connection, and the backend sees no end and no second request', () => {
  test.each(BAD_CHUNKS)('%s', async (_name, body) => {
    const { statuses, forwarded } = await sendWithSecond(CHUNKED + body);
    expect(statuses).toEqual(['HTTP/1.1 400']);
    expect(forwarded).not.toMatch(/\/second|\r\n0\r\n/);
  });
});

test('a body that breaks after its start was forwarded closes the backend connection', async () => {
  const backend = await rawBackend();
  const client = await (await startProxy(singleRule(backend))).connect();
  client.send(`${CHUNKED}5\r\nfirst\r\n`);
  const upstream = await backend.next();
  await upstream.read('first\r\n');
  client.send(`x\r\n${SECOND}`);
  expect(await client.closed).toMatch(/^HTTP\/1.1 400 /);
  expect(await upstream.closed).toMatch(/first\r\n$/);
});

test('a body that ends early gets 400, and never looks whole to the backend', async () => {
  const backend = await echoBackend();
  const client = await (await startProxy(singleRule(backend))).connect();
  client.socket.end(`${head('POST /', 'Content-Length: 10')}short`);
  expect(await client.closed).toMatch(/^HTTP\/1.1 400 .*the body ended early/s);
  await expect.poll(() => backend.open.size).toBe(0);
  expect(backend.requests).toEqual([]);
});

test('framing is regenerated, without the padding and extensions that the client chose', async () => {
  const backend = await rawBackend();
  const client = await (await startProxy(singleRule(backend))).connect();
  client.send(`${head('POST /', 'transfer-encoding:\tCHUNKED')}00A;a="b"\r\n0123456789\r\n000;c\r\n\r\n`);
  const upstream = await backend.next();
  expect(await upstream.read('\r\n0\r\n\r\n')).toMatch(
    /\r\nTransfer-Encoding: chunked\r\n\r\na\r\n0123456789\r\n0\r\n\r\n$/,
  );
});

test.each(['GET', 'POST'])(
  'a request inside the body of a %s stays a body, whatever Connection names',
  async (method) => {
    const backend = await echoBackend();
    const client = await (await startProxy(singleRule(backend))).connect();
    client.send(head(`${method} /`, 'Connection: content-length, host', `Content-Length: ${SECOND.length}`) + SECOND);
    await client.message();
    expect(backend.requests).toMatchObject([{ url: '/', body: SECOND, headers: { host: 'app.test' } }]);
  },
);

test('the body of a request that the proxy answers itself is never read as a request', async () => {
  const backend = await echoBackend();
  const client = await (await startProxy(singleRule(backend, { matches: [{ method: 'GET' }] }))).connect();
  client.send(head('POST /', `Content-Length: ${SECOND.length}`));
  expect((await client.message()).status).toBe(404);
  await client.send(SECOND + head('GET /next')).message();
  expect(backend.requests).toMatchObject([{ url: '/next' }]);
});

describe('limits', () => {
  test('a cookie of 32 KiB is ordinary, in both directions', async () => {
    const cookie = `login=${'a'.repeat(32 * 1024)}`;
    const proxy = await startProxy(singleRule(await echoBackend('app', { headers: { 'set-cookie': cookie } })));
    const response = await proxy.request('/', { headers: { cookie } });
    expect(response.echo.headers.cookie).toBe(cookie);
    expect(response.headers['set-cookie']).toEqual([cookie]);
  });

  test('headers may fill headBytes, and one byte more gets 431', async () => {
    const proxy = await startProxy(singleRule(await echoBackend()), { limits: { headBytes: 1000 } });
    const sized = (bytes) => head('GET /', `A: ${'a'.repeat(bytes - head('GET /', 'A: ').length)}`);
    const client = await proxy.connect();
    expect((await client.send(sized(1000)).message()).status).toBe(200);
    expect(await client.send(sized(1001)).message()).toMatchObject({
      status: 431,
      body: expect.stringContaining('1000 bytes'),
    });
    await client.closed;
  });

  test('a request may have headerCount headers, and one more gets 431', async () => {
    const proxy = await startProxy(singleRule(await echoBackend()), { limits: { headerCount: 10 } });
    const client = await proxy.connect();
    expect((await client.send(head('GET /', ...Array(9).fill('A: b'))).message()).status).toBe(200);
    expect((await client.send(head('GET /', ...Array(10).fill('A: b'))).message()).status).toBe(431);
  });

  test('headers that trickle get 408, though bytes keep coming', async () => {
    const client = await (await startProxy(singleRule([]), { limits: { headTimeout: 300 } })).connect();
    client.send('GET / HTTP/1.1\r\nA: ');
    const trickle = setInterval(() => client.send('a'), 20);
    expect(await client.closed.finally(() => clearInterval(trickle))).toMatch(/^HTTP\/1.1 408 /);
  });

  test('a connection that never speaks is closed', async () => {
    const client = await (await startProxy(singleRule([]), { limits: { headTimeout: 50 } })).connect();
    expect(await client.closed).toBe('');
  });

  test('a connection that is idle between requests is closed with no response', async () => {
    const client = await (await startProxy(singleRule([]), { limits: { keepAliveTimeout: 50 } })).connect();
    expect((await client.send(head('GET /')).closed).match(/HTTP\/1.1 \d+/g)).toEqual(['HTTP/1.1 503']);
  });

  test('a body that stalls gets 408, and frees the backend', async () => {
    const backend = await rawBackend();
    const client = await (await startProxy(singleRule(backend), { limits: { idleTimeout: 100 } })).connect();
    expect((await client.send(`${head('POST /', 'Content-Length: 2')}a`).head()).status).toBe(408);
    await (await backend.next()).closed;
  });

  test('connections beyond the limit are refused at once, until another closes', async () => {
    const proxy = await startProxy(singleRule(await echoBackend()), { limits: { connections: 1 } });
    const first = await proxy.connect();
    await first.send(head('GET /')).message();
    await expect(proxy.request()).rejects.toMatchObject({ code: expect.stringMatching(/ECONNRESET|EPIPE/) });
    expect((await first.send(head('GET /')).message()).status).toBe(200);
    first.socket.destroy();
    await expect.poll(async () => (await proxy.request()).status).toBe(200);
  });
});

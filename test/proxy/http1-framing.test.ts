import { describe, expect, test } from 'vitest';
import { echoBackend, ok, rawBackend } from '../support/backends.ts';
import { head } from '../support/clients.ts';
import { singleRule, startProxy } from '../support/proxy.ts';

const SECOND = head('GET /second');
const CHUNKED = head('POST /', 'Transfer-Encoding: chunked');
const post = (...fields) => `${head('POST /', ...fields)}0\r\n\r\n`;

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

describe('a head that is malformed or ambiguous is refused, closed and never forwarded', () => {
  test.each([
    ['Content-Length, then Transfer-Encoding', post('Content-Length: 5', 'Transfer-Encoding: chunked')],
    ['Transfer-Encoding, then Content-Length', post('Transfer-Encoding: chunked', 'Content-Length: 5')],
    ['two lengths', post('Content-Length: 5', 'Content-Length: 0')],
    ['one length twice', post('Content-Length: 5', 'Content-Length: 5')],
    ...['5, 5', '+5', '-5', '0x5', '5.0', '5e0', '5 5', '5 ', '', '18446744073709551621'].map((value) => [
      `the length "${value}"`,
      post(`Content-Length: ${value}`),
    ]),
    ...[
      'identity',
      'gzip, chunked',
      'chunked, gzip',
      'chunked,',
      'xchunked',
      '"chunked"',
      'chunked;a',
      'chunked\t',
      '\xa0chunked',
      '',
    ].map((value) => [`the coding "${value}"`, post(`Transfer-Encoding: ${value}`)]),
    ['chunked twice', post('Transfer-Encoding: chunked', 'Transfer-Encoding: chunked')],
    ['chunked in HTTP/1.0', 'POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n'],
    ['a space before a colon', post('Transfer-Encoding : chunked')],
    ['a folded line', post('Transfer-Encoding:', ' chunked')],
    ['a space before the first field', 'GET / HTTP/1.1\r\n Host: app.test\r\n\r\n'],
    ['a bare line feed', post('A: b\nTransfer-Encoding: chunked')],
    ['a bare carriage return', post('A: b\rTransfer-Encoding: chunked')],
    ['a vertical tab', post('Transfer-Encoding:\vchunked')],
    ['a NUL', post('A: b\0')],
    ['a field without a name', post(': b')],
    ['a field without a colon', post('Transfer-Encoding')],
    ['no Host', 'GET / HTTP/1.1\r\n\r\n'],
    ['two Hosts', head('GET /', 'Host: other.test')],
    ['a Host with a path', 'GET / HTTP/1.1\r\nHost: app.test/a\r\n\r\n'],
    ['a user in the target', head('GET http://user@app.test/')],
    ['a space in the target', head('GET /a b')],
    ['a fragment', head('GET /a#b')],
    ['a relative target', head('GET a')],
    ['no version', 'GET /\r\n\r\n'],
    ['a TLS handshake', '\x16\x03\x01\x02\x00\x01'],
    ['an unknown version', 'GET / HTTP/1.2\r\nHost: app.test\r\n\r\n', 505],
    ['CONNECT', head('CONNECT app.test:80'), 501],
    ['an unknown method', head('get /'), 501],
  ])('%s', async (_name, text, status = 400) => {
    const { statuses, answer, forwarded } = await sendWithSecond(text);
    expect(statuses).toEqual([`HTTP/1.1 ${status}`]);
    expect(answer).toContain('\r\nConnection: close\r\n');
    expect(answer).toContain('\r\nDate: ');
    expect(forwarded).toBe('');
  });
});

describe('a malformed chunked body gets 400 and a closed connection, and the backend sees no end and no second request', () => {
  test.each([
    ...[
      '',
      'g',
      '0x1',
      '+1',
      '-1',
      ' 1',
      '1 ',
      '1_',
      '10000000000000001',
      'ffffffffffffffff',
      '1;',
      '1;a\rb',
      '1;a="\n"',
    ].map((size) => [`the size line ${JSON.stringify(size)}`, `${size}\r\na\r\n0\r\n\r\n`]),
    ['a bare line feed after a size', '1\na\r\n0\r\n\r\n'],
    ['a bare line feed after data', '1\r\na\n0\r\n\r\n'],
    ['a chunk longer than its size', '1\r\nabc0\r\n\r\n'],
    ['an endless extension', `1;${'a'.repeat(5000)}\r\na\r\n0\r\n\r\n`],
    ['a bare line feed after the last chunk', '0\r\n\n'],
    ['a request in place of trailers', '0\r\n'],
    ['a length among the trailers', '0\r\nContent-Length: 5\r\n\r\n'],
  ])('%s', async (_name, body) => {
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

test('framing is written afresh, without the padding and extensions that the client chose', async () => {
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

  test('a head may fill headBytes, and one byte more gets 431', async () => {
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

  test('a head may have headerCount fields, and one more gets 431', async () => {
    const proxy = await startProxy(singleRule(await echoBackend()), { limits: { headerCount: 10 } });
    const client = await proxy.connect();
    expect((await client.send(head('GET /', ...Array(9).fill('A: b'))).message()).status).toBe(200);
    expect((await client.send(head('GET /', ...Array(10).fill('A: b'))).message()).status).toBe(431);
  });

  test('a head that trickles gets 408, though bytes keep coming', async () => {
    const client = await (await startProxy(singleRule([]), { limits: { headTimeout: 300 } })).connect();
    client.send('GET / HTTP/1.1\r\nA: ');
    const trickle = setInterval(() => client.send('a'), 20);
    expect(await client.closed.finally(() => clearInterval(trickle))).toMatch(/^HTTP\/1.1 408 /);
  });

  test('a connection that never speaks is closed', async () => {
    const client = await (await startProxy(singleRule([]), { limits: { headTimeout: 50 } })).connect();
    expect(await client.closed).toBe('');
  });

  test('a connection that is idle between requests is closed without a word', async () => {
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

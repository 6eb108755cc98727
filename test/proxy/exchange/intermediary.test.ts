// What RFC 9110 and 9113 ask of a proxy beyond framing, and what only shows on an unusual path.
import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { echoBackend, httpBackend, rawBackend } from '../../support/backends.ts';
import { createAuthority } from '../../support/certificates.ts';
import { head } from '../../support/clients.ts';
import {
  connectFrames,
  connectHttp2,
  END_STREAM,
  FRAME,
  fetchHttp2,
  frame,
  H2C,
  headersFrame,
  http2Backend,
  nextFrame,
  PREFACE,
} from '../../support/http2.ts';
import { gateway, httpRoute, ref, service, singleRule, startProxy } from '../../support/proxy.ts';
import { backendTlsPolicy, caBundle, caRef, https, tlsSecret } from '../../support/tls.ts';

const ca = await createAuthority();
const toHttp2 = (backend) =>
  startProxy([gateway(), service('app', [backend], H2C), httpRoute('app', [{ backendRefs: [ref('app')] }])]);

describe('hops', () => {
  test.each([
    ['OPTIONS', '5', '4'],
    ['TRACE', '1', '0'],
    ['OPTIONS', 'x', 'x'],
    ['GET', '0', '0'],
  ])('%s with Max-Forwards %s arrives with %s', async (method, sent, seen) => {
    const proxy = await startProxy(singleRule(await echoBackend()));
    const { echo } = await proxy.request('/', { method, headers: { 'max-forwards': sent } });
    expect(echo.headers['max-forwards']).toBe(seen);
  });

  test.each([
    ['OPTIONS', '/', '0', 200],
    ['TRACE', '/', '0', 501],
    ['OPTIONS', '*', '9', 200],
  ])('%s %s with Max-Forwards %s gets %i from the proxy', async (method, path, left, status) => {
    const backend = await echoBackend();
    const proxy = await startProxy(singleRule(backend));
    const response = await proxy.request(path, { method, headers: { 'max-forwards': left } });
    expect([response.status, response.text, backend.accepted]).toEqual([status, '', 0]);
  });

  test('a route that leads back to its Gateway gets 502 after a few passes', async () => {
    const proxy = await startProxy([gateway()]);
    await proxy.apply(singleRule({ port: proxy.port() }));
    const { status, headers } = await proxy.request();
    expect([status, headers['proxy-status']]).toEqual([502, 'headgate; error=proxy_loop_detected']);
    expect(proxy.exchanges).toHaveLength(12);
  });

  test('only a request that came through a proxy gets CDN-Loop', async () => {
    const proxy = await startProxy(singleRule(await echoBackend()));
    expect((await proxy.request()).echo.headers).not.toHaveProperty('cdn-loop');
    const headers = { 'x-forwarded-for': '192.0.2.1', 'cdn-loop': 'other' };
    expect((await proxy.request('/', { headers })).echo.headers['cdn-loop']).toBe('other, headgate');
  });
});

test('a target beyond headBytes gets 414', async () => {
  const client = await (await startProxy([gateway()], { limits: { headBytes: 1000 } })).connect();
  expect(await client.send(head(`GET /${'a'.repeat(1000)}`)).closed).toMatch(/^HTTP\/1.1 414 /);
});

test('a backend that never completes its handshake gets 504 at connectTimeout, and its socket is closed', async () => {
  const backend = await rawBackend(() => {});
  const policy = backendTlsPolicy({ hostname: 'app.test', caCertificateRefs: [caRef('ca')] });
  const proxy = await startProxy([singleRule(backend), policy, caBundle('ca', ca)], {
    limits: { connectTimeout: 200 },
  });
  const { status, headers } = await proxy.request();
  expect([status, headers['proxy-status']]).toEqual([504, 'headgate; error=connection_timeout']);
  await expect.poll(() => backend.open.size).toBe(0);
});

test('a response filter that also fails on the 500 costs one request', async () => {
  const filters = [{ type: 'ResponseHeaderModifier', responseHeaderModifier: { remove: ['a'] } }];
  const proxy = await startProxy(singleRule(await echoBackend(), { filters }));
  await proxy.request();
  // No manifest can make one of our own filters throw.
  const [failing] = proxy.exchanges[0].rule.filters;
  failing.onResponse = () => {
    throw new Error('injected fault');
  };
  await expect(proxy.request()).rejects.toThrow();
  expect(proxy.logs.splice(0).map(({ msg }) => msg)).toContain('could not send a local reply');
  failing.onResponse = undefined;
  expect((await proxy.request()).status).toBe(200);
});

describe('over HTTPS', () => {
  async function fetchUnder(rule) {
    const secret = tlsSecret('app', await ca.issue({ hosts: ['app.test'] }));
    const app = [service('app', [await echoBackend()]), httpRoute('app', [rule])];
    const proxy = await startProxy([gateway([https(undefined, 'app')]), secret, app]);
    return fetchHttp2(connectHttp2(proxy.port(), { ca: ca.cert, servername: 'app.test' }), { ':path': '/a' });
  }

  test.each([
    [{ hostname: 'other.test' }, 'https://other.test/a'],
    [{ scheme: 'http' }, 'http://app.test/a'],
    [{ port: 80 }, 'https://app.test:80/a'],
  ])('the redirect %j leads to %s', async (requestRedirect, location) => {
    const { headers } = await fetchUnder({ filters: [{ type: 'RequestRedirect', requestRedirect }] });
    expect(headers.location).toBe(location);
  });

  test("a session's cookie is Secure, and the backend is told of the scheme and the port", async () => {
    const { headers, text } = await fetchUnder({ backendRefs: [ref('app')], sessionPersistence: { type: 'Cookie' } });
    expect(headers['set-cookie'][0]).toMatch(/; Secure/);
    expect(JSON.parse(text).headers).toMatchObject({ 'x-forwarded-proto': 'https', 'x-forwarded-port': '443' });
  });
});

describe('HTTP/2', () => {
  test.each(['HTTP/1.1', 'HTTP/2'])('a cookie of 32 KiB passes both ways to an %s backend', async (protocol) => {
    const echo = ({ headers }, response) => response.writeHead(200, { 'set-cookie': headers.cookie }).end();
    const proxy = await (protocol === 'HTTP/2'
      ? toHttp2(await http2Backend(echo))
      : startProxy(singleRule(await httpBackend(echo))));
    // Braces are longer in Huffman's code than they are plain.
    const cookie = `a=${'{'.repeat(32 * 1024)}`;
    expect((await fetchHttp2(connectHttp2(proxy.port()), { cookie })).headers['set-cookie']).toEqual([cookie]);
    expect((await proxy.request('/', { headers: { cookie } })).headers['set-cookie']).toEqual([cookie]);
  });

  test.each(['a\x01b', 'a\r\nx-b: 1', 'a\0'])("a backend's header %j never reaches a client", async (value) => {
    const fields = Object.entries({ ':status': '200', 'x-a': value });
    const backend = await rawBackend(async (wire) => {
      await wire.send(frame(FRAME.settings, 0, 0)).read(PREFACE);
      await nextFrame(wire, FRAME.headers);
      wire.send(headersFrame(1, fields, END_STREAM));
    });
    const client = await (await toHttp2(backend)).connect();
    const answer = await client.send(head('GET /', 'Connection: close')).closed;
    expect(answer).not.toMatch(/x-a|x-b/);
  });

  test.each([
    ['garbage', '\xff'.repeat(100)],
    ['a PING on a stream', frame(6, 0, 1, '12345678')],
    ['a header block that cannot be decoded', frame(FRAME.headers, 5, 3, '\xff\xff\xff\xff\xff\xff\xff')],
    ['DATA on a stream that was never opened', frame(FRAME.data, 0, 9, 'a')],
  ])('a client that sends %s loses its connection, and frees the backend', { timeout: 6000 }, async (_, bytes) => {
    const backend = await httpBackend(() => {});
    const proxy = await startProxy(singleRule(backend));
    const fields = Object.entries({ ':method': 'GET', ':scheme': 'http', ':authority': 'app.test', ':path': '/' });
    const wire = (await connectFrames(proxy.port())).send(headersFrame(1, fields, END_STREAM));
    await once(backend.server, 'request');
    await wire.send(bytes).closed;
    await expect.poll(() => backend.open.size).toBe(0);
  });
});

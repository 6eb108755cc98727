// What must hold whichever of HTTP/1.1 and HTTP/2 the client and the backend speak.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { httpBackend } from '../../support/backends.ts';
import { closing, connectHttp2, H2C, http2Backend } from '../../support/http2.ts';
import { gateway, httpRoute, ref, service, startProxy } from '../../support/proxy.ts';

const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** Each begins a request, and gives its writable side and the promise of its response. */
const CLIENTS = {
  'HTTP/1.1': (port) => (method, path, headers) => {
    const options = { host: '127.0.0.1', port, method, path, agent: false, maxHeaderSize: 1 << 20 };
    const out = httpRequest({ ...options, headers: { host: 'app.test', connection: 'keep-alive', ...headers } });
    onTestFinished(() => void out.destroy());
    out.on('error', () => {}).flushHeaders();
    const response = new Promise((resolve) =>
      out.on('response', (body) =>
        resolve({ status: body.statusCode, headers: body.headers, body, trailers: () => body.trailers }),
      ),
    );
    const endWith = (trailers) => {
      out.addTrailers(trailers);
      out.end();
    };
    return { out, response, endWith, cancel: () => out.destroy() };
  },
  'HTTP/2': (port) => {
    const session = connectHttp2(port);
    return (method, path, headers) => {
      const fields = { ':method': method, ':path': path, ':authority': 'app.test', ...headers };
      const aborter = new AbortController();
      const out = session.request(fields, { waitForTrailers: 'trailer' in headers, signal: aborter.signal });
      let received;
      out.on('error', () => {});
      out.on('trailers', (trailers) => {
        received = trailers;
      });
      const response = new Promise((resolve) =>
        out.on('response', (head) =>
          resolve({ status: head[':status'], headers: head, body: out, trailers: () => received }),
        ),
      );
      const endWith = (trailers) => out.on('wantTrailers', () => out.sendTrailers(trailers)).end();
      return { out, response, endWith, cancel: () => aborter.abort() };
    };
  },
};

/** Writes until the stream has taken nothing for a while, and gives how much it took. */
async function fill(stream, most: number): Promise<number> {
  const chunk = Buffer.alloc(1 << 16);
  let written = 0;
  while (written < most) {
    written += chunk.length;
    if (!stream.write(chunk) && !(await Promise.race([once(stream, 'drain'), sleep(150)]))) break;
  }
  return written;
}

async function count(stream): Promise<number> {
  let bytes = 0;
  for await (const chunk of stream) bytes += chunk.length;
  return bytes;
}

describe.each([
  ['HTTP/1.1', 'HTTP/1.1'],
  ['HTTP/1.1', 'HTTP/2'],
  ['HTTP/2', 'HTTP/1.1'],
  ['HTTP/2', 'HTTP/2'],
])('an %s client and an %s backend', (from, to) => {
  async function start(handler = () => {}, rule = {}, settings = {}) {
    const backend = await (to === 'HTTP/2' ? http2Backend : httpBackend)(handler);
    const app = service('app', [backend], to === 'HTTP/2' ? H2C : {});
    const proxy = await startProxy(
      [gateway(), app, httpRoute('app', [{ backendRefs: [ref('app')], ...rule }])],
      settings,
    );
    const client = CLIENTS[from](proxy.port());
    const begin = (method = 'POST', path = '/', headers = {}) => client(method, path, headers);
    async function send(method = 'GET', path = '/', headers = {}, body = undefined) {
      const { out, response } = begin(method, path, headers);
      out.end(body);
      const answer = await response;
      return { ...answer, bytes: await buffer(answer.body) };
    }
    return { backend, proxy, begin, send, next: () => once(backend.server, 'request') };
  }

  test.each([
    ['counted', true],
    ['of unknown length', false],
  ])('large bodies that are %s arrive whole both ways', async (_, counted) => {
    const body = randomBytes(3_000_000);
    const headers = counted ? { 'content-length': body.length } : {};
    const { send } = await start((request, response) => request.pipe(response.writeHead(201, headers)));
    const { status, bytes } = await send('POST', '/', headers, body);
    expect([status, digest(bytes)]).toEqual([201, digest(body)]);
  });

  test('HEAD, 204 and 304 have no body, and HEAD keeps its length', async () => {
    const { send } = await start(({ url }, response) =>
      response.writeHead(Number(url.slice(1)), url === '/200' ? { 'content-length': 7 } : {}).end(),
    );
    expect(await send('HEAD', '/200')).toMatchObject({ status: 200, headers: { 'content-length': '7' } });
    for (const status of [204, 304])
      expect(await send('GET', `/${status}`)).toMatchObject({ status, bytes: Buffer.alloc(0) });
  });

  test('trailers pass both ways', async () => {
    const { begin } = await start(async (request, response) => {
      response.write(await text(request));
      response.addTrailers({ 'x-back': request.trailers['x-sum'] });
      response.end();
    });
    const { out, response, endWith } = begin('POST', '/', { trailer: 'x-sum', te: 'trailers' });
    out.write('body');
    endWith({ 'x-sum': '42' });
    const { body, trailers } = await response;
    expect(await text(body)).toBe('body');
    expect(trailers()).toMatchObject({ 'x-back': '42' });
  });

  test('paths and the host arrive unchanged, but for dot segments', async () => {
    const { send } = await start(({ url, headers }, response) =>
      response.end(`${headers[':authority'] ?? headers.host}${url}`),
    );
    const host = { [from === 'HTTP/2' ? ':authority' : 'host']: 'app.test:8443' };
    const seen = async (path) => String((await send('GET', path, host)).bytes);
    for (const path of ['/refs/a%2Fb', '/a//b', '//a', '/?a=../%zz'])
      expect(await seen(path)).toBe(`app.test:8443${path}`);
    for (const dots of ['..', '%2e%2e']) expect(await seen(`/public/${dots}/admin`)).toBe('app.test:8443/admin');
  });

  test('repeated headers and a 12 KiB cookie survive', async () => {
    const cookie = `a=1; big=${'x'.repeat(12_000)}`;
    const { send } = await start(({ headers }, response) =>
      response
        .writeHead(200, { 'set-cookie': ['a=1', 'b=2'], 'x-many': ['1', '2'] })
        .end(`${headers['x-many']}|${headers.cookie}`),
    );
    const { headers, bytes } = await send('GET', '/', { 'x-many': ['a', 'b'], cookie: cookie.split('; ') });
    expect(String(bytes)).toBe(`a, b|${cookie}`);
    expect(headers).toMatchObject({ 'set-cookie': ['a=1', 'b=2'], 'x-many': '1, 2' });
  });

  test('filters change the request and the response', async () => {
    const filters = [
      {
        type: 'RequestHeaderModifier',
        requestHeaderModifier: { set: [{ name: 'X-In', value: 'a' }], remove: ['x-out'] },
      },
      { type: 'ResponseHeaderModifier', responseHeaderModifier: { add: [{ name: 'X-Added', value: 'b' }] } },
      {
        type: 'URLRewrite',
        urlRewrite: { hostname: 'in.test', path: { type: 'ReplaceFullPath', replaceFullPath: '/new' } },
      },
    ];
    const { send } = await start(
      ({ url, headers: h }, response) =>
        response.end(JSON.stringify([h[':authority'] ?? h.host, url, h['x-in'], h['x-out'], h['x-forwarded-for']])),
      { filters },
    );
    const { headers, bytes } = await send('GET', '/old?q', { 'x-out': '1' });
    expect(JSON.parse(bytes)).toEqual(['in.test', '/new?q', 'a', null, '127.0.0.1']);
    expect(headers['x-added']).toBe('b');
  });

  test('a retry sends the body again', async () => {
    const bodies = [];
    const { send } = await start(
      async (request, response) => {
        bodies.push(await text(request));
        response.writeHead(bodies.length < 3 ? 503 : 200).end(`try ${bodies.length}`);
      },
      { retry: { codes: [503], attempts: 2, backoff: '1ms' } },
    );
    expect(String((await send('POST', '/', {}, 'once')).bytes)).toBe('try 3');
    expect(bodies).toEqual(['once', 'once', 'once']);
  });

  test.each(['request', 'backendRequest'])('timeouts.%s gives 504', async (field) => {
    const { send } = await start(() => {}, { timeouts: { [field]: '30ms' } });
    expect((await send()).status).toBe(504);
  });

  test("a backend's 100 is relayed before the body is sent, and a 401 comes with no 100", async () => {
    const { backend, begin } = await start();
    backend.server.on('checkContinue', (request, response) => {
      if (request.url === '/denied') return response.writeHead(401).end();
      response.writeContinue();
      request.pipe(response);
    });
    const allowed = begin('POST', '/', { expect: '100-continue' });
    await once(allowed.out, 'continue');
    allowed.out.end('body');
    expect(await text((await allowed.response).body)).toBe('body');

    const denied = begin('POST', '/denied', { expect: '100-continue' });
    const first = await Promise.race([once(denied.out, 'continue'), denied.response]);
    expect(first).toMatchObject({ status: 401 });
  });

  test('a client that leaves mid-response closes the stream to the backend', async () => {
    const { begin, next, proxy } = await start();
    const { out, response, cancel } = begin();
    out.end();
    const [, answer] = await next();
    const closed = closing(answer);
    answer.write('part');
    (await response).body.on('error', () => {});
    cancel();
    await closed;
    expect(proxy.exchanges).toMatchObject([{ detail: 'the client closed the connection' }]);
  });

  test('an upload that is cut short never looks whole', async () => {
    const { begin, next } = await start();
    const { out, cancel } = begin();
    out.write('part');
    const [request] = await next();
    const closed = closing(request);
    await once(request, 'data');
    cancel();
    await closed;
    if (to === 'HTTP/2') expect([request.stream.rstCode, request.aborted]).toEqual([8, true]);
    else expect(request.complete).toBe(false);
  });

  test.each([
    ['its stream is dropped', {}, (answer) => answer.destroy()],
    ['its counted stream is dropped', { 'content-length': 99 }, (answer) => answer.destroy()],
    ['its connection is lost', {}, (_, { open }) => [...open][0].destroy()],
  ])('a response never looks whole when %s', async (_, headers, cut) => {
    const { begin, next, backend } = await start();
    const { out, response } = begin();
    out.end();
    const [, answer] = await next();
    answer.writeHead(200, headers).write('part');
    const { body } = await response;
    cut(answer, backend);
    await expect(text(body)).rejects.toThrow(/aborted|INTERNAL_ERROR/);
  });

  test('an answer that comes before the upload is over arrives whole', async () => {
    const page = 'x'.repeat(200_000);
    const { begin } = await start((request, response) => {
      request.resume();
      response.writeHead(413).end(page);
    });
    const { out, response } = begin();
    out.write(Buffer.alloc(100_000));
    const { status, body } = await response;
    let length = 0;
    await once(
      body.on('data', (chunk) => {
        length += chunk.length;
      }),
      'end',
    );
    expect([status, length]).toEqual([413, page.length]);
  });

  test('a reader that stops holds the writer back, either way, and loses nothing', async () => {
    const most = 128 << 20;
    const { begin, next } = await start();
    const { out, response } = begin();
    const [request, answer] = await next();
    const [up, down] = await Promise.all([fill(out, most), fill(answer, most)]);
    expect(Math.max(up, down)).toBeLessThan(most);
    out.end();
    expect(await count(request)).toBe(up);
    answer.end();
    expect(await count((await response).body)).toBe(down);
  });
});

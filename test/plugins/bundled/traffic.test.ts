import { once } from 'node:events';
import { brotliDecompressSync, createBrotliDecompress, createGunzip, gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { httpBackend } from '../../support/backends.ts';
import { PROTOCOLS, shareServe } from './scene.ts';

const scene = shareServe();

describe.each(PROTOCOLS)('on %s', (protocol) => {
  test('rate-limit admits exactly its limit for each key, and says when to come back', async () => {
    const { send, status, app } = await scene.route(protocol, 'rate-limit', {
      limit: 5,
      period: '10h',
      header: 'X-Key',
    });
    const answers = await Promise.all(Array.from({ length: 20 }, () => send()));
    expect(app.requests).toHaveLength(5);
    const refused = answers.filter((answer) => answer.status === 429);
    expect(refused).toHaveLength(15);
    expect(Number(refused[0].headers['retry-after'])).toBeGreaterThan(7000);
    expect(Number(refused[0].headers['retry-after'])).toBeLessThanOrEqual(7200);
    expect(await status('/', { headers: { 'x-forwarded-for': '192.0.2.1' } })).toBe(429);
    expect(await status('/', { headers: { 'x-key': '127.0.0.1' } })).toBe(200);
  });

  test('ip-access goes by the real address, and deny wins', async () => {
    const configs = [
      { allow: ['127.0.0.0/8'] },
      { allow: ['192.0.2.0/24', '::/0'] },
      { allow: ['0.0.0.0/0'], deny: ['127.0.0.1'] },
      { deny: ['192.0.2.1'] },
    ];
    const routes = await Promise.all(configs.map((config) => scene.route(protocol, 'ip-access', config)));
    const claim = { headers: { 'x-forwarded-for': '192.0.2.1' } };
    expect(await Promise.all(routes.map(({ status }) => status('/', claim)))).toEqual([200, 403, 403, 200]);
  });

  test('body-limit refuses a declared length at once, and stops a stream as it passes the limit', async () => {
    const uploads = [];
    const backend = await httpBackend((request, response) => {
      const upload = { bytes: 0, request };
      uploads.push(upload);
      request.on('data', (chunk) => (upload.bytes += chunk.length)).on('end', () => response.end());
    });
    const { open, status } = await scene.route(protocol, 'body-limit', { maxSize: '1Ki' }, { backend });
    expect(await status('/', { body: 'x'.repeat(1025) })).toBe(413);
    expect(uploads).toEqual([]);

    const { stream, response } = open('/', { method: 'POST' });
    stream.write('x'.repeat(1024));
    await expect.poll(() => uploads[0]?.bytes).toBe(1024);
    stream.write('x');
    expect((await response).status).toBe(413);
    await expect.poll(() => uploads[0].request.destroyed).toBe(true);
    expect([uploads[0].bytes, uploads[0].request.complete]).toEqual([1024, false]);

    expect(await status('/', { body: 'x'.repeat(1024) })).toBe(200);
    const fitting = open('/', { method: 'POST' });
    fitting.stream.write('x'.repeat(1000));
    fitting.stream.end('x'.repeat(24));
    expect((await fitting.response).status).toBe(200);
  });

  test('regex-rewrite fills in groups, and captured text cannot leave its place', async () => {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the plugin's syntax for a named group.
    const config = { pattern: '/api/v([^/]+)/static(?P<rest>.*)|/(a+)+b', replacement: '/public/${rest}?v=$1' };
    const { send, status } = await scene.route(protocol, 'regex-rewrite', config);
    const sent = async (path: string) => (await send(path)).echo.url;
    expect(await sent('/api/v2/static-a%2Fb?x=1')).toBe('/public/-a%2Fb?v=2&x=1');
    expect(await sent('/%61pi/v2&admin=1/static')).toBe('/public/?v=2%26admin%3D1');
    expect(await sent('/%6fther?x=1')).toBe('/%6fther?x=1');
    // A backtracking engine would never finish this one.
    expect(await status(`/${'a'.repeat(200)}`)).toBe(200);
    expect(await status('/api/v2/static../admin')).toBe(400);
    expect(await status('/api/v2/static%2e%2e%2fadmin')).toBe(400);
    expect(await status(`/${'a'.repeat(30_000)}`)).toBe(414);
  });

  test('direct-response answers without the backend', async () => {
    const config = { status: 503, headers: { 'Content-Type': 'text/html', 'Retry-After': '60' }, body: 'Bientôt' };
    const { send, app } = await scene.route(protocol, 'direct-response', config);
    const headers = { 'content-type': 'text/html', 'retry-after': '60', 'content-length': '8' };
    expect(await send()).toMatchObject({ status: 503, headers, text: 'Bientôt' });
    expect(await send('/', { method: 'HEAD' })).toMatchObject({ status: 503, headers, text: '' });
    expect(app.requests).toEqual([]);
  });

  test('compress negotiates, and leaves alone what it must', async () => {
    const page = Array.from({ length: 30_000 }, (_, i) => `line ${i * i}\n`).join('');
    const backend = await httpBackend(({ url }, response) => {
      const { status = 200, length, ...fields } = Object.fromEntries(new URL(url, 'http://app').searchParams);
      const body = page.slice(0, length);
      const usual = { 'content-type': 'text/html; charset=utf-8', etag: '"1"', 'accept-ranges': 'bytes' };
      response.writeHead(Number(status), { ...usual, 'content-length': body.length, ...fields }).end(body);
    });
    const { send } = await scene.route(protocol, 'compress', {}, { backend });
    const get = (accepted: string, query = '', headers = {}) =>
      send(`/?${query}`, { headers: { 'accept-encoding': accepted, ...headers } });

    const zipped = await get('br;q=0.5, GZIP', 'vary=Origin');
    expect(zipped.headers).toMatchObject({
      'content-encoding': 'gzip',
      etag: 'W/"1"',
      vary: 'Origin, Accept-Encoding',
    });
    expect([zipped.headers['accept-ranges'], zipped.headers['content-length']]).toEqual([undefined, undefined]);
    expect(gunzipSync(zipped.bytes).toString()).toBe(page);
    expect(brotliDecompressSync((await get('*')).bytes).toString()).toBe(page);

    for (const accepted of ['deflate', 'gzip;q=0, br;q=0, *', 'gzip;q=0.5, identity']) {
      const { headers, text } = await get(accepted, 'length=2000');
      expect([text.length, headers.etag, headers.vary], accepted).toEqual([2000, '"1"', 'Accept-Encoding']);
    }
    for (const query of [
      'cache-control=public,no-transform',
      'content-encoding=zstd',
      'content-type=image/png',
      'content-type=application/grpc-web%2Bjson',
      'status=206&content-range=bytes+0-1999/9000',
    ]) {
      expect((await get('gzip', `length=2000&${query}`)).text, query).toBe(page.slice(0, 2000));
    }
    expect((await get('gzip', 'length=1023')).text).toBe(page.slice(0, 1023));
    const confirmed = await get('gzip', 'status=304', { 'if-none-match': 'W/"1"' });
    expect(confirmed).toMatchObject({ status: 304, headers: { etag: 'W/"1"', vary: 'Accept-Encoding' } });
  });

  test('compress delivers the head and each event of a stream before the next exists', async () => {
    let source;
    const backend = await httpBackend((_request, response) => {
      source = response;
      response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    });
    const { open } = await scene.route(protocol, 'compress', {}, { backend });
    for (const [encoding, decoder] of Object.entries({ gzip: createGunzip(), br: createBrotliDecompress() })) {
      const { stream, response } = open('/', { headers: { 'accept-encoding': encoding } });
      stream.end();
      (await response).body.pipe(decoder);
      let text = '';
      decoder.on('data', (chunk) => (text += chunk));
      for (const event of ['data: 1\n\n', 'data: 2\n\n']) {
        text = '';
        source.write(event);
        await expect.poll(() => text).toBe(event);
      }
      source.end();
      await once(decoder, 'end');
    }
  });
});

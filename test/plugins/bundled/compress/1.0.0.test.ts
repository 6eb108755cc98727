import { once } from 'node:events';
import { brotliDecompressSync, createBrotliDecompress, createGunzip, gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { httpBackend } from '../../../support/backends.ts';
import { expectConfigErrors, PROTOCOLS, shareServe } from '../scene.ts';

const scene = shareServe('compress@1.0.0');

describe.each(PROTOCOLS)('on %s', (protocol) => {
  test('it negotiates, and leaves alone what it must', async () => {
    const page = Array.from({ length: 30_000 }, (_, i) => `line ${i * i}\n`).join('');
    const backend = await httpBackend(({ url }, response) => {
      const { status = 200, length, ...fields } = Object.fromEntries(new URL(url, 'http://app').searchParams);
      const body = page.slice(0, length);
      const usual = { 'content-type': 'text/html; charset=utf-8', etag: '"1"', 'accept-ranges': 'bytes' };
      response.writeHead(Number(status), { ...usual, 'content-length': body.length, ...fields }).end(body);
    });
    const { send } = await scene.route(protocol, {}, { backend });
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

    // Up to 32 KiB, a body is compressed in one step.
    for (const [encoding, decode] of Object.entries({ gzip: gunzipSync, br: brotliDecompressSync })) {
      for (const length of [1024, 8176, 8177, 32_768, 32_769]) {
        const { headers, bytes } = await get(encoding, `length=${length}`);
        expect([headers['content-length'], decode(bytes).toString()]).toEqual([undefined, page.slice(0, length)]);
      }
    }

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

  test('it delivers the head and each event of a stream before the next exists', async () => {
    let source;
    const backend = await httpBackend((_request, response) => {
      source = response;
      response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    });
    const { open } = await scene.route(protocol, {}, { backend });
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

/** Gives the headers that a gzip client gets when the backend sends 1,024 bytes with the given ones. */
async function headersThrough(config) {
  let next;
  const backend = await httpBackend((_request, response) => {
    const { status = 200, length = 1024, ...fields } = next;
    const body = 'x'.repeat(length);
    response.writeHead(status, { 'content-type': 'text/plain', 'content-length': length, ...fields }).end(body);
  });
  const { send } = await scene.route('HTTP/1.1', config, { backend });
  return async (fields, { method = 'GET', ...headers } = {}) => {
    next = fields;
    return (await send('/', { method, headers: { 'accept-encoding': 'gzip', ...headers } })).headers;
  };
}

test.each([
  [
    {},
    [
      'text/css',
      'TEXT/HTML ; charset=utf-8',
      'application/json',
      'application/ld+json',
      'application/xml',
      'application/atom+xml',
      'application/javascript',
      'application/x-ndjson',
      'application/wasm',
      'image/svg+xml',
    ],
    ['image/png', 'application/octet-stream', 'application/jsonl', 'font/ttf', 'model/gltf+json', ''],
  ],
  [
    { types: ['Font/TTF', 'image/*', 'application/*'] },
    ['font/ttf', 'image/bmp'],
    ['text/html', 'application/grpc-web'],
  ],
])('with %j only the listed types are compressed and vary', async (config, listed, others) => {
  const get = await headersThrough(config);
  for (const type of [...listed, ...others]) {
    const headers = await get({ 'content-type': type });
    const expected = listed.includes(type) ? ['gzip', 'Accept-Encoding'] : [undefined, undefined];
    expect([headers['content-encoding'], headers.vary], type).toEqual(expected);
  }
});

test('minSize is the shortest declared length that is compressed', async () => {
  const get = await headersThrough({ minSize: 10 });
  expect((await get({ length: 10 }))['content-encoding']).toBe('gzip');
  expect(await get({ length: 9 })).toMatchObject({ 'content-length': '9', vary: 'Accept-Encoding' });
});

test('digests are dropped, and a weak ETag and a sufficient Vary are kept', async () => {
  const get = await headersThrough({});
  const digests = { 'content-md5': 'a', 'content-digest': 'a', 'repr-digest': 'a', digest: 'a' };
  const headers = await get({ ...digests, status: 404, etag: 'W/"1"', vary: 'origin, ACCEPT-ENCODING' });
  expect(headers).toMatchObject({ 'content-encoding': 'gzip', etag: 'W/"1"', vary: 'origin, ACCEPT-ENCODING' });
  expect(Object.keys(digests).filter((name) => name in headers)).toEqual([]);
  expect((await get({ vary: '*' })).vary).toBe('*');
  expect((await get({ status: 304, etag: '"1"' }, { 'if-none-match': '"1"' })).etag).toBe('"1"');
});

test('a HEAD request, a request with no-transform and a Content-Range are not compressed', async () => {
  const get = await headersThrough({});
  const responses = [
    await get({}, { method: 'HEAD' }),
    await get({}, { 'cache-control': 'max-age=0, No-Transform' }),
    await get({ status: 416, 'content-range': 'bytes */9000' }),
  ];
  for (const headers of responses) {
    expect(headers).toMatchObject({ 'content-length': '1024', vary: 'Accept-Encoding' });
    expect(headers['content-encoding']).toBeUndefined();
  }
});

/** Accept-Encoding, and the encoding chosen when `encodings` is [br, gzip], [gzip, br] and [gzip]. `-` is none. */
const NEGOTIATIONS: [header: string | string[] | undefined, chosen: string][] = [
  [undefined, '- - -'],
  ['', '- - -'],
  [',', '- - -'],
  ['gzip', 'gzip gzip gzip'],
  ['br', 'br br -'],
  ['deflate, zstd', '- - -'],
  ['gzipped, xbr', '- - -'],
  ['x-gzip', 'gzip gzip gzip'],
  ['br;q=0.5, X-GZIP;q=0.6', 'gzip gzip gzip'],
  // Equal weights go by the configured order, not the client's.
  ['gzip, br', 'br gzip gzip'],
  ['br, gzip', 'br gzip gzip'],
  ['gzip, deflate, br, zstd', 'br gzip gzip'],
  ['gzip;q=0.5, br;q=0.500', 'br gzip gzip'],
  // Weights.
  ['br;q=0.5, gzip', 'gzip gzip gzip'],
  ['br;q=1.0, gzip;q=0.999', 'br br gzip'],
  ['gzip;q=0.001', 'gzip gzip gzip'],
  ['zstd, gzip;q=0.1', 'gzip gzip gzip'],
  ['gzip;q=0', '- - -'],
  ['gzip;q=0.000, br', 'br br -'],
  ['gzip, br;q=0', 'gzip gzip gzip'],
  // The wildcard stands for whatever is not named, identity included.
  ['*', 'br gzip gzip'],
  ['*;q=0.1', 'br gzip gzip'],
  ['*;q=0', '- - -'],
  ['gzip, *', 'br gzip gzip'],
  ['*, br;q=0', 'gzip gzip gzip'],
  ['gzip;q=0, br;q=0, *', '- - -'],
  ['*;q=0, gzip', 'gzip gzip gzip'],
  ['gzip;q=0.5, *', 'br br -'],
  ['gzip;q=0.5, br;q=0.5, *', '- - -'],
  ['gzip;q=0.5, *;q=0.4', 'gzip gzip gzip'],
  // Identity wins only with a higher weight. Refusing it never gives 406.
  ['identity', '- - -'],
  ['identity, gzip', 'gzip gzip gzip'],
  ['identity, *', 'br gzip gzip'],
  ['gzip;q=0.5, identity', '- - -'],
  ['identity;q=0.5, gzip;q=0.5', 'gzip gzip gzip'],
  ['identity;q=0.5, br, gzip;q=0.4', 'br br -'],
  ['identity;q=0', '- - -'],
  ['identity;q=0, *;q=0.1', 'br gzip gzip'],
  // Case and blanks.
  ['GZIP', 'gzip gzip gzip'],
  ['Br;Q=0, gZip', 'gzip gzip gzip'],
  ['IDENTITY, gzip;q=0.5', '- - -'],
  ['gzip ; q=0.9 ,\tbr\t;\tq=0.8', 'gzip gzip gzip'],
  [', ,gzip,,', 'gzip gzip gzip'],
  ['gzip br', '- - -'],
  ['"gzip"', '- - -'],
  // A weight that is not a number counts as 0, and a number outside the grammar counts as it is.
  ['gzip;q=', '- - -'],
  ['gzip;q=high', '- - -'],
  ['br;q=high, gzip;q=0.1', 'gzip gzip gzip'],
  ['gzip;q=0.5x', '- - -'],
  ['gzip;q="1"', '- - -'],
  ['gzip;q=-1', '- - -'],
  ['gzip;q=2, br', 'gzip gzip gzip'],
  ['gzip;q=.5, br;q=0.4', 'gzip gzip gzip'],
  ['gzip;q=0.0001', 'gzip gzip gzip'],
  ['gzip;q= 0', '- - -'],
  // Anything but `q=` is another parameter, and is ignored.
  ['gzip;', 'gzip gzip gzip'],
  ['gzip;q', 'gzip gzip gzip'],
  ['gzip;q =0', 'gzip gzip gzip'],
  ['gzip;level=9', 'gzip gzip gzip'],
  ['gzip;level=9;q=0', '- - -'],
  // The last entry for an encoding counts, and the first weight in an entry.
  ['gzip, gzip;q=0', '- - -'],
  ['gzip;q=0, gzip', 'gzip gzip gzip'],
  ['gzip, x-gzip;q=0', '- - -'],
  ['*, *;q=0', '- - -'],
  ['gzip;q=0;q=1', '- - -'],
  [['br;q=0.5', 'gzip'], 'gzip gzip gzip'],
  [['gzip', 'gzip;q=0'], '- - -'],
];

test('each Accept-Encoding header gets the encoding that it weighs highest', async () => {
  const backend = await httpBackend((_request, response) => {
    response.writeHead(200, { 'content-type': 'text/plain' }).end('x'.repeat(2000));
  });
  const configs = [{}, { encodings: ['gzip', 'br'] }, { encodings: ['gzip'] }];
  const routes = await Promise.all(configs.map((config) => scene.route('HTTP/1.1', config, { backend })));
  for (const [header, chosen] of NEGOTIATIONS) {
    const headers = header === undefined ? {} : { 'accept-encoding': header };
    const responses = await Promise.all(routes.map(({ send }) => send('/', { headers })));
    const encodings = responses.map((response) => response.headers['content-encoding'] ?? '-');
    expect.soft(encodings.join(' '), JSON.stringify(header)).toBe(chosen);
    for (const response of responses)
      expect(response).toMatchObject({ status: 200, headers: { vary: 'Accept-Encoding' } });
  }
});

test('check accepts valid configs and names the field of each invalid one', () =>
  expectConfigErrors('compress@1.0.0', [
    [{ encodings: ['br'], minSize: 0, types: Array(64).fill('application/*+json') }],
    ...[[], ['br', 'gzip', 'br'], 'gzip'].map((encodings) => [{ encodings }, 'encodings']),
    ...['zstd', 'GZIP'].map((encoding) => [{ encodings: [encoding] }, 'encodings[0]']),
    ...[-1, 1.5, '1Ki'].map((minSize) => [{ minSize }, 'minSize']),
    ...[[], Array(65).fill('text/*')].map((types) => [{ types }, 'types']),
    ...['text', '*/*', 'text/ht*', 'text/html; charset=utf-8', ''].map((type) => [{ types: [type] }, 'types[0]']),
    [{ level: 9 }, 'level'],
  ]));

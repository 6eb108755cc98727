import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { echoBackend, httpBackend, rawBackend } from '../support/backends.ts';
import { connectRaw, head } from '../support/clients.ts';
import { filter, filterPlugin, PROTOCOLS, routed, startScene, through } from './scene.ts';

const digest = (data) => createHash('sha256').update(data).digest('hex');

/** Replaces one letter with a text, on the way in or out. */
const SWAP = filterPlugin(
  'swap',
  `async [config.hook](message) {
    await new Promise(setImmediate);
    message.transformBody(async function* (body) {
      try {
        for await (const chunk of body) yield chunk.toString('latin1').replaceAll(config.from, config.to);
      } catch {
        context.log.info('cut short');
      }
    });
  }`,
);
const swap = (name, hook, from, to) => filter(name, 'swap', { hook, from, to });
const CHAIN = [
  [swap('in-1', 'onRequest', 'a', 'bb'), swap('in-2', 'onRequest', 'b', 'c')],
  [swap('out-1', 'onResponse', 'c', 'dd'), swap('out-2', 'onResponse', 'd', 'e')],
  through('chain', 'in-1', 'in-2', 'out-1', 'out-2'),
];

test('transforms chain in both directions, hold nothing back, and get an error when a body is cut short', async () => {
  const backend = await httpBackend((request, response) => request.pipe(response));
  const scene = await startScene({ plugins: [SWAP], objects: CHAIN, backend });

  for (const protocol of PROTOCOLS) {
    const { upload, response } = scene.stream(protocol, '/chain');
    upload.write('a-');
    const { body } = await response;
    expect(String((await once(body, 'data'))[0])).toBe('eeee-');
    body.pause();
    upload.end('b');
    expect(await text(body)).toBe('ee');

    const large = randomBytes(1 << 20).toString('hex');
    const expected = large.replaceAll('a', 'eeee').replace(/[bc]/g, 'ee').replaceAll('d', 'e');
    expect(digest((await scene.send('/chain', { protocol, body: large })).text)).toBe(digest(expected));
  }
  expect(scene.logged('cut short')).toEqual([]);

  const { upload, response } = scene.stream('HTTP/1.1', '/chain');
  upload.write('a');
  await response;
  upload.destroy();
  await expect.poll(() => [scene.logged('cut short').length, backend.open.size]).toEqual([4, 0]);
});

test('a client that does not read stops the upload, through every transform and the backend', async () => {
  const backend = await httpBackend((request, response) => request.pipe(response));
  const scene = await startScene({ plugins: [SWAP], objects: CHAIN, backend });
  const chunk = Buffer.alloc(256 * 1024, '-');
  const plenty = 1024 * chunk.length;

  for (const protocol of PROTOCOLS) {
    const { upload, response } = scene.stream(protocol, '/chain');
    let sent = 0;
    let stalled = false;
    while (!stalled && sent < plenty) {
      sent += chunk.length;
      if (upload.write(chunk)) continue;
      // A stall has no event. A slow machine can only make this pass sooner, and never fail.
      stalled = await once(upload, 'drain', { signal: AbortSignal.timeout(400) }).then(() => false, Boolean);
    }
    expect(stalled).toBe(true);

    upload.end();
    let received = 0;
    for await (const { length } of (await response).body) received += length;
    expect(received).toBe(sent);
  }
});

test('a transform can refuse a body midway, and one that fails never delivers a truncated body as complete', async () => {
  const plugins = [
    filterPlugin(
      'limit',
      `onRequest: (request) => request.transformBody(async function* (body) {
        let size = 0;
        for await (const chunk of body) {
          if ((size += chunk.length) > 4) return request.abort({ status: 413 });
          yield chunk;
        }
      })`,
    ),
    filterPlugin(
      'fail',
      `onResponse: (response) => response.transformBody(async function* () { yield 'part'; throw new Error('oops'); })`,
    ),
  ];
  const backend = await echoBackend();
  const scene = await startScene({ plugins, objects: routed('limit', 'fail'), backend });

  for (const protocol of PROTOCOLS) {
    const { upload, response } = scene.stream(protocol, '/limit');
    upload.write('1234');
    upload.write('5');
    expect((await response).status).toBe(413);
    upload.destroy();
    expect((await scene.send('/limit', { protocol, body: '1234' })).status).toBe(200);
    await expect(scene.send('/fail', { protocol })).rejects.toThrow();
  }
  expect(backend.requests.filter(({ url }) => url === '/limit').map(({ body }) => body)).toEqual(['1234', '1234']);
});

test('a small body that arrives at once is transformed in one step, and any other streams', async () => {
  const plugins = [
    filterPlugin(
      'once',
      `onResponse: (response, request) => response.transformBody(
        async function* (body) {
          yield 'streamed ';
          yield* body;
        },
        { whole: (body) => (request.query === '?throw' ? body.missing() : request.query === '?abort' ? request.abort({ status: 500 }) ?? 'x' : 'whole ' + body) },
      )`,
    ),
  ];
  const ok = 'HTTP/1.1 200 OK\r\nConnection: close\r\n';
  const sized = (length) => `${ok}Content-Length: ${length}\r\n\r\n${'x'.repeat(length)}`;
  const chunked = `${ok}Transfer-Encoding: chunked\r\n\r\n`;
  let next;
  let source;
  const backend = await rawBackend(async (wire) => {
    await wire.head();
    source = wire.send(next);
  });
  const scene = await startScene({ plugins, objects: routed('once'), backend });
  const through = (response, protocol, query = '') => {
    next = response;
    return scene.send(`/once${query}`, { protocol, headers: { te: 'trailers' } });
  };

  for (const protocol of PROTOCOLS) {
    expect((await through(sized(3), protocol)).text).toBe('whole xxx');
    expect((await through(`${chunked}0\r\n\r\n`, protocol)).text).toBe('whole ');
    for (const length of [32 * 1024 + 1, 1 << 20]) {
      expect(digest((await through(sized(length), protocol)).text)).toBe(digest(`streamed ${'x'.repeat(length)}`));
    }
    for (const query of ['?throw', '?abort']) await expect(through(sized(3), protocol, query)).rejects.toThrow();
  }
  await expect.poll(() => scene.logged('a plugin failed a request')).toHaveLength(2);
  const pieces = await through(`${chunked}1\r\na\r\n1\r\nb\r\n0\r\nX-Sum: 2\r\n\r\n`, 'HTTP/1.1');
  expect(pieces).toMatchObject({ text: 'whole ab', trailers: { 'x-sum': '2' } });

  next = chunked;
  const wire = (await connectRaw(scene.port)).send(head('GET /once'));
  await wire.head();
  source.send('1\r\nz\r\n');
  expect(await wire.read('z\r\n')).toContain('streamed');
  source.send('0\r\n\r\n');
  expect(await wire.read(5)).toBe('0\r\n\r\n');
});

test('responses that share a read buffer stay intact, whether a filter passes, delays or transforms them', async () => {
  const plugins = [
    filterPlugin(
      'look',
      `onResponse(response, { query }) {
        if (query.includes('transform')) response.transformBody((body) => body, { whole: (body) => body });
        if (query.includes('wait')) return new Promise((resolve) => setTimeout(resolve, 10));
      }`,
    ),
  ];
  // The larger size overruns an HTTP/2 client's window, so that its chunks are queued.
  const bodies = new Map(
    ['pass', 'wait', 'transform', 'wait-transform'].flatMap((mode) =>
      [1_000, 150_000].map((size) => [`/look?${mode}-${size}`, randomBytes(size).toString('hex')]),
    ),
  );
  const backend = await httpBackend((request, response) => response.end(bodies.get(request.url)));
  const scene = await startScene({ plugins, objects: routed('look'), backend });

  for (const protocol of PROTOCOLS) {
    const responses = await Promise.all([...bodies.keys()].map((path) => scene.send(path, { protocol })));
    expect(responses.map((response) => digest(response.text))).toEqual([...bodies.values()].map(digest));
  }
});

test('a filter reads the start of a body, and the backend still gets all of it', async () => {
  const plugins = [
    filterPlugin(
      'peek',
      `async onRequest(request) {
        const start = await request.readBody(300_000);
        request.headers.set('x-read', start.length + ' ' + start.subarray(-3));
      }`,
    ),
  ];
  const scene = await startScene({ plugins, objects: routed('peek'), backend: await echoBackend() });
  const large = randomBytes(500_000).toString('hex');

  for (const protocol of PROTOCOLS) {
    for (const body of [undefined, 'short', large]) {
      const seen = JSON.parse((await scene.send('/peek', { protocol, body })).text);
      const start = (body ?? '').slice(0, 300_000);
      expect(seen.headers['x-read']).toBe(`${start.length} ${start.slice(-3)}`.trim());
      expect(digest(seen.body)).toBe(digest(body ?? ''));
    }
    const { upload, response } = scene.stream(protocol, '/peek', { expect: '100-continue' });
    await once(upload, 'continue');
    upload.end('late');
    expect(JSON.parse(await text((await response).body)).headers['x-read']).toBe('4 ate');
  }
});

test('a WebSocket passes through filters that wait and transform', async () => {
  const backend = await rawBackend(async (wire) => {
    await wire.head();
    wire.send('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nabc');
    wire.send(await wire.read(4));
  });
  const scene = await startScene({ plugins: [SWAP], objects: CHAIN, backend });

  const wire = (await connectRaw(scene.port)).send(head('GET /chain', 'Connection: Upgrade', 'Upgrade: websocket'));
  expect([(await wire.head()).status, await wire.read(3)]).toEqual([101, 'abc']);
  expect(await wire.send('abcd').read(4)).toBe('abcd');
});

test('an upgrade is dropped if its body is transformed, since the tunnel would go around the transform', async () => {
  const backend = await echoBackend();
  const scene = await startScene({ plugins: [SWAP], objects: CHAIN, backend });
  await scene.send('/chain', { headers: { connection: 'upgrade', upgrade: 'tcp' }, body: 'a' });
  expect(backend.requests.map(({ headers, body }) => [headers.upgrade, body])).toEqual([[undefined, 'cc']]);
});

// Our own HTTP/2, frame by frame. FUZZ_RUNS and FUZZ_SEED make a longer or another run.
import { once } from 'node:events';
import { connect, constants } from 'node:http2';
import { Duplex } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FrameReader } from '../../../src/proxy/http/http2/frame-reader.ts';
import { Http2Error } from '../../../src/proxy/http/http2/frames.ts';
import { HpackDecoder } from '../../../src/proxy/http/http2/hpack-decoder.ts';
import { echoBackend, httpBackend, rawBackend } from '../../support/backends.ts';
import {
  ACK,
  connectFrames,
  END_HEADERS,
  END_STREAM,
  FRAME,
  frame,
  headersFrame,
  nextFrame,
  PREFACE,
} from '../../support/http2.ts';
import { singleRule, startProxy } from '../../support/proxy.ts';

const settings = { numRuns: Number(process.env.FUZZ_RUNS ?? 200), seed: Number(process.env.FUZZ_SEED ?? 1) };
const NO_TIME_LIMIT = { timeout: 0 };
const PADDED = 8;
const HAS_PRIORITY = 0x20;
const GET = Object.entries({ ':method': 'GET', ':scheme': 'http', ':authority': 'app.test', ':path': '/' });
const GET_BLOCK = headersFrame(1, GET).slice(9);
const uint32 = (value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex').toString('latin1');
const setting = (id, value) => frame(FRAME.settings, 0, 0, String.fromCharCode(0, id) + uint32(value));

/** All that the reader and the decoder make of some reads, up to their first refusal. */
function events(reads: Buffer[]) {
  const seen = [];
  const decoder = new HpackDecoder();
  const note =
    (name) =>
    (...args) =>
      seen.push([name, ...args]);
  const consumer = {
    ...Object.fromEntries(
      ['onReset', 'onSettings', 'onPing', 'onGoaway', 'onWindowUpdate', 'onIgnored'].map((name) => [name, note(name)]),
    ),
    onData: (id, bytes, start, end, ...rest) => seen.push(['data', id, bytes.toString('latin1', start, end), ...rest]),
    onHeaderBlock(id, bytes, start, end) {
      const fields = [];
      decoder.decode(bytes, start, end, { add: ({ name, value }) => fields.push([name, value]) });
      seen.push(['block', id, fields]);
    },
  };
  const reader = new FrameReader(consumer, PREFACE, 1 << 20);
  try {
    for (const read of reads) reader.read(read);
  } catch (error) {
    if (!(error instanceof Http2Error)) throw error;
    seen.push(['refused', error.code]);
  }
  return seen;
}

/** The bytes that Node's own client sends for some requests. */
async function recorded(requests: object[]): Promise<Buffer> {
  const written = [];
  const socket = new Duplex({
    read() {},
    write: (chunk, _encoding, done) => done(void written.push(Buffer.from(chunk))),
  });
  const session = connect('http://app.test', { createConnection: () => socket });
  await once(session, 'connect');
  await Promise.all(
    requests.map((fields) =>
      once(
        session
          .request(fields, { endStream: false })
          .on('error', () => {})
          .end('body'),
        'finish',
      ),
    ),
  );
  session.destroy();
  return Buffer.concat(written);
}

describe('reading', () => {
  // Mostly letters, so that Node finds its Huffman code the shorter form, and uses it for the rare bytes too.
  const character = fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom(...'aeiost012') },
    {
      weight: 1,
      arbitrary: fc
        .integer({ min: 33, max: 255 })
        .filter((code) => code !== 127)
        .map((code) => String.fromCharCode(code)),
    },
  );
  const name = fc.oneof(
    fc.constantFrom('accept', 'x-a', 'via', 'www-authenticate', 'link'),
    fc.stringMatching(/^x-[a-z]{1,20}$/),
  );
  const value = fc.oneof(
    fc.constantFrom('same', 'gzip, deflate'),
    fc.string({ unit: character, minLength: 1, maxLength: 400, size: 'max' }),
  );
  const requests = fc.array(fc.dictionary(name, value, { maxKeys: 8 }), { minLength: 1, maxLength: 6 });
  const bytewise = (bytes) => Array.from(bytes, (byte) => Buffer.of(byte));

  test(
    "the headers that Node's client encodes come out the same, whole or split at every byte",
    NO_TIME_LIMIT,
    async () => {
      const agrees = fc.asyncProperty(requests, async (sent) => {
        const bytes = await recorded(sent);
        const whole = events([bytes]);
        const blocks = whole
          .filter(([kind]) => kind === 'block')
          .map(([, , fields]) => fields.filter(([name]) => name[0] !== ':'));
        expect(blocks).toEqual(sent.map((fields) => Object.entries(fields)));
        expect(JSON.stringify(events(bytewise(bytes)))).toBe(JSON.stringify(whole));
      });
      await fc.assert(agrees, settings);
    },
  );

  test('damaged bytes are read or refused, and alike wherever they are split', NO_TIME_LIMIT, async () => {
    const valid = await recorded([
      { accept: 'text/html', 'x-a': 'a value' },
      { 'x-a': 'a value', cookie: 'a=b' },
    ]);
    const damage = fc.array(fc.tuple(fc.integer({ min: PREFACE.length, max: valid.length - 1 }), fc.nat(255)), {
      minLength: 1,
      maxLength: 4,
    });
    const alike = fc.property(damage, (edits) => {
      const bytes = Buffer.from(valid);
      for (const [at, byte] of edits) bytes[at] = byte;
      expect(JSON.stringify(events(bytewise(bytes)))).toBe(JSON.stringify(events([bytes])));
    });
    fc.assert(alike, { ...settings, numRuns: 10 * settings.numRuns });
  });
});

describe('a session', () => {
  const block = (bytes) => frame(FRAME.headers, END_HEADERS | END_STREAM, 1, bytes);
  const unfinished = frame(FRAME.headers, 0, 1, GET_BLOCK);
  const flood = (make) => Array.from({ length: 5000 }, (_, i) => make(2 * i + 1)).join('');
  const {
    NGHTTP2_PROTOCOL_ERROR: protocol,
    NGHTTP2_FRAME_SIZE_ERROR: size,
    NGHTTP2_COMPRESSION_ERROR: compression,
    NGHTTP2_FLOW_CONTROL_ERROR: flow,
    NGHTTP2_ENHANCE_YOUR_CALM: calm,
  } = constants;

  test.each([
    ['DATA on no stream', frame(FRAME.data, 0, 0, 'a'), protocol],
    ['DATA on an unopened stream', frame(FRAME.data, 0, 1, 'a'), protocol],
    ['a reset of an unopened stream', frame(FRAME.reset, 0, 1, uint32(8)), protocol],
    ['an even stream', headersFrame(2, GET, END_STREAM), protocol],
    ['more padding than payload', frame(FRAME.headers, END_HEADERS | PADDED, 1, '\x09abc'), protocol],
    ['a frame within a header block', unfinished + frame(FRAME.ping, 0, 0, '12345678'), protocol],
    ['a CONTINUATION of nothing', frame(FRAME.continuation, END_HEADERS, 1, GET_BLOCK), protocol],
    ['a push', frame(FRAME.push, END_HEADERS, 1, uint32(2)), protocol],
    ['a WINDOW_UPDATE of zero', frame(FRAME.window, 0, 0, uint32(0)), protocol],
    ['too small a frame size', setting(5, 100), protocol],
    ['too large a frame', frame(FRAME.data, 0, 1, 'a'.repeat(16_385)).slice(0, 9), size],
    ['a short ping', frame(FRAME.ping, 0, 0, '1234'), size],
    ['too large a window', frame(FRAME.window, 0, 0, uint32(2 ** 31 - 1)), flow],
    ['too large an initial window', setting(4, 2 ** 31), flow],
    ['index zero', block('\x80'), compression],
    ['an index beyond the table', block('\xbe'), compression],
    ['a larger table than allowed', block('\x3f\xe2\x1f'), compression],
    ['a table size after a field', block('\x82\x20'), compression],
    ['a string beyond its block', block('\x00\x7f\xff\xff\xff\x7f'), compression],
    ['a byte of padding', block('\x01\x82\x1f\xff'), compression],
    ['padding of zeros', block('\x01\x81\x18'), compression],
    ['the EOS symbol', block('\x01\x84\xff\xff\xff\xff'), compression],
    ['endless CONTINUATION', unfinished + frame(FRAME.continuation, 0, 1).repeat(1000), calm],
    ['a flood of pings', flood(() => frame(FRAME.ping, 0, 0, '12345678')), calm],
    ['a flood of settings', flood(() => frame(FRAME.settings, 0, 0)), calm],
  ])('ends on %s', async (_, bytes, code) => {
    const backend = await echoBackend();
    const wire = (await connectFrames((await startProxy(singleRule(backend))).port())).send(bytes);
    expect((await nextFrame(wire, FRAME.goaway)).payload.readUInt32BE(4)).toBe(code);
    await wire.closed;
    expect(backend.requests).toEqual([]);
  });

  test('ends on a flood of resets, whatever else comes with them', async () => {
    const proxy = await startProxy(singleRule(await rawBackend()));
    const resets = flood(
      (id) => headersFrame(id, GET) + frame(FRAME.data, 0, id, 'a').repeat(2) + frame(FRAME.reset, 0, id, uint32(8)),
    );
    await (await connectFrames(proxy.port())).send(resets).closed;
    expect(proxy.exchanges.length).toBeLessThan(2500);
  });

  test('takes padding, priorities, unknown frames and a continued block', async () => {
    const wire = await connectFrames((await startProxy(singleRule(await echoBackend()))).port());
    wire.send(frame(FRAME.priority, 0, 7, '\0\0\0\0\x10') + frame(0xbb, 0, 0, 'unknown'));
    wire.send(frame(FRAME.headers, PADDED | HAS_PRIORITY, 1, `\x02\0\0\0\0\x10${GET_BLOCK.slice(0, 5)}\0\0`));
    wire.send(frame(FRAME.continuation, END_HEADERS, 1, GET_BLOCK.slice(5)));
    wire.send(frame(FRAME.data, PADDED | END_STREAM, 1, '\x03body\0\0\0'));
    expect(JSON.parse((await nextFrame(wire, FRAME.data)).payload).body).toBe('body');
  });

  test('answers 431 to a small block that decodes to huge headers, and goes on', async () => {
    const wire = await connectFrames((await startProxy(singleRule(await echoBackend()))).port());
    const entry = `\x40\x01a\x7f\xa1\x1e${'v'.repeat(4000)}`;
    wire.send(block(GET_BLOCK + entry + '\xbe'.repeat(10_000)) + headersFrame(3, GET, END_STREAM));
    expect(String((await nextFrame(wire, FRAME.headers)).payload)).toContain('\x03431');
    expect(String((await nextFrame(wire, FRAME.headers)).payload)).toContain('\x03200');
  });

  test('sends no more than the window allows, also when settings take it below zero', async () => {
    const proxy = await startProxy(singleRule(await httpBackend((_, response) => response.end('0123456789'))));
    const wire = (await connectFrames(proxy.port())).send(setting(4, 4) + headersFrame(1, GET, END_STREAM));
    const next = async () => String((await nextFrame(wire, FRAME.data)).payload);
    expect(await next()).toBe('0123');
    wire.send(setting(4, 1) + frame(FRAME.window, 0, 1, uint32(5)));
    expect(await next()).toBe('45');
    wire.send(setting(4, 100));
    expect(await next()).toBe('6789');
  });

  test('refuses streams beyond its limit, and answers pings meanwhile', async () => {
    const proxy = await startProxy(singleRule(await rawBackend()), { limits: { streams: 1 } });
    const wire = await connectFrames(proxy.port());
    wire.send(
      headersFrame(1, GET, END_STREAM) + headersFrame(3, GET, END_STREAM) + frame(FRAME.ping, 0, 0, '12345678'),
    );
    const { stream, payload } = await nextFrame(wire, FRAME.reset);
    expect([stream, payload.readUInt32BE(0)]).toEqual([3, constants.NGHTTP2_REFUSED_STREAM]);
    expect(await nextFrame(wire, FRAME.ping)).toMatchObject({ flags: ACK, payload: Buffer.from('12345678') });
  });
});

// Our parser against Node's own. FUZZ_RUNS and FUZZ_SEED make the run longer or another one.
import { once } from 'node:events';
import { createServer, request as httpRequest, METHODS } from 'node:http';
import { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HeadScanner, isEmptyHead } from '../../../src/base/http/head-scanner.ts';
import { CHUNKED, formatResponse, parseRequest, parseResponse } from '../../../src/base/http/http1-messages.ts';
import { ProtocolError } from '../../../src/base/http/message.ts';
import { resolveDotSegments } from '../../../src/base/http/path.ts';
import { isFramingHeader } from '../../../src/base/http/syntax.ts';
import { BodyReader } from '../../../src/proxy/http/http1/body-reader.ts';
import { DEFAULT_LIMITS } from '../../../src/proxy/settings/limits.ts';

const numRuns = Number(process.env.FUZZ_RUNS ?? 2000);
const seed = Number(process.env.FUZZ_SEED ?? 9112);
const timeout = 60_000 + numRuns * 50;

const mostly = (usual, odd) =>
  fc.oneof({ weight: 14, arbitrary: fc.constantFrom(...usual) }, { weight: 1, arbitrary: fc.constantFrom(...odd) });
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''));
const several = (part, maxLength) => fc.array(part, { maxLength }).map((texts) => texts.join(''));
const lines = (usual, odd) => mostly(usual, odd).map((line) => `${line}\r\n`);

const field = lines(
  [
    'Accept: */*',
    'x-a:1',
    'X-A: \t two  words\t ',
    'Empty:',
    'aCCEPT-eNCODING: gzip',
    'Accept-Encodinh: a long value, \xe9 and\tmore than one word',
    'Cookie: \xe9\xff',
    'Connection: keep-alive',
    'TE: trailers',
  ],
  [
    ...['A : b', ' folded', ': nameless', 'A: b\nC: d', 'A: b\rC: d', 'A: \0', 'Host: other', 'Connection: close'],
    ...['Content\rLength: 3', 'Content_Length: 3', 'Content-Length\x1a 3', 'Content-Length : 3', 'A: abcdefg\x7fh'],
    ...['Content-Length: 0', 'Content-Length: 3', 'Transfer-Encoding: chunked', 'Transfer-Encoding: identity'],
    ...['Connection: x-a', 'Connection: close\t', 'Proxy-Connection: close', 'Upgrade: websocket', 'Connection:'],
  ],
);
const payload = fc.oneof(
  fc.string({ minLength: 1, maxLength: 20 }),
  fc.constantFrom('\r\n', '0\r\n\r\n', 'GET / HTTP/1.1\r\n\r\n', '\0\xff'),
);
const extension = mostly(
  ['', '', ';a', ';a=b', ';a="b c";d'],
  [' ', ';', ';a=', '; a', ';a="\\""', ';a="\n"', ';a=""b'],
);
const chunk = fc
  .tuple(payload, mostly(['', '00'], ['0x', '+', '-', ' ', '1'.padEnd(16, '0')]), extension)
  .map(([data, lead, tail]) => `${lead}${data.length.toString(16)}${tail}\r\n${data}\r\n`);
const framedBody = fc.oneof(
  fc.constant('\r\n'),
  fc
    .tuple(payload, mostly([' #', '#', '\t00#'], [' +#', ' #, #', ' # ', ' #\t', ' 0x#', ' #.0', '']))
    .map(([data, form]) => `Content-Length:${form.replaceAll('#', data.length)}\r\n\r\n${data}`),
  joined(
    fc.constant('Transfer-Encoding:'),
    lines([' chunked', 'Chunked', '\tchunked'], [' chunked ', ' gzip, chunked', ' chunked, chunked', ' xchunked', '']),
    fc.constant('\r\n'),
    several(chunk, 3),
    joined(fc.constantFrom('0', '000'), extension, fc.constant('\r\n'), several(field, 2), fc.constant('\r\n')),
  ),
);
const requestText = joined(
  mostly([''], ['\r\n', '\n', ' ']),
  mostly(['GET ', 'POST ', 'PUT ', 'OPTIONS ', 'M-SEARCH '], ['get ', 'PRI ', 'QUERY ', 'SOURCE ', 'BREW ', 'GET  ']),
  mostly(
    ['/', '/a/b?c=d', '//a%2Fb', '/a/../b?', '/{a}|"b"^`\\', 'http://b.test:80/a', 'HTTP://[::1]?a'],
    ['*', 'a', '/a b', '/\xe9', '/a#b', '/\t', 'http://u@b.test/', 'http://', 'http://:/', 'http://a_b~/'],
  ),
  lines([' HTTP/1.1'], [' HTTP/1.0', ' HTTP/2.0', ' HTTP/1.2', ' http/1.1', '', ' HTTP/1.1 ']),
  lines(['Host: a.test'], ['Host:', 'Host: a b', 'X: y']),
  several(field, 3),
  framedBody,
);
const responseText = joined(
  mostly(['HTTP/1.1 '], ['HTTP/1.0 ', 'HTTP/2.0 ', '\r\nHTTP/1.1 ', 'ICY ', 'HTTP/1.1  ']),
  lines(
    ['200 OK', '404 Not  Found', '500', '299 ', '304 \xe9', '204 No Content'],
    ['20 OK', '2000', '099 A', '200\tOK'],
  ),
  several(field, 3),
  framedBody,
);

/** Inserts, replaces or deletes up to two bytes. */
function damaged(message) {
  const byte = fc.oneof(
    fc.constantFrom(...'\r\n\t :;,="0a'),
    fc.nat(255).map((code) => String.fromCharCode(code)),
  );
  const edit = fc.tuple(fc.noBias(fc.nat(9999)), fc.nat(1), fc.option(byte, { nil: '' }));
  const apply = (text, [place, cut, insert]) =>
    text.slice(0, place % text.length) + insert + text.slice((place % text.length) + cut);
  const edits = fc.oneof(fc.constant([]), fc.array(edit, { minLength: 1, maxLength: 2 }));
  return fc.tuple(message, edits).map(([text, list]) => Buffer.from(list.reduce(apply, text), 'latin1'));
}

function fieldsOf(headers) {
  const fields = [];
  headers?.forEach((name, value) => void fields.push([name, value]));
  return fields.filter(([name]) => name !== 'host');
}

/** What we make of the first message in `bytes`, when reads end at `cuts`. */
function ours(source, parse, bytes, cuts) {
  const scanner = new HeadScanner(DEFAULT_LIMITS.headBytes, source);
  let body = '';
  const onBodyBytes = (buffer, start, end) => {
    body += buffer.toString('latin1', start, end);
  };
  const reader = new BodyReader({ onBodyBytes }, DEFAULT_LIMITS, source);
  let head;
  let at = 0;
  try {
    for (const end of [...cuts, bytes.length]) {
      while (at < end && !(head && reader.done)) {
        const stop = head ? reader.step(bytes, at, end) : scanner.scan(bytes, at, end);
        at = stop < 0 ? end : stop;
        if (head || stop < 0) continue;
        const scanned = scanner.take();
        if (isEmptyHead(scanned.text)) continue;
        head = parse(scanned, scanner.irregular);
        reader.start(head.framing);
      }
    }
  } catch (error) {
    if (error instanceof ProtocolError) return 'refused';
    throw error;
  }
  if (!head || !(reader.done || reader.endsAtClose)) return 'incomplete';
  const message = { ...head.facts, body, trailers: fieldsOf(reader.takeTrailers()) };
  return { size: at, message, head, irregularBody: reader.irregular };
}

/** The headers that pass through a proxy, of those that Node saw. */
function endToEnd(raw) {
  const fields = raw.flatMap((name, i) => (i % 2 ? [] : [[name.toLowerCase(), raw[i + 1]]]));
  const nominated = fields.flatMap(([name, value]) => (name === 'connection' ? value.toLowerCase().split(',') : []));
  return fields.filter(
    ([name]) => name !== 'host' && !isFramingHeader(name) && !nominated.some((n) => n.trim() === name),
  );
}

/** Gives Node's parser exactly these bytes. `attach` resolves with its message, or with why there is none. */
async function nodes(text, attach, facts) {
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  let result = 'incomplete';
  let refusal;
  const take = (message) => {
    const chunks = [];
    message.on('error', () => {}).on('data', (data) => chunks.push(data));
    message.on('end', () => {
      const body = Buffer.concat(chunks).toString('latin1');
      result = {
        ...facts(message),
        fields: endToEnd(message.rawHeaders),
        body,
        trailers: endToEnd(message.rawTrailers),
      };
    });
  };
  await attach(socket, take, (error) => {
    refusal ??= `refused: ${error.message}`;
  });
  socket.push(text, 'latin1');
  await nextTurn();
  socket.push(null);
  await nextTurn();
  socket.destroy();
  return refusal ?? result;
}

/** `check` gets our reading of each message that we accept, and the text that we took for it. */
async function forEachAccepted(source, messages, parse, check) {
  const outcomes = { accepted: 0, refused: 0, incomplete: 0 };
  const property = fc.asyncProperty(damaged(messages), fc.noBias(fc.nat(9999)), async (bytes, cut) => {
    const whole = ours(source, parse, bytes, []);
    expect(ours(source, parse, bytes, [...bytes.keys()])).toEqual(whole);
    expect(ours(source, parse, bytes, [cut % bytes.length])).toEqual(whole);
    outcomes[whole.message ? 'accepted' : whole]++;
    if (!whole.message || whole.message.status < 200) return;
    // Node gets only the bytes that we took, so it must also agree on where the message ends.
    await check(whole, bytes.toString('latin1', 0, whole.size));
  });
  await fc.assert(property, { numRuns, seed, includeErrorInReport: true });
  expect(outcomes.accepted).toBeGreaterThan(numRuns / 5);
  expect(outcomes.refused).toBeGreaterThan(numRuns / 5);
}

test('every request that we accept, however it is split, Node accepts and reads alike', { timeout }, async () => {
  const parse = (head) => {
    const { request, framing } = parseRequest(head, DEFAULT_LIMITS.headerCount);
    const { method, version, authority, path, query, headers } = request;
    return { framing, facts: { method, version, authority, target: path + query, fields: fieldsOf(headers) } };
  };
  const facts = ({ method, httpVersion, url, headers }) => {
    const [, authority = headers.host ?? '', path, query] = /^(?:https?:\/\/([^/?]*))?([^?]*)(.*)$/i.exec(url);
    return { method, version: httpVersion, authority, target: resolveDotSegments(path || '/') + query };
  };
  const server = createServer({ requireHostHeader: false });
  const attach = (socket, take, refuse) => {
    server.removeAllListeners('request').removeAllListeners('clientError');
    server.on('request', take).on('clientError', refuse).emit('connection', socket);
  };
  await forEachAccepted('client', requestText, parse, async ({ message }, taken) => {
    // Node knows a fixed list of methods, and only ASCII targets. Neither has a say in framing.
    const method = METHODS.includes(message.method) ? message.method : 'POST';
    const ascii = (text) => text.replace(/[\x80-\xff]/g, 'x');
    const text = taken.replace(message.method, () => method).replace(/[^\r\n]+/, ascii);
    const expected = { ...message, method, target: ascii(message.target) };
    expect(await nodes(text, attach, facts), JSON.stringify(taken)).toEqual(expected);
  });
});

test('Node reads each response as we do, or we give up its connection and pass it on in a form that Node reads', {
  timeout,
}, async () => {
  const parse = (head, irregular) => {
    const { response, framing, persistent, repaired } = parseResponse(
      head,
      irregular,
      'GET',
      DEFAULT_LIMITS.headerCount,
    );
    const fields = fieldsOf(response.headers);
    return { framing, response, persistent, repaired, facts: { status: response.status, fields } };
  };
  const attach = (socket, take, refuse) =>
    once(
      httpRequest({ createConnection: () => socket }, take)
        .on('error', refuse)
        .end(),
      'socket',
    );
  const theirs = (text) => nodes(text, attach, ({ statusCode }) => ({ status: statusCode }));
  /** Blanks after a length, a coding or a chunk's size, which Node refuses. */
  const padding = /(?<=\n(?:content-length:.*\d|transfer-encoding:.*d|[\da-f]+))[ \t]+(?=\r\n)/gi;
  const counts = { regular: 0, irregular: 0 };
  await forEachAccepted('backend', responseText, parse, async ({ message, head, irregularBody }, taken) => {
    const irregular = head.repaired || irregularBody;
    counts[irregular ? 'irregular' : 'regular']++;
    if (head.repaired) expect(head.persistent).toBe(false);
    const relayed = formatResponse(head.response, `Content-Length: ${message.body.length}\r\n`) + message.body;
    const expected = irregular ? { ...message, trailers: [] } : message;
    // A body that is not chunked may look as if it were.
    const framed = head.framing === CHUNKED ? taken.length : taken.length - message.body.length;
    const unpadded = taken.slice(0, framed).replace(padding, '') + taken.slice(framed);
    expect(await theirs(irregular ? relayed : unpadded), JSON.stringify(taken)).toEqual(expected);
  });
  expect(Math.min(counts.regular, counts.irregular)).toBeGreaterThan(numRuns / 10);
});

// FUZZ_RUNS and FUZZ_SEED make a longer or another run.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readClientHello } from '../../../src/proxy/network/client-hello.ts';
import { clientHello, inRecords } from '../../support/tls.ts';

const settings = { numRuns: Number(process.env.FUZZ_RUNS ?? 200), seed: Number(process.env.FUZZ_SEED ?? 1) };
const NO_TIME_LIMIT = 0;

const vector = (size, ...parts) => {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from(bytes.length.toString(16).padStart(size * 2, '0'), 'hex'), bytes]);
};
const extension = (type, data) => Buffer.concat([Buffer.from([type >> 8, type & 255]), vector(2, data)]);
const serverNames = (...names) => extension(0, vector(2, ...names.flatMap((name) => [[0], vector(2, name)])));
function hello(...extensions) {
  const body = vector(
    3,
    [3, 3],
    Buffer.alloc(32),
    vector(1),
    vector(2, [19, 1]),
    vector(1, [0]),
    vector(2, ...extensions),
  );
  return Buffer.concat([Buffer.from([22, 3, 1]), vector(2, [1], body)]);
}

const others = fc.array(
  fc.tuple(fc.integer({ min: 1, max: 65_535 }), fc.uint8Array({ maxLength: 40 })).map((args) => extension(...args)),
  { maxLength: 4 },
);
const hellos = fc
  .tuple(fc.option(fc.mixedCase(fc.domain())), others, others, fc.array(fc.nat()))
  .map(([name, before, after, cuts]) => {
    const record = hello(...before, ...(name ? [serverNames(name)] : []), ...after);
    return {
      serverName: name?.toLowerCase() ?? '',
      bytes: inRecords(
        record,
        cuts.map((cut) => 1 + (cut % (record.length - 5))),
      ),
    };
  });

/** What the reader says of each prefix, from the empty one to the whole. */
const prefixResults = (bytes) =>
  Array.from({ length: bytes.length + 1 }, (_, end) => readClientHello(bytes.subarray(0, end)));

test(
  'a hello in any records is incomplete at every byte but its last, and then gives its name',
  () => {
    fc.assert(
      fc.property(hellos, ({ bytes, serverName }) => {
        const all = prefixResults(bytes);
        expect(all.pop()).toEqual({ state: 'complete', serverName });
        expect(all.filter(({ state }) => state !== 'incomplete')).toEqual([]);
      }),
      settings,
    );
  },
  NO_TIME_LIMIT,
);

test(
  'a damaged hello never throws or gives a strange name, and its result does not depend on where reads end',
  () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
    fc.assert(
      fc.property(hellos, damage, fc.uint8Array(), (original, edits, more) => {
        const bytes = Buffer.concat([original.bytes, more]);
        for (const [at, value] of edits) bytes[at % bytes.length] = value;
        const decided = prefixResults(bytes).filter(({ state }) => state !== 'incomplete');
        expect(decided).toEqual(decided.map(() => readClientHello(bytes)));
        expect(decided[0]?.serverName ?? '').toMatch(/^[a-z0-9_.-]{0,255}$/);
      }),
      settings,
    );
  },
  NO_TIME_LIMIT,
);

test.each(['TLSv1.2', 'TLSv1.3'])(
  "the hello of Node's %s client is read, wherever it is cut in two",
  async (maxVersion) => {
    const record = await clientHello('app.test', { maxVersion });
    for (let cut = 1; cut < record.length - 5; cut++) {
      expect(readClientHello(inRecords(record, [cut]))).toEqual({ state: 'complete', serverName: 'app.test' });
    }
  },
);

test.each([
  ['two names', hello(serverNames('a.test', 'b.test'))],
  ['two name extensions', hello(serverNames('a.test'), serverNames('b.test'))],
  ['a NUL in the name', hello(serverNames('a.test\0b.test'))],
  ['an empty record', Buffer.from([22, 3, 1, 0, 0])],
  ['a size beyond the limit', Buffer.from([22, 3, 1, 0, 4, 1, 1, 0, 0])],
  [
    'too many records',
    inRecords(
      hello(extension(21, Buffer.alloc(99))),
      Array.from({ length: 99 }, (_, i) => i + 1),
    ),
  ],
])('a hello with %s is invalid', (_, bytes) => {
  expect(readClientHello(bytes)).toEqual({ state: 'invalid' });
});

// FUZZ_RUNS and FUZZ_SEED make a longer or another run.
import { isIP } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readProxyHeader } from '../../../src/proxy/network/proxy-protocol.ts';
import { binaryHeader } from '../../support/proxy-protocol.ts';

const settings = { numRuns: Number(process.env.FUZZ_RUNS ?? 300), seed: Number(process.env.FUZZ_SEED ?? 1) };
const NO_TIME_LIMIT = 0;

const bytes = (length) => fc.uint8Array({ minLength: length, maxLength: length });
const port = fc.integer({ min: 0, max: 65535 });
/** The URL parser is an independent reference for the canonical form of an IPv6 address. */
const spell = (address) => (isIP(address) === 6 ? new URL(`http://[${address}]`).hostname : address);
const ipv6 = bytes(15).map((rest) => Buffer.from([0x20, ...rest]));
const ipv6Text = (raw) => raw.toString('hex').match(/.{4}/g).join(':');

const header = fc.oneof(
  fc.tuple(fc.ipV4(), fc.ipV4(), port, port).map((parts) => ({
    wire: Buffer.from(`PROXY TCP4 ${parts.join(' ')}\r\n`),
    address: parts[0],
  })),
  fc.tuple(ipv6.map(ipv6Text), ipv6.map(ipv6Text), port, port).map((parts) => ({
    wire: Buffer.from(`PROXY TCP6 ${parts.join(' ')}\r\n`),
    address: parts[0],
  })),
  fc.tuple(bytes(4), bytes(8), fc.uint8Array()).map(([source, rest, fields]) => ({
    wire: binaryHeader(0x21, 0x11, [...source, ...rest, ...fields]),
    address: source.join('.'),
  })),
  fc.tuple(ipv6, bytes(20), fc.uint8Array()).map(([source, rest, fields]) => ({
    wire: binaryHeader(0x21, 0x21, [...source, ...rest, ...fields]),
    address: ipv6Text(source),
  })),
);

test('a valid header is incomplete at every byte before its end, and then gives its address', {
  timeout: NO_TIME_LIMIT,
}, () => {
  fc.assert(
    fc.property(header, fc.uint8Array(), ({ wire, address }, after) => {
      const early = Array.from(wire, (_, cut) => readProxyHeader(wire.subarray(0, cut)).state);
      expect(new Set(early)).toEqual(new Set(['incomplete']));
      const read = readProxyHeader(Buffer.concat([wire, after]));
      expect([read.state, read.length, spell(read.address)]).toEqual(['complete', wire.length, spell(address)]);
    }),
    settings,
  );
});

test('a damaged header gets the same result wherever it is split, and never a false address', {
  timeout: NO_TIME_LIMIT,
}, () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
  fc.assert(
    fc.property(header, damage, fc.uint8Array({ maxLength: 128 }), ({ wire }, edits, after) => {
      const input = Buffer.concat([wire, after]);
      for (const [at, byte] of edits) input[at % wire.length] = byte;
      const whole = readProxyHeader(input);
      const results = Array.from(input, (_, cut) => readProxyHeader(input.subarray(0, cut + 1)));
      const decided = results.filter(({ state }) => state !== 'incomplete').map((result) => JSON.stringify(result));
      expect(decided.filter((result) => result !== JSON.stringify(whole))).toEqual([]);
      expect(whole.address === undefined || isIP(whole.address) > 0).toBe(true);
    }),
    settings,
  );
});

test.each([
  'PROXY TCP4 2001:db8::1 192.0.2.1 1 2\r\n',
  'PROXY TCP4 203.0.113.07 192.0.2.1 1 2\r\n',
  'PROXY TCP4 203.0.113.7 192.0.2.1 1 65536\r\n',
  'PROXY TCP4 203.0.113.7  192.0.2.1 1 2\r\n',
  'PROXY TCP6 fe80::1%eth0 ::1 1 2\r\n',
  `PROXY UNKNOWN ${'a'.repeat(100)}\r\n`,
  binaryHeader(0x21, 0x11, [203, 0, 113, 7]).toString('latin1'),
  binaryHeader(0x22, 0x11, Array(12).fill(1)).toString('latin1'),
  binaryHeader(0x21, 0x11, Array(5000).fill(1)).toString('latin1', 0, 16),
])('%j is refused', (text) => {
  expect(readProxyHeader(Buffer.from(text, 'latin1'))).toEqual({ state: 'invalid' });
});

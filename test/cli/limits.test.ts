import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { MAX_PATTERN_PROGRAM_SIZE } from '../../src/base/regex/pattern-check.ts';
import { parseLimit } from '../../src/cli/limit-option.ts';
import { MAX_FILE_BYTES } from '../../src/controller/sources/files/scan.ts';
import { MAX_HELLO_BYTES } from '../../src/proxy/network/client-hello.ts';
import { MAX_PATTERN_STEPS } from '../../src/proxy/routing/regex-budget.ts';
import { DEFAULT_LIMITS } from '../../src/proxy/settings/limits.ts';
import { MAX_PASSES } from '../../src/table/forwarded.ts';

const rows = readFileSync(new URL('../../docs/limits.md', import.meta.url), 'utf8')
  .split('\n')
  .map((line) => line.split('|').map((cell) => cell.trim()))
  // Only the tables of limits that can be set have a column for the name.
  .map(([, limit = '', ...cells]) => ({ limit, name: cells.at(-4) ?? '', value: cells.at(-3) }));

test('docs/limits.md names every limit that can be set, with its default as the flag would take it', () => {
  const named = rows.filter(({ name }) => name.startsWith('`'));
  const documented = named.map(({ name, value }) => parseLimit(`${name.replaceAll('`', '')}=${value}`));
  expect(Object.assign({}, ...documented)).toEqual(DEFAULT_LIMITS);
});

test.each([
  ['Passes of one request', MAX_PASSES],
  ['A TLS ClientHello', MAX_HELLO_BYTES],
  ['Size of a pattern', MAX_PATTERN_PROGRAM_SIZE],
  ['Steps of one match', MAX_PATTERN_STEPS],
  ['A manifest file', MAX_FILE_BYTES],
])('its row "%s" gives the value in the code', (start, actual) => {
  const [, digits, unit] = /^([\d,]+) ?(KiB|MiB)?/.exec(rows.find(({ limit }) => limit.startsWith(start)).value);
  expect(Number(digits.replaceAll(',', '')) * ({ KiB: 2 ** 10, MiB: 2 ** 20 }[unit] ?? 1)).toBe(actual);
});

import { expect, test } from 'vitest';
import { isDuration, parseDuration } from '../../src/base/duration.ts';

test.each([
  ['500ms', 500, 'flag gateway plugin'],
  ['1h1m1s1ms', 3_661_001, 'flag gateway'],
  ['1s1s1s1s1s', 5000, 'flag'],
  ['100000ms', 100_000, 'flag plugin'],
  ['1.5s', 1500, 'flag'],
  ['0', 0, 'flag'],
])('%s is %d ms in these syntaxes only: %s', (text, milliseconds, syntaxes) => {
  expect(['flag', 'gateway', 'plugin'].filter((syntax) => isDuration(text, syntax)).join(' ')).toBe(syntaxes);
  expect(parseDuration(text)).toBe(milliseconds);
});

test.each(['', '5', '-1s', '1d', '1 s', '.5s'])('"%s" is not a duration in any syntax', (text) => {
  expect(['flag', 'gateway', 'plugin'].filter((syntax) => isDuration(text, syntax))).toEqual([]);
});

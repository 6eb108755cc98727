import { expect, test, vi } from 'vitest';
import { memoize } from '../../../src/plugins/bundled/memoize.ts';

test('each argument is computed once, even if its result is undefined', () => {
  const compute = vi.fn((key) => (key === 'none' ? undefined : `<${key}>`));
  const keys = ['a', '', ' é€', 'none'];
  const results = ['<a>', '<>', '< é€>', undefined];
  const remembered = memoize(compute);
  expect([...keys, ...keys].map(remembered)).toEqual([...results, ...results]);
  expect(compute).toHaveBeenCalledTimes(keys.length);
});

test('neither long arguments nor many of them are kept', () => {
  let calls = 0;
  const remembered = memoize(() => ++calls);
  const long = 'a'.repeat(97);
  expect([remembered(long), remembered(long), remembered('first')]).toEqual([1, 2, 3]);
  for (let i = 0; i < 256; i++) remembered(`${i}`);
  expect(remembered('first')).toBe(260);
});

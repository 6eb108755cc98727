import { expect, test } from 'vitest';
import { createLuaCheck } from '../../src/base/lua/check.ts';

const checkLua = createLuaCheck();

test('code is compiled and not run', () => {
  expect(checkLua('while true do end')).toBeUndefined();
});

test.each([0, 10_000])('an error after %i good lines has its line, and stays one line of text', (lines) => {
  expect(checkLua(`${'a = 1\n'.repeat(lines)}b = 1 "é\x07"`)).toEqual({
    line: lines + 1,
    message: `line ${lines + 1}: unexpected symbol near '"é "'`,
  });
});

test('code that is too deep or too slow for the compiler is refused, and the next check works', () => {
  expect(checkLua(`a = ${'('.repeat(100_000)}`)).toBeDefined();
  expect(checkLua(`local a = a${' or a'.repeat(200_000)}`).message).toBe('the code takes too long to compile');
  expect(checkLua('return 1')).toBeUndefined();
});

import { describe, expect, test } from 'vitest';
import { RELEASES, ROOT, readText, recordedVersions } from './releases.ts';
import { READERS } from './surface/all.ts';
import { breakingChanges, parseSurface } from './surface.ts';

test.each(Object.entries(READERS))('this build is compatible with every release in %s', async (_part, read) => {
  for (const [name, current] of Object.entries(await read(ROOT))) {
    for (const version of recordedVersions()) {
      const released = parseSurface(readText(RELEASES, version, `${name}.txt`));
      const changes = breakingChanges(released, current);
      expect.soft(changes, `${name} of ${version}:\n${changes.join('\n')}\n`).toEqual([]);
    }
  }
});

describe('the comparison', () => {
  test('accepts a new item and reports a removed one', () => {
    expect(breakingChanges({ a: {}, b: {} }, { a: {}, c: {} })).toEqual(['b was removed']);
  });

  test.each([
    ['maximum', 5, 6],
    ['maxLength', 5, undefined],
    ['minimum', 1, 0],
    ['minItems', 1, undefined],
    ['enum', ['a'], ['a', 'b']],
    ['enum', ['a'], undefined],
    ['type', 'string', ['string', 'integer']],
    ['required', ['a', 'b'], ['a']],
    ['rules', ['a'], undefined],
    ['pattern', '^a', undefined],
    ['labels', ['a'], ['a', 'b']],
    ['short', undefined, '-a'],
  ])('accepts a change of %s from %j to %j, and reports the reverse', (key, strict, loose) => {
    expect(breakingChanges({ a: { [key]: strict } }, { a: { [key]: loose } })).toEqual([]);
    expect(breakingChanges({ a: { [key]: loose } }, { a: { [key]: strict } })).toEqual([
      expect.stringContaining(`a: ${key} `),
    ]);
  });

  test.each([
    ['type', 'string', 'integer', 'a: type changed from "string" to "integer"'],
    ['default', undefined, 1, 'a: default changed from unset to 1'],
    ['default', { b: 1 }, { b: 2 }, 'a: default changed from {"b":1} to {"b":2}'],
    ['labels', ['b', 'c'], ['b', 'd'], 'a: labels lost "c"'],
    ['pattern', '^a', '^b', 'a: pattern changed from "^a" to "^b"'],
  ])('reports a change of %s from %j to %j', (key, before, after, message) => {
    expect(breakingChanges({ a: { [key]: before } }, { a: { [key]: after } })).toEqual([message]);
  });
});

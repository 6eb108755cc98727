import { expect, test } from 'vitest';
import { KnownNames } from '../../../src/proxy/filters/headers-view.ts';

test('a known name checks as it did at first, a bad one always throws, and only a few short ones are kept', () => {
  const names = new KnownNames();
  for (let i = 0; i < 2; i++) {
    expect(names.check('etag')).toEqual({ lower: 'etag', written: 'ETag', isFraming: false });
    expect(names.check('TE')).toEqual({ lower: 'te', written: 'TE', isFraming: true });
    for (const bad of ['a: b', '', ['etag']]) expect(() => names.check(bad)).toThrow('HTTP token');
  }
  const isKept = (name) => [0, 1, 2].map(() => names.check(name)).some((it, i, all) => it === all[i + 1]);
  expect(isKept('a'.repeat(65))).toBe(false);
  expect([...Array(40).keys()].filter((i) => isKept(`x-${i}`))).toHaveLength(30);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LineBuffer } from '../../../src/proxy/observation/line-buffer.ts';
import { RequestIds } from '../../../src/proxy/observation/request-ids.ts';

test('any texts and integers come out as printable JSON, also beyond the capacity', () => {
  const lines = new LineBuffer(32);
  const value = fc.oneof(fc.string({ unit: 'binary' }), fc.string(), fc.nat(), fc.maxSafeNat());
  fc.assert(
    fc.property(fc.array(value), (values) => {
      for (const it of values) {
        if (typeof it === 'number') lines.addText(',').addInteger(it);
        else lines.addText(',"').addEscaped(it).addText('"');
      }
      const text = lines.take();
      expect(text).toMatch(/^[ -~]*$/);
      expect(JSON.parse(`[${text.slice(1)}]`)).toEqual(values);
    }),
    { seed: 1 },
  );
  expect(lines.addInteger(0, 3).addInteger(42, 3).addInteger(1000, 3).take()).toBe('0000421000');
});

test('request IDs are random UUIDs, in every batch', () => {
  const source = new RequestIds();
  const ids = Array.from({ length: 2000 }, () => source.next());
  const digitsAt = (at) => new Set(ids.map((id) => id[at])).size;
  expect(ids.filter((id) => !/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(id))).toEqual([]);
  expect(new Set(ids).size).toBe(ids.length);
  expect([0, 19, 35].map(digitsAt)).toEqual([16, 4, 16]);
});

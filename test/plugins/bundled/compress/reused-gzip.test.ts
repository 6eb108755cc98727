import { randomBytes } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { wholeEncoders } from '../../../../src/plugins/bundled/compress/1.0.0/encodings.ts';
import { ReusedGzip } from '../../../../src/plugins/bundled/compress/1.0.0/reused-gzip.ts';

test('each result stands alone and stays intact, also after a body whose result did not fit', () => {
  const encoder = new ReusedGzip(4);
  const page = Buffer.from('a page '.repeat(700));
  const bodies = [page, Buffer.alloc(0), randomBytes(32 * 1024), page];
  const results = bodies.map((body) => encoder.encode(body));
  expect(results.map((result, i) => gunzipSync(result).equals(bodies[i]))).toEqual([true, true, true, true]);

  const tooLarge = randomBytes(40 * 1024);
  expect(encoder.encode(tooLarge)).toBeUndefined();
  expect(encoder.encode(page)).toEqual(results[0]);
  expect(gunzipSync(wholeEncoders().gzip(tooLarge)).equals(tooLarge)).toBe(true);
});

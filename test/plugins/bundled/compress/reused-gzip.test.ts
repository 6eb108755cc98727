import { randomBytes } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { wholeEncoders } from '../../../../src/plugins/bundled/compress/1.0.0/encodings.ts';
import { ReusedGzip } from '../../../../src/plugins/bundled/compress/1.0.0/reused-gzip.ts';

test('each result stands alone and stays intact, also after a body that was too large', () => {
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

test('no earlier body has an effect on a result', () => {
  const encoder = new ReusedGzip(4);
  // Its last three bytes have two matches, and the byte that follows them in the encoder's window could choose one.
  const body = Buffer.from('-abcX-abcY-0123abc');
  const expected = encoder.encode(body);
  for (const lengths of [[body.length + 1], [32 * 1024], [200, 1], [200, body.length], [70 * 1024]]) {
    for (const letter of 'XY') {
      for (const length of lengths) encoder.encode(Buffer.alloc(length, letter));
      expect(encoder.encode(body), `after ${lengths} of ${letter}`).toEqual(expected);
    }
  }
});

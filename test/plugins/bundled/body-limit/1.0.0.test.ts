import { STATUS_CODES } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { httpBackend } from '../../../support/backends.ts';
import { expectConfigErrors, PROTOCOLS, shareServe } from '../scene.ts';

const scene = shareServe('body-limit@1.0.0');

describe.each(PROTOCOLS)('on %s', (protocol) => {
  test('it refuses a declared length at once, and stops a stream as it passes the limit', async () => {
    const uploads = [];
    const backend = await httpBackend((request, response) => {
      const upload = { bytes: 0, request };
      uploads.push(upload);
      request.on('data', (chunk) => (upload.bytes += chunk.length)).on('end', () => response.end());
    });
    const { open, status } = await scene.route(protocol, { maxSize: '1Ki' }, { backend });
    expect(await status('/', { body: 'x'.repeat(1025) })).toBe(413);
    expect(uploads).toEqual([]);

    const { stream, response } = open('/', { method: 'POST' });
    stream.write('x'.repeat(1024));
    await expect.poll(() => uploads[0]?.bytes).toBe(1024);
    stream.write('x');
    expect((await response).status).toBe(413);
    await expect.poll(() => uploads[0].request.destroyed).toBe(true);
    expect([uploads[0].bytes, uploads[0].request.complete]).toEqual([1024, false]);

    expect(await status('/', { body: 'x'.repeat(1024) })).toBe(200);
    const fitting = open('/', { method: 'POST' });
    fitting.stream.write('x'.repeat(1000));
    fitting.stream.end('x'.repeat(24));
    expect((await fitting.response).status).toBe(200);
  });
});

test.each([
  [0, 0],
  [10, 10],
  ['10', 10],
  ['2Ki', 2048],
  ['3Mi', 3_145_728],
  ['5Gi', 5_368_709_120],
])('maxSize %j is %i bytes, and the 413 says so', async (maxSize, bytes) => {
  const { open, status } = await scene.route('HTTP/1.1', { maxSize });
  const { stream, response } = open('/', { method: 'POST', headers: { 'content-length': bytes + 1 } });
  stream.flushHeaders();
  const refused = await response;
  expect(refused).toMatchObject({ status: 413, headers: { 'content-type': 'text/plain; charset=utf-8' } });
  expect(await text(refused.body)).toBe(`413 ${STATUS_CODES[413]}: the body is longer than ${bytes} bytes\n`);
  expect(await status()).toBe(200);
});

test('check accepts valid configs and names the field of each invalid one', () =>
  expectConfigErrors('body-limit@1.0.0', [
    [{ maxSize: 999_999_999_999_999 }],
    [{ maxSize: '0Ki' }],
    [{}, 'maxSize'],
    [{ maxSize: 1, limit: 1 }, 'limit'],
    ...[-1, 1.5, 1e15, true, '', '8m', '8M', '8MB', '8mi', '1Ti', '1.5Mi', '1 Ki', 'Ki'].map((maxSize) => [
      { maxSize },
      'maxSize',
    ]),
  ]));

import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { httpBackend } from '../../../support/backends.ts';
import { expectConfigErrors, PROTOCOLS, shareServe } from '../scene.ts';

const scene = shareServe('bandwidth-limit@1.0.0');

test.each(PROTOCOLS)('on %s, only the bytes past `after` are paced, and the length is kept', async (protocol) => {
  const body = randomBytes(1024 * 1024 + 6 * 1024);
  const backend = await httpBackend((_, response) => response.end(body));
  // Pacing all of it would take 100 s.
  const { send } = await scene.route(protocol, { rate: '10Ki', after: '1Mi' }, { backend });
  const started = performance.now();
  const { bytes, headers } = await send();
  expect(performance.now() - started).toBeGreaterThan(380);
  expect([bytes.equals(body), Number(headers['content-length'])]).toEqual([true, body.length]);
});

test('check accepts valid configs and names the field of each invalid one', () =>
  expectConfigErrors('bandwidth-limit@1.0.0', [
    [{ rate: 1 }],
    [{}, 'rate'],
    [{ rate: '0Ki' }, 'rate'],
    [{ rate: '1k', after: -1 }, 'rate', 'after'],
  ]));

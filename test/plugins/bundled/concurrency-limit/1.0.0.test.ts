import { expect, test } from 'vitest';
import {
  COUNTS_BYTES,
  EPOCH_MS,
  RequestCounts,
} from '../../../../src/plugins/bundled/concurrency-limit/1.0.0/counts.ts';
import { httpBackend } from '../../../support/backends.ts';
import { expectConfigErrors, shareServe } from '../scene.ts';

const scene = shareServe('concurrency-limit@1.0.0');

test('an address has one limit over all threads, and each way of ending frees a place', async () => {
  const held = [];
  const backend = await httpBackend((request, response) => {
    if (request.url !== '/hold') return void response.end();
    held.push(response);
    response.write('begun');
  });
  const config = { limit: 6, status: 503, exempt: ['192.0.2.7'] };
  const { open, status, from } = await scene.route('HTTP/1.1', config, { backend });
  const hold = async () => {
    const { stream, response } = open('/hold');
    stream.end();
    const { status, body } = await response;
    body.on('error', () => {});
    return { stream, status };
  };
  const first = await Promise.all(Array.from({ length: 20 }, hold));
  const admitted = first.filter((it) => it.status === 200);
  expect([admitted.length, first.filter((it) => it.status === 503).length]).toEqual([6, 14]);
  expect((await from('192.0.2.1')).status).toBe(200);

  for (const end of [() => admitted[0].stream.destroy(), () => held.at(-1).end(), () => held.at(-1).destroy()]) {
    end();
    await expect.poll(async () => (await hold()).status).toBe(200);
    expect(await status()).toBe(503);
  }
  const exempt = await scene.route('HTTP/1.1', { limit: 1, exempt: ['127.0.0.0/8'] }, { backend });
  for (let i = 0; i < 2; i++) {
    const { stream, response } = exempt.open('/hold');
    stream.end();
    expect((await response).status).toBe(200);
  }
});

test("a crashed thread's requests expire, and a living one's do not", () => {
  const memory = new SharedArrayBuffer(COUNTS_BYTES);
  let now = 0n;
  const [living, crashed] = [0, 1].map(() => new RequestCounts(memory, 1, () => now));
  const hold = living.take('a');
  crashed.take('b');
  expect([crashed.take('a'), living.take('b')]).toEqual([undefined, undefined]);
  for (let epoch = 0; epoch < 3; epoch++) {
    now += BigInt(EPOCH_MS * 1e6);
    living.renew();
  }
  expect(living.take('a')).toBeUndefined();
  expect(living.take('b')).toBeDefined();
  living.release(hold);
  expect(living.take('a')).toBeDefined();
});

test('check accepts valid configs and names the field of each invalid one', () =>
  expectConfigErrors('concurrency-limit@1.0.0', [
    [{ limit: 1, status: 599, ipv6Prefix: 128 }],
    [{}, 'limit'],
    [{ limit: 0 }, 'limit'],
    [{ limit: 1, status: 399 }, 'status'],
    [{ limit: 1, exempt: ['nobody'] }, 'exempt[0]'],
  ]));

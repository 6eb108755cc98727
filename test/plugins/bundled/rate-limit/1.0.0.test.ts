import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { buildSync } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { TokenBuckets } from '../../../../src/plugins/bundled/rate-limit/token-buckets.ts';
import { INVALID_RANGES, RANGES } from '../address-cases.ts';
import { builtPlugin, expectConfigErrors, PROTOCOLS, shareServe } from '../scene.ts';

const scene = shareServe('rate-limit@1.0.0');

describe.each(PROTOCOLS)('on %s', (protocol) => {
  test('it admits exactly its limit for each key, and says when to come back', async () => {
    const { send, status, app } = await scene.route(protocol, {
      limit: 5,
      period: '10h',
      header: 'X-Key',
    });
    const answers = await Promise.all(Array.from({ length: 20 }, () => send()));
    expect(app.requests).toHaveLength(5);
    const refused = answers.filter((answer) => answer.status === 429);
    expect(refused).toHaveLength(15);
    expect(Number(refused[0].headers['retry-after'])).toBeGreaterThan(7000);
    expect(Number(refused[0].headers['retry-after'])).toBeLessThanOrEqual(7200);
    expect(await status('/', { headers: { 'x-forwarded-for': '192.0.2.1' } })).toBe(429);
    expect(await status('/', { headers: { 'x-key': '127.0.0.1' } })).toBe(200);
  });
});

test('burst sets the size of the bucket, and a refusal is a plain 429', async () => {
  const { send, status } = await scene.route('HTTP/1.1', { limit: 1, period: '90m', burst: 3 });
  expect([await status(), await status(), await status()]).toEqual([200, 200, 200]);
  const refused = await send();
  const headers = { 'content-type': 'text/plain; charset=utf-8', 'retry-after': expect.stringMatching(/^5[34]\d\d$/) };
  expect(refused).toMatchObject({ status: 429, headers, text: '429 Too Many Requests\n' });
});

test("a header's value is the key for every address, and an empty one counts by address", async () => {
  const { from } = await scene.route('HTTP/1.1', { limit: 1, period: '1h', header: 'X-Key', exempt: ['192.0.2.9'] });
  const requests = [
    [1, 'a', 200],
    [2, 'a', 429],
    [2, 'A', 200],
    [9, 'a', 200],
    [1, '', 200],
    [2, '', 200],
    [1, '', 429],
  ];
  for (const [host, key, status] of requests) {
    expect((await from(`192.0.2.${host}`, { 'x-key': key })).status, `${host} ${key}`).toBe(status);
  }
});

test('the defaults are a period of 1s and 50,000 keys, which take about 33 bytes each', async () => {
  const { schema, memory } = (await builtPlugin('rate-limit@1.0.0')).filter;
  expect(schema.properties).toMatchObject({ period: { default: '1s' }, maxKeys: { default: 50_000 } });
  expect(Math.round(memory({ maxKeys: 50_000 }) / 50_000)).toBe(33);
});

/** The status of one request from each client in turn, through a Filter that admits one request for each key. */
async function statusesFor(config, clients: string[]) {
  const { from } = await scene.route('HTTP/1.1', { limit: 1, period: '24h', ...config });
  const statuses = [];
  for (const client of clients) statuses.push((await from(client)).status);
  return statuses;
}

test('each form of address and range exempts exactly its clients', async () => {
  const check = async ([range, inside, outside]) => {
    const { from } = await scene.route('HTTP/1.1', { limit: 1, period: '24h', exempt: [range] });
    for (const client of [...inside, ...outside]) {
      await from(client);
      expect.soft((await from(client)).status, `${client} and ${range}`).toBe(inside.includes(client) ? 200 : 429);
    }
  };
  await Promise.all(RANGES.map(check));
});

test('an IPv6 /64 is one client by default, and exempt clients are not counted', async () => {
  const clients = ['2001:db8::1', '2001:db8::ffff:2', '2001:db8:0:1::1', '192.0.2.1', '192.0.2.1'];
  expect(await statusesFor({ exempt: ['192.0.2.0/24'] }, clients)).toEqual([200, 429, 200, 200, 200]);
  expect(await statusesFor({}, ['2001:db8::1', '2001:db8:0:0:8000::'])).toEqual([200, 429]);
});

test.each([
  [1, '2001:db8::1', '7fff::1', '8000::1'],
  [48, '2001:db8::1', '2001:db8:0:ffff::1', '2001:db8:1::1'],
  [57, '2001:db8::1', '2001:db8:0:7f::1', '2001:db8:0:80::1'],
  [128, '2001:db8::1', '2001:0DB8:0:0:0:0:0:1', '2001:db8::'],
])('with ipv6Prefix %i, %s shares a bucket with %s and not with %s', async (ipv6Prefix, ...clients) => {
  expect(await statusesFor({ ipv6Prefix }, clients)).toEqual([200, 429, 200]);
});

test('each IPv4 address has its own bucket, which its IPv4-mapped form shares', async () => {
  const clients = ['192.0.2.1', '192.0.2.2', '::ffff:192.0.2.1', '::ffff:192.0.2.3', '::1', '0.0.0.0'];
  expect(await statusesFor({ ipv6Prefix: 1 }, clients)).toEqual([200, 200, 429, 200, 200, 200]);
});

test('check accepts valid configs and names the field of each invalid one', () =>
  expectConfigErrors('rate-limit@1.0.0', [
    [{ limit: 1, exempt: RANGES.map(([range]) => range) }],
    ...INVALID_RANGES.map((range) => [{ limit: 1, exempt: [range] }, 'exempt[0]']),
    [{ limit: 1, exempt: [] }, 'exempt'],
    [{ limit: 1_000_000, burst: 1_000_000, maxKeys: 1_000_000, ipv6Prefix: 128 }],
    [{ limit: 1, burst: 1, maxKeys: 1, ipv6Prefix: 1 }],
    [{}, 'limit'],
    ...['limit', 'burst', 'maxKeys'].flatMap((field) =>
      [0, 1.5, '1', 1_000_001].map((value) => [{ limit: 1, [field]: value }, field]),
    ),
    ...[0, 129].map((ipv6Prefix) => [{ limit: 1, ipv6Prefix }, 'ipv6Prefix']),
    ...['100ms', '1s', '90m', '24h', '86400000ms', '86400s', '007s'].map((period) => [{ limit: 1, period }]),
    ...['99ms', '0s', '25h', '1441m', '1', 's', '1d', '1.5s', '1h30m', '1S', '1 s', '-1s', '0000000001s', 1].map(
      (period) => [{ limit: 1, period }, 'period'],
    ),
    // A bucket may take up to 31 days to fill.
    [{ limit: 1, period: '24h', burst: 31 }],
    [{ limit: 1, period: '24h', burst: 32 }, 'burst'],
    [{ limit: 1, header: 'Host' }],
    [{ limit: 1, header: 'X Key' }, 'header'],
    [{ limit: 1, header: 'Connection' }, 'header'],
    [{ limit: 1, brust: 5 }, 'brust'],
  ]));

describe('the token buckets, with a clock and threads of their own', () => {
  const SECOND = 1_000_000_000n;
  const memoryFor = (keys: number) => new SharedArrayBuffer(TokenBuckets.bytesFor(keys));

  test('tokens come back at the rate, and never above the burst', () => {
    let now = 1000n * SECOND;
    const buckets = new TokenBuckets(memoryFor(16), { interval: SECOND, burst: 3 }, () => now);
    const take = (times: number) => Array.from({ length: times }, () => buckets.take('a'));
    expect(take(4)).toEqual([0n, 0n, 0n, SECOND]);
    for (let i = 0; i < 20; i++) {
      now += SECOND;
      expect(take(2)).toEqual([0n, SECOND]);
    }
    now += 100n * SECOND;
    expect(take(4)).toEqual([0n, 0n, 0n, SECOND]);
  });

  test('a flood of keys frees nobody, shares one bucket, and is forgotten', () => {
    let now = 1000n * SECOND;
    const buckets = new TokenBuckets(memoryFor(16), { interval: SECOND, burst: 1 }, () => now);
    const admitted = (prefix: string) => [...Array(500).keys()].filter((i) => buckets.take(prefix + i) === 0n).length;
    expect(buckets.take('known')).toBe(0n);
    expect(admitted('a')).toBe(32);
    expect(buckets.take('known')).toBe(SECOND);
    now += 2n * SECOND;
    expect(admitted('b')).toBe(33);
  });

  test.each([
    [10, 4],
    [300, 20],
    [2000, 100],
  ])('%i keys write to at most %i pages, however many there is room for', (keys, pages) => {
    const memory = memoryFor(1_000_000);
    const buckets = new TokenBuckets(memory, { interval: SECOND, burst: 1 }, () => 1000n * SECOND);
    for (let i = 0; i < keys; i++) buckets.take(String(i));
    const blank = Buffer.alloc(4096);
    let written = 0;
    for (let at = 0; at + 4096 <= memory.byteLength; at += 4096)
      if (!blank.equals(Buffer.from(memory, at, 4096))) written++;
    expect(written).toBeLessThanOrEqual(pages);
  });

  test('each of maxKeys keys keeps a bucket of its own, whichever table it is in', () => {
    const buckets = new TokenBuckets(memoryFor(20_000), { interval: SECOND, burst: 1 }, () => 1000n * SECOND);
    const admitted = () => [...Array(20_000).keys()].filter((i) => buckets.take(String(i)) === 0n).length;
    // A row overflows now and then.
    expect(admitted()).toBeGreaterThan(19_980);
    expect(admitted()).toBe(0);
  });

  test('threads that race for the same keys admit exactly the burst of each', async () => {
    const entry = fileURLToPath(
      new URL('../../../../src/plugins/bundled/rate-limit/token-buckets.ts', import.meta.url),
    );
    const { outputFiles } = buildSync({
      entryPoints: [entry],
      bundle: true,
      platform: 'node',
      format: 'cjs',
      write: false,
    });
    const code = `${outputFiles[0].text}
      const { parentPort, workerData: { memory, arrived } } = require('node:worker_threads');
      const buckets = new TokenBuckets(memory, { interval: 3600n * ${SECOND}n, burst: 7 });
      Atomics.add(arrived, 0, 1);
      Atomics.notify(arrived, 0);
      for (let n; (n = Atomics.load(arrived, 0)) < 3; ) Atomics.wait(arrived, 0, n);
      let admitted = 0;
      for (let i = 0; i < 20_000; i++) if (buckets.take(String(i >> 2)) === 0n) admitted++;
      parentPort.postMessage(admitted);`;
    const workerData = { memory: memoryFor(50_000), arrived: new Int32Array(new SharedArrayBuffer(4)) };
    const counts = await Promise.all(
      [1, 2, 3].map(() => once(new Worker(code, { eval: true, workerData }), 'message')),
    );
    expect(counts.flat().reduce((a, b) => a + b)).toBe(5000 * 7);
  });
});

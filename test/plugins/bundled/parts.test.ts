// What needs a clock, several threads, or more clients than loopback has.
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { buildSync } from 'esbuild';
import { exportJWK, generateKeyPair } from 'jose';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { networkSet, parseUnmapped } from '../../../src/plugins/bundled/addresses.ts';
import { Accounts } from '../../../src/plugins/bundled/basic-auth/1.0.0/accounts.ts';
import { KeysUnavailable, RemoteKeys } from '../../../src/plugins/bundled/jwt/1.0.0/remote-keys.ts';
import rateLimit from '../../../src/plugins/bundled/rate-limit/1.0.0/index.ts';
import { TokenBuckets } from '../../../src/plugins/bundled/rate-limit/1.0.0/token-buckets.ts';
import { Caller } from '../../../src/proxy/filters/plugins/caller.ts';
import { Watchdog } from '../../../src/proxy/network/watchdog.ts';
import { DEFAULT_LIMITS } from '../../../src/proxy/settings/limits.ts';
import { httpBackend } from '../../support/backends.ts';

const SECOND = 1_000_000_000n;
const memoryFor = (keys: number) => new SharedArrayBuffer(TokenBuckets.bytesFor(keys));

describe('rate-limit', () => {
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

  test('a flood of keys frees nobody, shares one allowance, and is forgotten', () => {
    let now = 1000n * SECOND;
    const buckets = new TokenBuckets(memoryFor(16), { interval: SECOND, burst: 1 }, () => now);
    const admitted = (prefix: string) => [...Array(500).keys()].filter((i) => buckets.take(prefix + i) === 0n).length;
    expect(buckets.take('known')).toBe(0n);
    expect(admitted('a')).toBe(32);
    expect(buckets.take('known')).toBe(SECOND);
    now += 2n * SECOND;
    expect(admitted('b')).toBe(33);
  });

  test('threads that race for the same keys admit exactly the burst of each', async () => {
    const entry = fileURLToPath(
      new URL('../../../src/plugins/bundled/rate-limit/1.0.0/token-buckets.ts', import.meta.url),
    );
    const { outputFiles } = buildSync({ entryPoints: [entry], format: 'cjs', write: false });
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

  test('an IPv6 network is one client, and exempt ones are not counted', () => {
    const config = { limit: 1, period: '1h', ipv6Prefix: 64, exempt: ['192.0.2.0/24'] };
    const { onRequest } = rateLimit().filter.create(config, { memory: memoryFor(16) });
    const clients = ['2001:db8::1', '2001:db8::ffff:2', '2001:db8:0:1::1', '192.0.2.1', '192.0.2.1'];
    expect(clients.map((clientAddress) => onRequest({ clientAddress })?.status ?? 200)).toEqual([
      200, 429, 200, 200, 200,
    ]);
  });
});

test('ranges keep their family, whichever way an address is spelt', () => {
  const networks = networkSet(['10.1.2.3/8', '2001:db8::/32', '::ffff:192.0.2.0/120']);
  const inside = ['10.255.0.1', '::ffff:10.0.0.1', '2001:DB8:ffff::1', '192.0.2.9'];
  const outside = ['11.0.0.0', '2001:db9::', '192.0.3.0', '::a00:1', 'fe80::1%eth0'];
  expect([...inside, ...outside].filter((address) => networks.hasParsed(parseUnmapped(address)))).toEqual(inside);
  expect(['010.0.0.1', '10.1', '10.0.0.0/33', '::/129', '10.0.0.0/', 'a.test'].filter(parseUnmapped)).toEqual([]);
});

describe('basic-auth', () => {
  const hashes = new Map([['ada', 'hash']]);

  test('a good password costs one comparison, and an unknown user costs one too', async () => {
    const compare = vi.fn(async (password) => password === 'good');
    const accounts = new Accounts(hashes, compare);
    expect(await Promise.all([1, 2, 3].map(() => accounts.verify('ada', 'good', 'a')))).toEqual([true, true, true]);
    expect(accounts.verify('ada', 'good', 'a')).toBe(true);
    expect(await accounts.verify('nobody', 'good', 'a')).toBe(false);
    expect(compare.mock.calls.map(([, hash]) => hash)).toEqual(['hash', 'hash']);
  });

  test('guesses queue only so far, for one client and for all, and known users do not queue', async () => {
    const accounts = new Accounts(hashes, async (password) => password === 'good');
    await accounts.verify('ada', 'good', 'a');
    const queued = (client: (i: number) => string) =>
      [...Array(100).keys()].filter((i) => accounts.verify('ada', `${client(i)} ${i}`, client(i)) !== 'busy').length;
    expect([queued(() => 'one'), queued(String)]).toEqual([16, 48]);
    expect(accounts.verify('ada', 'good', 'one')).toBe(true);
  });
});

test('jwt fetches keys once, follows a rotation without being flooded, and outlasts an outage for an hour', async () => {
  const key = await exportJWK((await generateKeyPair('ES256')).publicKey);
  let now = 0;
  let kid: string | undefined = 'old';
  const fetch = vi.fn(async () => ({
    status: kid ? 200 : 500,
    body: Buffer.from(JSON.stringify({ keys: [{ ...key, kid }] })),
  }));
  const keys = new RemoteKeys(fetch, 300_000, { warn() {} }, () => now);
  const find = (kid: string) => keys.find({ alg: 'ES256', kid }, {});

  await Promise.all([find('old'), find('old')]);
  kid = 'new';
  await expect(find('new')).rejects.toThrow('no applicable key');
  expect(fetch).toHaveBeenCalledTimes(1);
  now += 10_000;
  await find('new');
  await expect(find('old')).rejects.toThrow('no applicable key');
  expect(fetch).toHaveBeenCalledTimes(2);

  kid = undefined;
  now += 400_000;
  await find('new');
  expect(fetch).toHaveBeenCalledTimes(3);
  now += 3_600_000;
  await expect(find('new')).rejects.toThrow(KeysUnavailable);
});

describe("a filter's call", () => {
  function callerWith(allowLocal: boolean) {
    const watchdog = new Watchdog();
    const log = { warn: vi.fn() };
    const caller = new Caller({ allowLocal, watchdog, limits: DEFAULT_LIMITS, readBuffer: Buffer.alloc(4096) }, log);
    onTestFinished(() => {
      caller.close();
      watchdog.stop();
    });
    return { caller, log };
  }

  test('does not reach loopback, by any name, unless the operator allowed it', async () => {
    const server = await httpBackend((_request, response) => response.end('ok'));
    const { caller, log } = callerWith(false);
    for (const host of ['127.0.0.1', 'localhost', '2130706433', '[::ffff:127.0.0.1]']) {
      await expect(caller.call({ url: `http://${host}:${server.port}/` })).rejects.toThrow('--allow-local-upstreams');
    }
    expect([server.accepted, log.warn.mock.calls.length]).toEqual([0, 1]);
    expect((await callerWith(true).caller.call({ url: `http://localhost:${server.port}/` })).status).toBe(200);
  });

  test('sends its body, and refuses an answer that is too long', async () => {
    const { port } = await httpBackend((request, response) => request.pipe(response));
    const { caller } = callerWith(true);
    const call = { url: `http://127.0.0.1:${port}/`, method: 'POST', body: Buffer.from('hello') };
    expect(String((await caller.call({ ...call, maxBytes: 5 })).body)).toBe('hello');
    await expect(caller.call({ ...call, maxBytes: 4 })).rejects.toThrow('longer than 4 bytes');
  });
});

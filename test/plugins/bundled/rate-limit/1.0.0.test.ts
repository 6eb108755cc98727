import { expect, test } from 'vitest';
import { INVALID_RANGES, RANGES } from '../address-cases.ts';
import { expectConfigErrors, shareServe } from '../scene.ts';

const scene = shareServe();

/** The status of one request from each client in turn, through a Filter that admits one request for each key. */
async function statusesFor(config, clients: string[]) {
  const { from } = await scene.route('HTTP/1.1', 'rate-limit', { limit: 1, period: '24h', ...config });
  const statuses = [];
  for (const client of clients) statuses.push((await from(client)).status);
  return statuses;
}

test('each form of address and range exempts exactly its clients', async () => {
  const check = async ([range, inside, outside]) => {
    const { from } = await scene.route('HTTP/1.1', 'rate-limit', { limit: 1, period: '24h', exempt: [range] });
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

import { describe, expect, test } from 'vitest';
import { INVALID_RANGES, RANGES } from '../address-cases.ts';
import { builtPlugin, expectConfigErrors, PROTOCOLS, shareServe } from '../scene.ts';

const scene = shareServe('ip-access@1.0.0');

describe.each(PROTOCOLS)('on %s', (protocol) => {
  test('it goes by the real address, and deny wins', async () => {
    const configs = [
      { allow: ['127.0.0.0/8'] },
      { allow: ['192.0.2.0/24', '::/0'] },
      { allow: ['0.0.0.0/0'], deny: ['127.0.0.1'] },
      { deny: ['192.0.2.1'] },
    ];
    const routes = await Promise.all(configs.map((config) => scene.route(protocol, config)));
    const claim = { headers: { 'x-forwarded-for': '192.0.2.1' } };
    expect(await Promise.all(routes.map(({ status }) => status('/', claim)))).toEqual([200, 403, 403, 200]);
  });
});

test('a refused client gets a plain 403, and the backend gets nothing', async () => {
  const { send, app } = await scene.route('HTTP/1.1', { deny: ['127.0.0.1'] });
  const headers = { 'content-type': 'text/plain; charset=utf-8' };
  expect(await send()).toMatchObject({ status: 403, headers, text: '403 Forbidden\n' });
  expect(app.requests).toEqual([]);
});

test('each form of address and range covers exactly its clients, in allow and in deny', async () => {
  const check = async ([range, inside, outside]) => {
    const [allowing, denying] = await Promise.all([
      scene.route('HTTP/1.1', { allow: [range] }),
      scene.route('HTTP/1.1', { deny: [range] }),
    ]);
    for (const client of [...inside, ...outside]) {
      const statuses = [(await allowing.from(client)).status, (await denying.from(client)).status];
      expect.soft(statuses, `${client} and ${range}`).toEqual(inside.includes(client) ? [200, 403] : [403, 200]);
    }
  };
  await Promise.all(RANGES.map(check));
});

// The proxy normalizes a client's address, so these spellings are given to the built plugin directly.
test('a list may mix families and prefix lengths, and a client keeps its family however it is spelled', async () => {
  const { filter } = await builtPlugin('ip-access@1.0.0');
  const { onRequest } = filter.create({ allow: ['10.1.2.3/8', '2001:db8::/32', '::ffff:192.0.2.0/120'] }, {});
  const inside = ['10.255.0.1', '::ffff:10.0.0.1', '2001:DB8:ffff::1', '192.0.2.9'];
  const outside = ['11.0.0.0', '2001:db9::', '192.0.3.0', '::a00:1', 'fe80::1%eth0', ''];
  expect([...inside, ...outside].filter((clientAddress) => !onRequest({ clientAddress }))).toEqual(inside);
});

test('check accepts valid configs and names the field of each invalid one', () =>
  expectConfigErrors('ip-access@1.0.0', [
    [{ allow: RANGES.map(([range]) => range), deny: Array(10_000).fill('192.0.2.1') }],
    [{}, ''],
    [{ allow: [] }, 'allow'],
    [{ deny: [] }, 'deny'],
    [{ allow: '192.0.2.1' }, 'allow'],
    [{ allow: [10] }, 'allow[0]'],
    [{ deny: Array(10_001).fill('192.0.2.1') }, 'deny'],
    [{ deny: ['192.0.2.1', '10.0.0.0/40'] }, 'deny[1]'],
    [{ allow: ['::1'], block: [] }, 'block'],
    ...INVALID_RANGES.map((range) => [{ allow: [range] }, 'allow[0]']),
  ]));

// What the controller does about a peer that is not a well-behaved proxy.
import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Reviews } from '../../src/stream/server/reviews.ts';
import { createInstall, route, rule } from './scene.ts';

const refusalOf = async (peer) => (await peer.next('refused')).reason;

test.each([
  ['a token that is not valid', { token: 'guess' }, 'the token is not valid'],
  ["another ServiceAccount's token", { token: 'other' }, "infra/other is not that of any Gateway's proxies"],
  ['a request for another Gateway', { gateway: 'infra/internal' }, 'Gateway infra/public, and not of infra/internal'],
  ['only versions of the future', { versions: [7, 8] }, 'speaks only version 1'],
  ['a request for plugins that it lacks', { plugins: 'abc' }, 'this replica has other plugins'],
])('%s is refused, and gets nothing else', async (_name, hello, reason) => {
  const install = await createInstall();
  const replica = await install.replica();
  const peer = await install.peer(replica, hello);
  await peer.closed;
  expect(peer.messages).toEqual([{ type: 'refused', reason: expect.stringContaining(reason) }]);
  expect(replica.refusals).toBe(1);
});

test('a later proxy gets the newest version that both speak, and its unknown messages and fields are ignored', async () => {
  const install = await createInstall();
  const peer = await install.peer(await install.replica(), { versions: [1, 2], zone: 'a' });
  expect(await peer.next('welcome')).toEqual({ type: 'welcome', version: 1, gateway: 'infra/public' });
  peer.send({ type: 'load', cpu: 1 });
  peer.send({ type: 'ports', open: ['udp/53', 'quic/443', 'tcp/80', 'tcp/80'], failed: {}, since: 1 });
  await expect.poll(() => install.reports).toEqual([{ open: ['tcp/80', 'udp/53'], failed: {} }]);
});

test("a change reaches only its own Gateway's proxies", async () => {
  const install = await createInstall();
  const replica = await install.replica();
  const [mine, other] = await Promise.all(['public', 'internal'].map((token) => install.peer(replica, { token })));
  await Promise.all([mine.next('commit'), other.next('commit')]);
  install.change({ routes: [route('private', [])] }, 'infra/internal');
  install.change({ routes: [route('shop', [])] });
  expect([(await mine.next('entry')).key, (await other.next('entry')).key]).toEqual([
    'HTTPRoute/shop/shop',
    'HTTPRoute/shop/private',
  ]);
  expect(await mine.next('commit')).toEqual({ type: 'commit', number: 2 });
});

test.each([
  ['text that is not JSON', 'GET / HTTP/1.1\r\n'],
  ['JSON that is no message', 'null\n'],
  ['a line that never ends', 'x'.repeat(200_000)],
  ['a second hello', '{"type":"hello","versions":[1],"token":"internal"}\n'],
  ['an acknowledgement of what was never sent', '{"type":"ack","number":9}\n'],
  ['the same acknowledgement twice', '{"type":"ack","number":1}\n'.repeat(2)],
  ['a port report of the wrong shape', '{"type":"ports","open":[],"failed":{"tcp/80":{}}}\n'],
  ['a reading that nobody asked for', '{"type":"reading","process":"p","gateways":[],"endpoints":[]}\n'],
  ['a token with a line break', '{"type":"token","token":"a\\nb"}\n'],
])('%s ends that stream alone', async (_name, text) => {
  const install = await createInstall();
  const replica = await install.replica();
  const [client, peer] = [install.client(replica), await install.peer(replica, {})];
  await peer.next('commit');
  peer.socket.write(text);
  await peer.closed;
  install.change({ routes: [route('app', [])] });
  await expect.poll(() => client.table.routes.size).toBe(1);
  expect([client.warnings, install.reports]).toEqual([[], []]);
});

test("a port's cause is cut short, and loses its control characters", async () => {
  const install = await createInstall();
  const peer = await install.peer(await install.replica(), {});
  await peer.next('commit');
  peer.send({ type: 'ports', open: [], failed: { 'tcp/80': `\x1b[2J${'x'.repeat(5000)}`, '../x': 'no' } });
  await expect.poll(() => install.reports).toEqual([{ open: [], failed: { 'tcp/80': `?[2J${'x'.repeat(196)}` } }]);
});

test("a proxy's reading speaks only of its own Gateway, and an old, silent or faulty proxy is named", async () => {
  const install = await createInstall();
  const replica = await install.replica({ limits: { readingTimeout: 50 } });
  const old = await install.peer(replica, { token: 'internal' });
  await old.next('commit');
  const peer = await install.peer(replica, { readings: true });
  await peer.next('commit');
  const read = () =>
    replica.readings(
      new Map([
        ['infra/public', ['mine']],
        ['infra/other', ['theirs']],
      ]),
    );
  expect(await read()).toMatchObject([
    { gateway: 'infra/internal', cause: 'it runs a version that is too old to report' },
    { gateway: 'infra/public', cause: 'it did not answer in time' },
  ]);
  expect(await peer.next('read')).toEqual({ type: 'read', upstreams: ['mine'] });

  const rate = { total: 2, failed: 1 };
  const error = { time: 1, answer: '502', cause: 'backend', message: `\x1b${'x'.repeat(5000)}` };
  const rule = { route: 'r', rule: 0, ...rate, backends: [rate], errors: Array(9).fill(error) };
  const row = (gateway) => ({ gateway, ...rate, unmatched: rate, rules: [rule] });
  const reading = {
    type: 'reading',
    process: 'p',
    gateways: ['infra/internal', 'infra/public'].map(row),
    endpoints: [],
  };
  peer.send(reading);
  const errors = Array(5).fill({ ...error, message: `?${'x'.repeat(199)}` });
  await expect
    .poll(async () => (await read())[1].reading?.gateways)
    .toEqual([{ ...row('infra/public'), rules: [{ ...rule, errors }] }]);

  await read();
  peer.send({ ...reading, gateways: [{ ...row('infra/public'), total: -1 }] });
  await peer.closed;
  expect(old.messages.map(({ type }) => type)).not.toContain('read');
});

test("one Gateway's proxies cannot crowd out another's readings", async () => {
  const install = await createInstall();
  const replica = await install.replica({ limits: { readingTimeout: 60_000, readingBytesPerGateway: 100 } });
  const peers = [];
  for (const token of ['public', 'public', 'internal']) {
    peers.push(await install.peer(replica, { token, readings: true }));
    await peers.at(-1).next('commit');
  }
  const readings = replica.readings(new Map());
  for (const peer of peers) peer.send({ type: 'reading', process: 'p', gateways: [], endpoints: [] });
  expect((await readings).map(({ gateway, cause }) => [gateway, cause])).toEqual([
    ['infra/public', undefined],
    ['infra/public', "its Gateway's proxies have too much to report together"],
    ['infra/internal', undefined],
  ]);
});

test('a proxy that floods is no longer read, and so is cut off as silent', async () => {
  const install = await createInstall();
  const replica = await install.replica({ heartbeatMs: 250, limits: { input: { burst: 10, perSecond: 0.001 } } });
  const peer = await install.peer(replica, {});
  await peer.next('commit');
  const flood = setInterval(() => peer.send({ type: 'ports', open: [], failed: {} }), 10);
  onTestFinished(() => clearInterval(flood));
  await peer.closed;
  expect(install.reports.length).toBeGreaterThan(0);
  // The read that empties the bucket is still handled.
  expect(install.reports.length).toBeLessThan(10);
});

test('acknowledgements do not count against that limit', async () => {
  const install = await createInstall();
  const replica = await install.replica({ limits: { input: { burst: 20, perSecond: 0.001 }, ackTimeout: 20_000 } });
  const client = install.client(replica);
  await expect.poll(() => client.connected).toBe(true);
  for (let i = 0; i < 100; i++) {
    install.change({ routes: [route(`r${i}`, [])] });
    await replica.live();
    expect(client.table.routes.size).toBe(i + 1);
  }
});

const large = (mark) => ({ scriptSettings: [['shop', [['text', `"${mark}${'x'.repeat(16 << 20)}"`]]]] });

test('changes for a proxy that is still reading are merged, and not queued', async () => {
  const install = await createInstall();
  install.change(large('a'));
  const peer = await install.peer(await install.replica(), {});
  await peer.next('welcome');
  peer.socket.pause();
  for (let i = 1; i <= 1000; i++) install.change({ routes: [route('app', [rule(`/${i}`, 'app')])] });
  peer.socket.resume();
  await peer.next('commit');
  expect((await peer.next('entry')).value.rules[0].matches[0].path.value).toBe('/1000');
  expect(await peer.next('commit')).toEqual({ type: 'commit', number: 1001 });
});

test('a large entry is encoded once for all streams, and no other message cuts into it', async () => {
  const install = await createInstall();
  const replica = await install.replica();
  const peers = await Promise.all([install.peer(replica, {}), install.peer(replica, {})]);
  await Promise.all(peers.map((peer) => peer.next('commit')));
  let encodings = 0;
  const [[key, value]] = large('a').scriptSettings;
  install.change({ scriptSettings: [[key, { toJSON: () => ++encodings && value }]] });
  await once(peers[0].socket, 'data');
  replica.trust('the next bundle');
  for (const peer of peers) {
    expect((await peer.next('entry')).value[0][1]).toHaveLength(value[0][1].length);
    expect(await peer.next('trust')).toMatchObject({ bundle: 'the next bundle' });
  }
  expect(encodings).toBe(1);
});

test("a Pod's oldest stream gives way to its newest", async () => {
  const install = await createInstall();
  const replica = await install.replica({ limits: { streamsPerPod: 1 } });
  const open = async (uid) => {
    install.tokens.set(uid, { serviceAccount: 'infra/public', pod: { namespace: 'infra', name: uid, uid } });
    const peer = await install.peer(replica, { token: uid });
    await peer.next('commit');
    return peer;
  };
  const [, oldest] = [await open('other'), await open('greedy'), await open('greedy')];
  expect(await refusalOf(oldest)).toContain('too many newer streams');
  await expect.poll(replica.connected).toBe(2);
});

test('a proxy that does not read is cut off', async () => {
  const install = await createInstall();
  const replica = await install.replica({ limits: { sendTimeout: 300 }, heartbeatMs: 60_000 });
  const peer = await install.peer(replica, {});
  await peer.next('commit');
  peer.socket.pause();
  expect(replica.connected()).toBe(1);
  install.change(large('a'));
  await expect.poll(replica.connected).toBe(0);
});

test('waiting for a proxy that never acknowledges is capped, and it then counts as lagging', async () => {
  const install = await createInstall();
  const replica = await install.replica({ limits: { ackTimeout: 100 } });
  await (await install.peer(replica, {})).next('commit');
  await replica.live();
  await expect.poll(() => replica.counts()).toEqual([{ gateway: 'infra/public', connected: 1, lagging: 1 }]);
});

test.each([
  [{ streamsPerGateway: 1 }, 'has 1 proxies here already'],
  [{ connectsPerGateway: { burst: 1, perSecond: 0.001 } }, 'are connecting too often'],
])("%j limits one Gateway's proxies, and no other's", async (limits, reason) => {
  const install = await createInstall();
  const replica = await install.replica({ limits });
  await (await install.peer(replica, {})).next('commit');
  expect(await refusalOf(await install.peer(replica, {}))).toContain(reason);
  await (await install.peer(replica, { token: 'internal' })).next('commit');
});

async function idleConnection({ port }) {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  const closed = new Promise((resolve) => socket.resume().on('close', resolve));
  await once(socket, 'connect');
  return { socket, closed };
}

test('connections that never authenticate give way to a proxy, the oldest first', async () => {
  const install = await createInstall();
  const replica = await install.replica({ limits: { strangers: 2, helloTimeout: 600_000 }, heartbeatMs: 600_000 });
  const [oldest, newer] = [await idleConnection(replica), await idleConnection(replica)];
  await (await install.peer(replica, {})).next('commit');
  await oldest.closed;
  expect(newer.socket.destroyed).toBe(false);
});

test.each([{ strangersPerAddress: 1 }, { connectsPerAddress: { burst: 1, perSecond: 0.001 } }])(
  '%j limits one address',
  async (limits) => {
    const replica = await (await createInstall()).replica({ limits });
    const first = await idleConnection(replica);
    await (await idleConnection(replica)).closed;
    expect([first.socket.destroyed, replica.refusals]).toEqual([false, 1]);
  },
);

test('a connection that says nothing is closed, even before its handshake', async () => {
  const replica = await (await createInstall()).replica({ limits: { helloTimeout: 50 }, heartbeatMs: 600_000 });
  await (await idleConnection(replica)).closed;
  expect(replica.refusals).toBe(1);
});

test('reviews run a few at a time, and one whose connection has gone is never made', async () => {
  const [started, finish] = [[], []];
  const review = (token) => new Promise((resolve) => started.push(token) && finish.push(resolve));
  const reviews = new Reviews(review, { reviewsAtOnce: 2, reviewsPerSecond: 1000 });
  const connections = ['a', 'b', 'c', 'd'].map((token) => {
    const ended = new AbortController();
    return { ended, result: reviews.review(token, ended.signal).catch(() => 'cancelled') };
  });
  expect(started).toEqual(['a', 'b']);
  connections[2].ended.abort();
  finish[0]('valid');
  await expect.poll(() => started).toEqual(['a', 'b', 'd']);
  expect([await connections[0].result, await connections[2].result]).toEqual(['valid', 'cancelled']);
});

test('an outage of the API server admits no proxy and ends no stream, but a token that was revoked does', async () => {
  const install = await createInstall();
  let [answer, reviews] = [async () => ({ serviceAccount: 'infra/public' }), 0];
  const reviewToken = () => ++reviews && answer();
  const replica = await install.replica({ reviewToken, limits: { reviewInterval: 20 } });
  const peer = await install.peer(replica, {});
  await peer.next('commit');

  answer = () => Promise.reject(new Error('cannot reach 10.0.0.1'));
  expect(await refusalOf(await install.peer(replica, {}))).toMatch(/cannot review tokens at present; see its log$/);
  const before = reviews;
  await expect.poll(() => reviews).toBeGreaterThan(before + 1);
  expect(replica.connected()).toBe(1);

  answer = async () => ({ refusal: 'the Pod is gone' });
  expect(await refusalOf(peer)).toBe('the Pod is gone');
});

test("a stream cannot be kept alive with another Gateway's token", async () => {
  const install = await createInstall();
  const peer = await install.peer(await install.replica({ limits: { reviewInterval: 20 } }), {});
  await peer.next('commit');
  peer.send({ type: 'token', token: 'internal' });
  expect(await refusalOf(peer)).toContain("another Pod's or ServiceAccount's");
});

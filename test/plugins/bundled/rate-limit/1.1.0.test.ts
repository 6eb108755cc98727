// The tests on a real store are in test/interop/shared-rate-limit.test.ts.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { quotaOf } from '../../../../src/plugins/bundled/rate-limit/1.1.0/quota.ts';
import { TokenBuckets } from '../../../../src/plugins/bundled/rate-limit/token-buckets.ts';
import { deadBackend, echoBackend, rawBackend } from '../../../support/backends.ts';
import { httpRoute, manifest, ref } from '../../../support/manifests.ts';
import { filter, filterPlugin, startScene, through, uses } from '../../scene.ts';
import { expectConfigErrors, PROTOCOLS, secretFindings, shareServe } from '../scene.ts';

const RELEASE = 'rate-limit@1.1.0';
const scene = shareServe(RELEASE);
const ONE = { limit: 1, period: '24h' };
const storeAt = ({ port }, fields = {}) => ({ url: `redis://127.0.0.1:${port}`, ...fields });

describe.each(PROTOCOLS)('on %s', (protocol) => {
  test('without a store it admits exactly its limit, and tells each client what is left', async () => {
    const { send } = await scene.route(protocol, { limit: 5, period: '10h' });
    const answers = await Promise.all(Array.from({ length: 8 }, () => send()));
    const left = answers.map(({ status, headers }) => `${status} ${/;r=(\d);t=7\d{3}$/.exec(headers.ratelimit)[1]}`);
    expect(left.sort()).toEqual(['200 0', '200 1', '200 2', '200 3', '200 4', '429 0', '429 0', '429 0']);
    const { headers } = await send();
    expect(headers['ratelimit-policy']).toBe('"5-per-10h";q=5;w=36000');
    expect(headers.ratelimit).toBe(`"5-per-10h";r=0;t=${headers['retry-after']}`);
  });
});

test("the headers add to a backend's, can be named or turned off, and are not sent to an exempt client", async () => {
  const backend = await echoBackend('app', { headers: { 'ratelimit-policy': '"app";q=9' } });
  const named = await scene.route('HTTP/1.1', { limit: 5, period: '100ms', policyName: 'burst' }, { backend });
  expect((await named.send()).headers['ratelimit-policy']).toBe('"app";q=9, "burst";q=50;w=1');
  const quiet = await scene.route('HTTP/1.1', { ...ONE, responseHeaders: false, status: 503 });
  const exempt = await scene.route('HTTP/1.1', { ...ONE, exempt: ['127.0.0.1'] });
  const answers = [await quiet.send(), await quiet.send(), await exempt.send(), await exempt.send()];
  expect(answers.map(({ status }) => status)).toEqual([200, 503, 200, 200]);
  expect(answers.flatMap(({ headers }) => Object.keys(headers).filter((it) => it.startsWith('rate')))).toEqual([]);
});

test('what is left, and the time to the next token, follow the clock', () => {
  const rate = { interval: 10n, burst: 2 };
  let now = 1000n;
  const buckets = new TokenBuckets(new SharedArrayBuffer(TokenBuckets.bytesFor(16)), rate, () => now);
  const after = (time: bigint) => {
    now += time;
    return Object.values(quotaOf(buckets.charge('a'), rate)).join(' ');
  };
  expect([0n, 3n, 1n, 6n, 100n].map(after)).toEqual(['true 1 10', 'true 0 7', 'false 0 6', 'true 0 10', 'true 1 10']);
});

test.each([
  [{}, [200, 429, 200, 429, 200, 429]],
  [{ header: 'X-Key' }, [200, 200, 429, 200, 200, 429]],
  [{ keyBy: ['header:X-Key'] }, [200, 200, 429, 200, 200, 429]],
  [{ keyBy: ['header:X-Key', 'address'] }, [200, 200, 200, 200, 200, 429]],
  [{ keyBy: ['global'] }, [200, 429, 429, 429, 429, 429]],
])('%j counts by address and header as it says', async (config, expected) => {
  const { from } = await scene.route('HTTP/1.1', { ...ONE, ...config });
  const statuses = [];
  for (const [host, key = ''] of ['1a', '1b', '2a', '2', '3', '3']) {
    statuses.push((await from(`192.0.2.${host}`, { 'x-key': key })).status);
  }
  expect(statuses).toEqual(expected);
});

test('it counts by route, rule and claim, and a request that lacks one is still limited', async () => {
  const plugins = [filterPlugin('sign-in', `onRequest(it) { it.claims = JSON.parse(it.headers.get('x-claims')); }`)];
  const limit = (name: string, ...keyBy: string[]) => filter(name, 'rate-limit', { ...ONE, keyBy }, '1.1.0');
  const rule = (value: string, ...filters) => ({ matches: [{ path: { value } }], filters, backendRefs: [ref('app')] });
  const policy = (name: string, kind: string, targets: string[], spec) =>
    manifest('headgate.dev/v1alpha1', 'TrafficPolicy', name, {
      spec: { targetRefs: targets.map((name) => ({ group: 'gateway.networking.k8s.io', kind, name })), ...spec },
    });
  const objects = [
    [
      limit('route', 'route'),
      limit('rule', 'rule'),
      limit('claim', 'claim:org.id'),
      limit('both', 'route', 'claim:sub'),
    ],
    policy('all', 'Gateway', ['web'], { filters: [{ name: 'limit', ...uses('route') }] }),
    policy('own', 'HTTPRoute', ['rules', 'claim', 'x', 'y'], { disable: ['limit'] }),
    [httpRoute('a', [rule('/a1'), rule('/a2')]), through('b')],
    httpRoute('rules', [rule('/r1', uses('rule')), rule('/r2', uses('rule'))]),
    [filter('sign-in'), through('claim', 'sign-in', 'claim'), ['x', 'y'].map((it) => through(it, 'sign-in', 'both'))],
  ];
  const { send } = await startScene({ plugins, objects, backend: await echoBackend() });
  const requests = [
    ...Object.entries({ '/a1': 200, '/a2': 429, '/b': 200, '/none': 404, '/other': 429 }),
    ...Object.entries({ '/r1': 200, '/r2': 200, '/r1/again': 429 }),
    ['/claim', 200, { org: { id: 1 }, sub: 'ann' }],
    ['/claim', 429, { org: { id: 1 }, sub: 'bob' }],
    ['/claim', 200, { 'org.id': 2 }],
    ['/claim', 200, { org: { id: 'ipv4 2130706433' } }],
    ['/claim', 200, {}],
    ['/claim', 429, { org: { id: '' } }],
    ['/claim', 429, { org: null }],
    ['/x', 200, { sub: 'ann' }],
    ['/x', 200, { sub: 'bob' }],
    ['/y', 200, { sub: 'ann' }],
    ['/x', 429, { sub: 'ann' }],
  ];
  for (const [path, status, claims = {}] of requests) {
    const headers = { 'x-claims': JSON.stringify(claims) };
    expect((await send(path, { headers })).status, `${path} ${headers['x-claims']}`).toBe(status);
  }
});

describe('with a store that does not work', () => {
  const warningFor = async (host: string) => {
    const pattern = new RegExp(`^.*${host.replace('.test', '')}".*the rate limit store has failed.*\\n`, 'm');
    return JSON.parse((await scene.serve.waitFor(pattern, 'stderr'))[0]);
  };
  const answering = (reply: string) => () => rawBackend((wire) => wire.read('\r\n').then(() => wire.send(reply)));

  test.each([
    ['is down', deadBackend, 'ECONNREFUSED'],
    ['is silent', rawBackend, 'within'],
    ['speaks another protocol', answering('HTTP/1.1 400 Bad Request\r\n\r\n'), 'does not answer as Valkey'],
    ['claims huge arrays', answering('*30000000\r\n'.repeat(999)), 'does not answer as Valkey'],
    ['hides an array in a line', answering('+a\rb*30000000\r\n'), 'does not answer as Valkey'],
    ['never ends a line', answering('+'.repeat(5000)), 'does not answer as Valkey'],
    ['sends replies to no command', answering(':1\r\n'.repeat(999)), 'does not answer as Valkey'],
    ['gives no number', answering('+OK\r\n'), 'with a number'],
  ])('it counts locally if the store %s', async (name, start, cause) => {
    const timeout = name === 'is silent' ? '50ms' : '30s';
    const store = storeAt(await start(), { timeout, connectTimeout: timeout });
    const { status, host } = await scene.route('HTTP/1.1', { ...ONE, store });
    expect([await status(), await status()]).toEqual([200, 429]);
    expect(await warningFor(host)).toMatchObject({ store: store.url, cause: expect.stringContaining(cause) });
  });

  test('it refuses if so configured, but not an exempt client', async () => {
    const store = storeAt(await deadBackend(), { onFailure: 'Refuse' });
    const { send, from, app } = await scene.route('HTTP/1.1', { ...ONE, store, exempt: ['192.0.2.1'] });
    expect(await send()).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
    expect([(await from('192.0.2.1')).status, app.requests.length]).toEqual([200, 1]);
  });

  test('a password that the server quotes does not reach the log', async () => {
    const server = await rawBackend(async (wire) => {
      await wire.read('open-sesame');
      wire.send("-ERR unknown command 'AUTH', with args beginning with: 'open-sesame'\r\n");
    });
    const config = (name) => ({ ...ONE, store: storeAt(server, { password: { name }, connectTimeout: '30s' }) });
    const { host } = await scene.route('HTTP/1.1', config, { secret: { password: 'open-sesame' } });
    expect((await warningFor(host)).cause).toBe('it refused the user name or password (ERR)');
    expect(scene.serve.printed.stderr).not.toContain('sesame');
  });

  test('it does not connect to the admin port', async () => {
    const { host } = await scene.route('HTTP/1.1', { ...ONE, store: storeAt({ port: scene.serve.adminPort }) });
    expect((await warningFor(host)).cause).toContain('admin port');
  });
});

test("the store's client is not part of what every Filter loads", () => {
  const folder = new URL(`../../../../dist/plugins/${RELEASE.replace('@', '/')}/`, import.meta.url);
  const loaded = (file: string): string => {
    const code = readFileSync(new URL(file, folder), 'utf8');
    return [code, ...[...code.matchAll(/(?:from|^import) "(\.\/[^"]+)"/gm)].map(([, it]) => loaded(it))].join('\n');
  };
  const lazy = /import\("(\.\/[^"]+)"\)/.exec(loaded('index.js'))[1];
  expect(['index.js', lazy].map((file) => loaded(file).includes('node_modules/ioredis'))).toEqual([false, true]);
});

test('check accepts valid configs and names the field of each invalid one', () => {
  const stored = (fields) => ({ limit: 1, store: { url: 'redis://store', ...fields } });
  const secret = { name: 'store' };
  return expectConfigErrors(RELEASE, [
    [{ limit: 1, keyBy: ['address', 'route', 'rule', 'global', 'header:Host', 'claim:https://a.test/org'] }],
    ...['path', 'claim:', 'claim: sub', 'header:a b', 'header:TE'].map((it) => [{ limit: 1, keyBy: [it] }, 'keyBy[0]']),
    [{ limit: 1, keyBy: [] }, 'keyBy'],
    [{ limit: 1, keyBy: ['route'], header: 'X-Key' }, 'header'],
    [{ limit: 1, policyName: 'a"b' }, 'policyName'],
    [{ limit: 1, period: '25h' }, 'period'],
    ...['redis://a.b:1/', 'valkey://10.0.0.1/15', 'valkeys://[2001:db8::1]:6380'].map((url) => [stored({ url })]),
    ...[
      'store:6379',
      'http://a',
      'redis://:secret@a',
      'redis://a:0',
      'redis://a:65536',
      'redis://a/b',
      'redis://a?b',
    ].map((url) => [stored({ url }), 'store.url']),
    [{ limit: 1, store: {} }, 'store.url'],
    [stored({ url: 'rediss://a', username: secret, password: secret, ca: secret })],
    [stored({ ca: secret }), 'store.ca'],
    [stored({ username: secret }), 'store.username'],
    [stored({ password: 'plain' }), 'store.password'],
    [stored({ timeout: '1ms', connectTimeout: '1m' }), 'store.timeout', 'store.connectTimeout'],
    [stored({ onFailure: 'Allow' }), 'store.onFailure'],
  ]);
});

test('check finds an empty password, and a CA that is no certificate', async () => {
  const config = (name) => ({ limit: 1, store: { url: 'rediss://store', password: { name }, ca: { name } } });
  const findings = await secretFindings(RELEASE, [
    [config, { password: 'a', 'ca.crt': '' }],
    [config, { password: '\n', 'ca.crt': '' }],
    [config, { password: 'a', 'ca.crt': 'text' }],
  ]);
  expect(findings).toEqual([undefined, expect.stringContaining('store.password'), expect.stringContaining('store.ca')]);
});

import { expect, test } from 'vitest';
import { RegexBudget } from '../../../src/proxy/routing/regex-budget.ts';
import { echoBackend } from '../../support/backends.ts';
import { singleRule, startProxy } from '../../support/proxy.ts';

const LONG = 'a'.repeat(4000);

/** `match` takes as long as it is told to on the clock, and gives 200 or the status of its refusal. */
function start() {
  const clock = { now: 0 };
  const time = new RegexBudget(() => clock.now);
  function match(namespace, text, takes, request?) {
    const run = () => Boolean(Object.assign(clock, { now: clock.now + takes }));
    try {
      return time.guardFor(namespace)(run, 500)(text, request) && 200;
    } catch ({ reply }) {
      return reply.status;
    }
  }
  return { clock, match };
}

/** A proxy runs on the real clock, where one stalled match could use up the share. So each request gets a new one. */
async function statusOf(matches, path, headers = {}) {
  const proxy = await startProxy(singleRule(await echoBackend(), { matches }));
  return (await proxy.request(path, { headers })).status;
}

test("a namespace's slow matches get a quarter of the time, and hold up no other namespace", () => {
  const { clock, match } = start();
  let spent = 0;
  while (clock.now < 100_000) {
    if (match('slow', LONG, 50) === 200) spent += 50;
    else clock.now += 10;
    expect(match('other', LONG, 0)).toBe(200);
  }
  expect(spent / clock.now).toBeCloseTo(0.25, 2);
});

test('a namespace in debt still matches short texts, and recovers by itself', () => {
  const { clock, match } = start();
  while (match('slow', LONG, 50) === 200);
  expect([match('slow', LONG, 50), match('slow', '/a', 0.01)]).toEqual([503, 200]);
  clock.now += 1000;
  expect(match('slow', LONG, 50)).toBe(200);
});

test('many small slow matches are refused too, and quick ones never are', () => {
  const { match } = start();
  const outcomes = (namespace, takes) =>
    new Set(Array.from({ length: 50_000 }, () => match(namespace, '/short', takes)));
  expect(outcomes('slow', 0.5)).toEqual(new Set([200, 503]));
  expect(outcomes('quick', 0.004)).toEqual(new Set([200]));
});

test('a pause of the thread is not charged to a small match', () => {
  const { match } = start();
  expect([match('app', '/a', 60_000), match('app', LONG, 1)]).toEqual([200, 200]);
});

test('a cookie of 32 KiB is matched, and a text too long for its pattern gets 431 and not another rule', async () => {
  const matches = [
    { headers: [{ type: 'RegularExpression', name: 'cookie', value: '(.*; )?canary=[a-z0-9]{32}(;.*)?' }] },
    { headers: [{ type: 'RegularExpression', name: 'x-a', value: '[ab]*a[ab]{490}' }] },
    { path: { value: '/' } },
  ];
  const text = 'a'.repeat(32 * 1024);
  expect(await statusOf(matches, '/', { 'x-a': text })).toBe(431);
  expect(await statusOf(matches, '/', { cookie: `a=${text}; canary=${'b'.repeat(32)}` })).toBe(200);
});

test('thousands of quick matches for one request are charged, and a hundred are not', () => {
  function statuses(patterns) {
    const { match } = start();
    const seen = new Set();
    for (let matched = 0; matched < 200_000; matched += patterns) {
      const request = {};
      for (let i = 0; i < patterns; i++) seen.add(match('app', '/short', 0.004, request));
    }
    return seen;
  }
  expect(statuses(5000)).toEqual(new Set([200, 503]));
  expect(statuses(100)).toEqual(new Set([200]));
});

test.each([
  ['/u/[^/]{1,255}', `/u/${'a'.repeat(255)}`, `/u/${'a'.repeat(256)}`],
  ['/[^/]{0,200}/[^/]{0,200}', `/${'a'.repeat(200)}/${'b'.repeat(200)}`, `/a/${'b'.repeat(30_000)}`],
  ['/u/[^/]{1,1000}/.*', `/u/a/${'b'.repeat(30_000)}`, `/u/${'a'.repeat(30_000)}/b`],
  ['.*/[^/]{1,255}', '/abc'.repeat(7000), `/${'a'.repeat(30_000)}`],
])('the path %s takes what it matches and leaves the rest, however long', async (value, hit, miss) => {
  const matches = [{ path: { type: 'RegularExpression', value } }];
  expect([await statusOf(matches, hit), await statusOf(matches, miss)]).toEqual([200, 404]);
});

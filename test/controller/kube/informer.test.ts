import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { resourceOf } from '../../../src/controller/kube/api.ts';
import { Informer } from '../../../src/controller/kube/informer.ts';
import { fakeApi } from './fake-api.ts';

const object = (name, uid = name, resourceVersion = '1') => ({ metadata: { name, uid, resourceVersion } });
const page = (resourceVersion, items, next) => ({ metadata: { resourceVersion, continue: next }, items });

async function start(options) {
  const api = await fakeApi();
  const seen = [];
  const mirror = { put: (key) => seen.push(`+${key}`), remove: (key) => seen.push(`-${key}`) };
  const informer = new Informer(api.client, mirror, api.log, options);
  informer.follow(resourceOf('Namespace'));
  onTestFinished(() => informer.stop());
  return { api, seen, informer };
}

async function watching(items, options) {
  const started = await start(options);
  (await started.api.next()).reply(page('5', items));
  const watch = await started.api.next();
  watch.response.flushHeaders();
  return { ...started, watch };
}

test('it is synced only after the last page, and watches from there', async () => {
  const { api, seen, informer } = await start();
  (await api.next()).reply(page('5', [object('a')], 'more'));
  const second = await api.next();
  expect(second.query).toEqual({ limit: '500', continue: 'more' });
  expect(informer.synced).toBe(false);
  second.reply(page('5', [object('b')]));
  expect((await api.next()).query).toMatchObject({ watch: 'true', resourceVersion: '5', allowWatchBookmarks: 'true' });
  expect([informer.synced, seen]).toEqual([true, ['+a', '+b']]);
});

test('a list that fails half way removes nothing and starts again', async () => {
  const { api, seen, watch } = await watching([object('a'), object('b')]);
  watch.emit('ERROR', { code: 410 });
  (await api.next()).reply(page('9', [object('a')], 'more'));
  (await api.next()).reply({ reason: 'Expired' }, 410);
  expect((await api.next()).query).toEqual({ limit: '500' });
  expect(seen).toEqual(['+a', '+b', '+a']);
});

test('a cut watch resumes from its bookmark, with no list', async () => {
  const { api, seen, watch } = await watching([]);
  watch.emit('BOOKMARK', { metadata: { resourceVersion: '77' } });
  watch.response.end('{"type":"ADDED","obj');
  const probe = await api.next();
  expect(probe.query).toEqual({ limit: '1' });
  probe.reply(page('77', [object('a')], 'more'));
  expect((await api.next()).query).toMatchObject({ watch: 'true', resourceVersion: '77' });
  expect(seen).toEqual([]);
});

test('a watch that lasts until its timeout is renewed with no other call', async () => {
  const { api, watch } = await watching([], { watchSeconds: 1 });
  // Between the timeout and the limit on silence there is too little room for a busy machine.
  const bookmarks = setInterval(() => watch.emit('BOOKMARK', { metadata: { resourceVersion: '5' } }), 100);
  await sleep(watch.query.timeoutSeconds * 1000 + 500);
  clearInterval(bookmarks);
  watch.response.end();
  expect((await api.next()).query).toMatchObject({ watch: 'true' });
});

test('when etcd has gone back behind its resourceVersion, it lists again', async () => {
  const { api, seen, watch } = await watching([object('lost')]);
  watch.emit('BOOKMARK', { metadata: { resourceVersion: '100' } });
  watch.response.end();
  (await api.next()).reply(page('99', []));
  (await api.next()).reply(page('99', [object('restored')]));
  expect((await api.next()).query).toMatchObject({ watch: 'true', resourceVersion: '99' });
  expect(seen).toEqual(['+lost', '+restored', '-lost']);
});

test.each([
  [503, '500'],
  [429, '1'],
])('after a %i, it lists with a limit of %s, since only an absence can hide a restore', async (code, limit) => {
  const { api, watch } = await watching([]);
  watch.response.end();
  (await api.next()).reply({}, code);
  expect((await api.next()).query).toEqual({ limit });
});

test.each([{ code: 410 }, { code: 504, details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } }])(
  'after $code it lists again, and finds deletions and replacements',
  async (status) => {
    const { api, seen, watch } = await watching([object('kept'), object('gone'), object('replaced')]);
    watch.emit('ERROR', status);
    const list = await api.next();
    seen.length = 0;
    list.reply(page('9', [object('kept'), object('replaced', 'another-uid')]));
    await api.next();
    expect(seen).toEqual(['+kept', '-replaced', '+replaced', '-gone']);
  },
);

test('an event that arrives a byte at a time is read whole', async () => {
  const { seen, watch } = await watching([]);
  for (const byte of Buffer.from(`${JSON.stringify({ type: 'ADDED', object: object('é') })}\n`)) {
    await new Promise((resolve) => watch.response.write(Buffer.of(byte), resolve));
  }
  await expect.poll(() => seen).toEqual(['+é']);
});

test('a silent connection is noticed and replaced', async () => {
  const { api, informer } = await watching([], { watchSeconds: 1 });
  const again = await api.next();
  expect(informer.healthy).toBe(false);
  expect(api.logs.at(-1).cause).toContain('silent');
  again.reply(page('5', []));
  (await api.next()).response.flushHeaders();
  await expect.poll(() => informer.healthy).toBe(true);
});

test('it retries after error responses, and waits as long as Retry-After says', async () => {
  const { api, seen } = await start();
  (await api.next()).response.writeHead(502).end('<html>');
  const throttled = await api.next();
  throttled.reply({}, 429, { 'Retry-After': '1' });
  const retry = await api.next();
  expect(retry.at - throttled.at).toBeGreaterThan(1000);
  retry.reply(page('5', [object('a')]));
  await expect.poll(() => seen).toEqual(['+a']);
});

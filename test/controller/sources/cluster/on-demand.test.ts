import { expect, onTestFinished, test } from 'vitest';
import { Source } from '../../../../src/controller/engine/collection.ts';
import { Graph } from '../../../../src/controller/engine/graph.ts';
import { LoadGate } from '../../../../src/controller/sources/cluster/load-gate.ts';
import { OnDemand } from '../../../../src/controller/sources/cluster/on-demand.ts';
import { fakeApi } from '../../kube/fake-api.ts';

const secret = (value, resourceVersion = '1') => ({ metadata: { resourceVersion }, data: { value } });

/** A listener that reads `web/a`. `results` is what the graph's users were shown. */
async function start(maxHoldMs = 60_000, expected = undefined) {
  const api = await fakeApi();
  const graph = new Graph((error) => expect.unreachable(String(error)));
  const [listeners, secrets] = [new Source(), new Source()];
  const gate = new LoadGate(graph, maxHoldMs);
  const loader = new OnDemand('Secret', secrets, { client: api.client, graph, gate, log: api.log });
  const read = (key, fetch) => fetch.get(secrets, key)?.data.value ?? 'missing';
  const changes = graph.derive('certificates', listeners, read).feed();
  const results = [];
  graph.onSettled(() => results.push(...changes().map(([, value]) => value)));
  listeners.set('https', 'web/a');
  if (expected) void loader.preload(new Set(expected), () => graph.start());
  else graph.start();
  onTestFinished(() => loader.stop());
  return { api, graph, listeners, secrets, loader, results };
}

async function loaded(maxHoldMs) {
  const started = await start(maxHoldMs);
  (await started.api.next()).reply(secret('A'));
  await expect.poll(() => started.results).toEqual(['A']);
  return started;
}

test('the first result waits for its Secrets, past failures and past the limit on a hold', async () => {
  const { api, results } = await start(1);
  (await api.next()).reply({}, 500);
  (await api.next()).reply(secret('A'));
  await expect.poll(() => results).toEqual(['A']);
});

test('preloaded Secrets cost one compilation, and those that nothing reads neither stay nor hold it up', async () => {
  const { api, graph, secrets, results } = await start(60_000, ['web/a', 'web/unread', 'web/failing', 'web/No name']);
  api.answer = (call) => (call.path.endsWith('failing') ? call.reply({}, 403) : call.reply(secret('A')));
  await expect.poll(() => results).toEqual(['A']);
  expect(graph.transforms).toBe(1);
  await expect.poll(() => [...secrets.entries()].map(([key]) => key)).toEqual(['web/a']);
});

test('switching to another Secret never reports it missing, and the old one is dropped', async () => {
  const { api, listeners, secrets, results } = await loaded();
  listeners.set('https', 'web/b');
  (await api.next()).reply(secret('B'));
  await expect.poll(() => results).toEqual(['A', 'B']);
  expect([...secrets.entries()].map(([key]) => key)).toEqual(['web/b']);
});

test('a read that hangs holds later results only for a while', async () => {
  const { api, listeners, results } = await loaded(20);
  listeners.set('https', 'web/b');
  const read = await api.next();
  await expect.poll(() => results).toEqual(['A', 'missing']);
  read.reply(secret('B'));
  await expect.poll(() => results).toEqual(['A', 'missing', 'B']);
});

test('a failed second read keeps the last content', async () => {
  const { api, loader, results } = await loaded();
  loader.put('web/a', secret('', '2'));
  (await api.next()).reply({}, 500);
  (await api.next()).reply(secret('A2', '2'));
  await expect.poll(() => results).toEqual(['A', 'A2']);
});

test('a deleted Secret goes even if it cannot be read', async () => {
  const { api, loader, results } = await loaded();
  loader.remove('web/a');
  (await api.next()).reply({}, 500);
  await expect.poll(() => results).toEqual(['A', 'missing']);
});

test('a Secret created and deleted while the watch was down is dropped at the next list', async () => {
  const { api, loader, results } = await loaded();
  loader.listed();
  (await api.next()).reply({}, 404);
  await expect.poll(() => results).toEqual(['A', 'missing']);
});

test('a list of its namespace has a Secret read again, as a restored etcd reuses resourceVersions', async () => {
  const { api, loader, results } = await loaded();
  loader.put('web/a', secret(''));
  loader.listed('web');
  (await api.next()).reply(secret('restored'));
  await expect.poll(() => results).toEqual(['A', 'restored']);
});

test('an unrelated Secret and an impossible name cause no call', async () => {
  const { api, listeners, loader, results } = await loaded();
  loader.put('web/unrelated', secret(''));
  listeners.set('https', 'web/..');
  await expect.poll(() => results).toEqual(['A', 'missing']);
  expect(api.calls).toHaveLength(1);
});

test("a flood of references in one namespace does not keep another's read waiting", async () => {
  const { api, listeners, results } = await loaded(20);
  for (let i = 0; i < 100; i++) listeners.set(`noisy-${i}`, `noisy/${i}`);
  await expect.poll(() => results).toHaveLength(101);
  listeners.set('https', 'web/b');
  await expect.poll(() => results).toHaveLength(102);

  for (let answered = 0; answered < 16; answered++) (await api.next()).reply(secret('N'));
  expect(api.calls.map(({ path }) => path)).toContainEqual(expect.stringContaining('/web/secrets/b'));
});

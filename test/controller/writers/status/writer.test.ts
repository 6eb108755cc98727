import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { createSources, Source } from '../../../../src/controller/engine/collection.ts';
import { Graph } from '../../../../src/controller/engine/graph.ts';
import { KIND_NAMES } from '../../../../src/controller/resources/kinds.ts';
import { CONTROLLER_NAME } from '../../../../src/controller/resources/names.ts';
import { DEGRADED } from '../../../../src/controller/resources/status.ts';
import { trim } from '../../../../src/controller/sources/cluster/trim.ts';
import { StatusWriter } from '../../../../src/controller/writers/status/writer.ts';
import { fakeApi } from '../../kube/fake-api.ts';

const SERVED = { version: 'v1' };
const accepted = (message) => [
  { type: 'Accepted', status: 'True', reason: 'Accepted', message, observedGeneration: 1 },
];
const stored = (call) => call.reply({ metadata: { resourceVersion: 'newer' } });
const nameOf = (call) => call.path.split('/').at(-2);

async function start(ingress = undefined) {
  const api = await fakeApi();
  const graph = new Graph((error) => expect.unreachable(String(error)));
  const store = createSources(KIND_NAMES);
  const statuses = new Source();
  const mirrors = {};
  const cluster = { mirror: (kind, mirror) => Object.assign(mirrors, { [kind]: mirror }), served: () => SERVED };
  const lease = { held: true };
  const leadership = { held: () => lease.held, onAcquired: (acquire) => Object.assign(lease, { acquire }) };
  const writer = new StatusWriter({
    client: api.client,
    controllerName: CONTROLLER_NAME,
    cluster,
    leadership,
    graph,
    store,
    statuses,
    ingress,
    log: api.log,
    onWrite: () => (api.writes = (api.writes ?? 0) + 1),
  });
  onTestFinished(() => void writer.stop());
  return {
    api,
    graph,
    lease,
    event(name, resourceVersion, { kind = 'HTTPRoute', generation = 1, status, annotations } = {}) {
      const object = { metadata: { name, uid: name, generation, resourceVersion, annotations }, spec: {}, status };
      store[kind].set(name, trim(kind, object));
      mirrors[kind]?.put(name, object);
    },
    publish(name, addresses) {
      const owned = { shape: 'ingress', conditions: accepted(''), addresses };
      statuses.set(`Ingress/${name}`, { kind: 'Ingress', name, uid: name, generation: 1, owned });
    },
    desire(name, message = '', kind = 'HTTPRoute') {
      const conditions = accepted(message);
      const parents = [{ parentRef: { name: 'edge' }, conditions }];
      const owned = kind === 'HTTPRoute' ? { shape: 'parents', parents } : { shape: 'conditions', conditions };
      statuses.set(`${kind}/${name}`, { kind, name, uid: name, generation: 1, owned });
    },
    degrade(name) {
      const status = structuredClone(statuses.peek(`HTTPRoute/${name}`));
      const condition = { ...accepted('')[0], type: DEGRADED };
      status.owned.parents[0].conditions.push(condition);
      statuses.set(`HTTPRoute/${name}`, { ...status, problems: [{ condition, problems: [] }] });
    },
  };
}

/** Work is done in order, so if this write is the next call, nothing was written before it. */
async function expectNoWrite({ api, graph, event, desire }) {
  const before = api.calls.length;
  event('marker', '1');
  desire('marker');
  graph.flush();
  stored(await api.next());
  expect(api.calls.slice(before).map(nameOf)).toEqual(['marker']);
}

test('after a conflict it waits for the newer object, and writes only the newest value', async () => {
  const writer = await start();
  const { api, graph, event, desire } = writer;
  event('a', '1');
  desire('a', 'first');
  graph.flush();
  const first = await api.next();
  expect(first.body[0]).toEqual({ op: 'replace', path: '/metadata/resourceVersion', value: '1' });
  for (const message of ['second', 'third']) {
    desire('a', message);
    graph.flush();
  }
  first.reply({}, 409);
  await expectNoWrite(writer);
  event('a', '2');
  expect((await api.next()).body).toMatchObject([
    { value: '2' },
    { value: { parents: [{ conditions: accepted('third') }] } },
  ]);
});

test('an object that a restore of etcd takes back to before our write is written again', async () => {
  const { api, graph, event, desire } = await start();
  event('a', '7');
  desire('a');
  graph.flush();
  stored(await api.next());
  await expect.poll(() => api.writes).toBe(1);
  event('a', '7');
  expect((await api.next()).body[0].value).toBe('7');
});

test('a part from an older generation is not written', async () => {
  const writer = await start();
  writer.event('a', '1', { generation: 2 });
  writer.desire('a');
  await expectNoWrite(writer);
});

test('our entry is not taken for stale before its route has been compiled', async () => {
  const writer = await start();
  const conditions = accepted('').map((condition) => ({ ...condition, lastTransitionTime: '2026-01-01T00:00:00Z' }));
  const status = { parents: [{ parentRef: { name: 'edge' }, controllerName: CONTROLLER_NAME, conditions }] };
  writer.event('a', '1', { status });
  writer.lease.acquire();
  await new Promise(setImmediate);
  writer.desire('a');
  await expectNoWrite(writer);
});

test('work that was queued before the Lease ran out waits until it is held again', async () => {
  const { api, graph, lease, event, desire } = await start();
  event('a', '1');
  desire('a');
  graph.flush();
  lease.held = false;
  await new Promise(setImmediate);
  event('a', '2');
  lease.held = true;
  lease.acquire();
  expect((await api.next()).body[0].value).toBe('2');
});

test('writes are bounded, and a class goes ahead of waiting routes', async () => {
  const { api, graph, event, desire } = await start();
  for (let i = 0; i < 1000; i++) {
    event(`r${i}`, '1');
    desire(`r${i}`);
  }
  graph.flush();
  const inFlight = await Promise.all(Array.from({ length: 16 }, api.next));
  event('headgate', '1', { kind: 'GatewayClass' });
  desire('headgate', '', 'GatewayClass');
  graph.flush();
  stored(inFlight[0]);
  (await api.next()).reply({ spec: { versions: [] } });
  expect(nameOf(await api.next())).toBe('headgate');
  expect(api.calls).toHaveLength(18);
});

test('a 429 pauses every write for as long as it asks', async () => {
  const { api, graph, event, desire } = await start();
  event('a', '1');
  desire('a');
  graph.flush();
  const throttled = await api.next();
  throttled.reply({}, 429, { 'Retry-After': '1' });
  await expect.poll(() => api.logs).toHaveLength(1);
  event('b', '1');
  desire('b');
  graph.flush();
  expect((await api.next()).at - throttled.at).toBeGreaterThan(1000);
});

test('a write that the API server drops is not repeated', async () => {
  const writer = await start();
  writer.event('a', '1');
  writer.desire('a');
  writer.graph.flush();
  const write = await writer.api.next();
  writer.lease.acquire();
  write.reply({ metadata: { resourceVersion: '1' } });
  await expectNoWrite(writer);
});

test('a controller that keeps erasing our entry is answered with growing backoff', async () => {
  const { api, graph, event, desire } = await start();
  event('a', '0');
  desire('a');
  graph.flush();
  for (let round = 1; round <= 5; round++) {
    stored(await api.next());
    event('a', String(round));
  }
  expect(api.calls[4].at - api.calls[3].at).toBeGreaterThan(750);
});

const ADDRESSES = [
  { type: 'IPAddress', value: '192.0.2.1' },
  { type: 'Hostname', value: 'lb.test' },
];
const ofClass = (name, ingress = undefined) => ({
  kind: 'Ingress',
  annotations: { 'kubernetes.io/ingress.class': name },
  status: { loadBalancer: { ingress } },
});

test("an Ingress's addresses are written again when they are erased, with growing backoff", async () => {
  const { api, graph, event, publish } = await start({ classes: ['nginx'], publishStatus: true });
  event('a', '0', ofClass('nginx'));
  publish('a', ADDRESSES);
  graph.flush();
  for (let round = 1; round <= 5; round++) {
    const write = await api.next();
    expect(write.path).toBe('/apis/networking.k8s.io/v1/ingresses/a/status');
    expect(write.body[1].value).toEqual([{ ip: '192.0.2.1' }, { hostname: 'lb.test' }]);
    stored(write);
    event('a', String(round), ofClass('nginx'));
  }
  expect(api.calls[4].at - api.calls[3].at).toBeGreaterThan(750);
});

test.each([
  ['publishing is off', false, 'nginx', ADDRESSES],
  ['the Gateway has no address', true, 'nginx', []],
  ['an annotation has just given it to another class', true, 'other', ADDRESSES],
])("an Ingress's status is left alone if %s", async (_case, publishStatus, name, addresses) => {
  const writer = await start({ classes: ['nginx'], publishStatus });
  writer.event('a', '1', ofClass(name, [{ ip: '192.0.2.9' }]));
  writer.publish('a', addresses);
  await expectNoWrite(writer);
});

test('Degraded is written only if it lasts', async () => {
  const writer = await start();
  const { api, graph, event, desire, degrade } = writer;
  const conditions = [{ ...accepted('')[0], lastTransitionTime: '2026-01-01T00:00:00Z' }];
  const status = { parents: [{ parentRef: { name: 'edge' }, controllerName: CONTROLLER_NAME, conditions }] };
  for (const name of ['brief', 'lasting']) {
    event(name, '1', { status });
    desire(name);
  }
  graph.flush();
  await nextTurn();
  for (const name of ['brief', 'lasting']) degrade(name);
  graph.flush();
  await nextTurn();
  desire('brief');
  await expectNoWrite(writer);
  expect(nameOf(await api.next())).toBe('lasting');
});

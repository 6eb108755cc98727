import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createLogger } from '../../../src/base/telemetry/logger.ts';
import { ApiError, ConnectionError } from '../../../src/controller/kube/errors.ts';
import { LeaderElection } from '../../../src/controller/kube/leader.ts';

// The election is all about time, so it runs on a fake clock with its real terms, against a Lease in memory.
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const OUTAGE = () => Promise.reject(new ConnectionError('no route'));
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function createCluster() {
  let version = 0;
  const replicas = [];
  const cluster = {
    lease: undefined,
    store(lease) {
      cluster.lease = JSON.parse(JSON.stringify(lease));
      cluster.lease.metadata.resourceVersion = String(++version);
      return structuredClone(cluster.lease);
    },
    edit: (spec) => cluster.store({ ...cluster.lease, spec: { ...cluster.lease.spec, ...spec } }),
    leaders: () => replicas.filter(({ election }) => election.held()).map(({ identity }) => identity),
    /** Lets time pass, and fails if two replicas lead at once. */
    async pass(ms) {
      for (let passed = 0; passed < ms; passed += 100) {
        await vi.advanceTimersByTimeAsync(100);
        expect(cluster.leaders().length).toBeLessThan(2);
      }
    },
    /** A replica's `network` gets each call's verb, and a function that delivers the call. */
    start(identity, options = {}) {
      const replica = { identity, acquired: 0, network: (_verb, deliver) => deliver() };
      const call = (verb, target, { body }) =>
        // The watch is left hanging, since the election must not depend on it.
        verb === 'list' ? new Promise(() => {}) : replica.network(verb, async () => answer(verb, target, body));
      const settings = { namespace: 'edge', name: 'headgate', identity, ...options };
      replica.election = new LeaderElection({ call }, settings, createLogger('silent'));
      replica.election.onAcquired(() => replica.acquired++);
      replica.election.start();
      replicas.push(replica);
      return replica;
    },
  };
  function answer(verb, target, body) {
    const { lease } = cluster;
    if (!lease && verb !== 'create') throw new ApiError(404, {}, { verb, target });
    if (verb === 'get') return structuredClone(lease);
    if (lease?.metadata.resourceVersion !== body.metadata.resourceVersion)
      throw new ApiError(409, {}, { verb, target });
    return cluster.store(body);
  }
  return cluster;
}

async function startPair() {
  const cluster = createCluster();
  const [a, b] = [cluster.start('a'), cluster.start('b')];
  await cluster.pass(100);
  expect(cluster.leaders()).toEqual(['a']);
  return { cluster, a, b };
}

test('of two replicas that start together, one acquires the Lease and keeps renewing it', async () => {
  const { cluster, a, b } = await startPair();
  const { acquireTime } = cluster.lease.spec;
  await cluster.pass(60_000);
  expect([cluster.leaders(), a.acquired, b.acquired]).toEqual([['a'], 1, 0]);
  expect(cluster.lease.spec).toMatchObject({ holderIdentity: 'a', acquireTime, leaseTransitions: 0 });
  expect(Date.now() - Date.parse(cluster.lease.spec.renewTime)).toBeLessThanOrEqual(2000);
});

test('a leader that is cut off steps down 5 s before another takes over, and stays down', async () => {
  const { cluster, a } = await startPair();
  const { network } = a;
  a.network = OUTAGE;
  await cluster.pass(9800);
  expect(cluster.leaders()).toEqual(['a']);
  await cluster.pass(200);
  expect(cluster.leaders()).toEqual([]);
  await cluster.pass(4800);
  expect(cluster.leaders()).toEqual([]);
  await cluster.pass(2200);
  a.network = network;
  await cluster.pass(30_000);
  expect([cluster.leaders(), cluster.lease.spec.leaseTransitions]).toEqual([['b'], 1]);
});

test('a term counts from when the renewal was sent, however late its reply comes', async () => {
  const { cluster, a } = await startPair();
  a.network = (_verb, deliver) => {
    a.network = OUTAGE;
    return deliver().finally(() => sleep(14_000));
  };
  await cluster.pass(30_000);
  expect([cluster.leaders(), a.acquired]).toEqual([['b'], 1]);
});

test('a short outage changes nothing; after a long one, one replica acquires the Lease', async () => {
  const { cluster, a, b } = await startPair();
  const { network } = a;
  const outage = async (ms) => {
    a.network = b.network = OUTAGE;
    await cluster.pass(ms);
    a.network = b.network = network;
    return cluster.leaders();
  };
  expect(await outage(6000)).toEqual(['a']);
  await cluster.pass(20_000);
  expect(a.acquired + b.acquired).toBe(1);
  expect(await outage(60_000)).toEqual([]);
  await cluster.pass(2100);
  expect([cluster.leaders().length, a.acquired + b.acquired]).toEqual([1, 2]);
});

test('a renewal whose reply is lost does not cost the Lease', async () => {
  const { cluster, a } = await startPair();
  const { network } = a;
  a.network = (_verb, deliver) => {
    a.network = network;
    return deliver().then(OUTAGE);
  };
  await cluster.pass(30_000);
  expect([cluster.leaders(), a.acquired]).toEqual([['a'], 1]);
});

test('a leader that stops is out at once, and its successor does not wait for the term', async () => {
  const { cluster, a } = await startPair();
  const stopped = a.election.stop();
  expect(cluster.leaders()).toEqual([]);
  await stopped;
  await cluster.pass(2100);
  expect(cluster.leaders()).toEqual(['b']);
});

test('the Lease is released even if it was edited since the last renewal', async () => {
  const { cluster, a } = await startPair();
  cluster.edit({});
  await a.election.stop();
  expect(cluster.lease.spec.holderIdentity).toBeUndefined();
});

test("neither a follower nor a deposed leader releases another's Lease", async () => {
  const { cluster, a, b } = await startPair();
  await b.election.stop();
  expect(cluster.lease.spec.holderIdentity).toBe('a');
  cluster.edit({ holderIdentity: 'c' });
  await a.election.stop();
  expect(cluster.lease.spec.holderIdentity).toBe('c');
});

test('it stops even if the Lease cannot be released', async () => {
  const { cluster, a } = await startPair();
  a.network = OUTAGE;
  await a.election.stop();
  expect([cluster.leaders(), cluster.lease.spec.holderIdentity]).toEqual([[], 'a']);
});

test('a leader that finds another holder steps down in that round', async () => {
  const { cluster } = await startPair();
  cluster.edit({ holderIdentity: 'c' });
  await cluster.pass(2000);
  expect(cluster.leaders()).toEqual([]);
});

test('a leader that loses the race for its cleared Lease steps down in that round', async () => {
  const cluster = createCluster();
  const a = cluster.start('a');
  await cluster.pass(100);
  cluster.edit({ holderIdentity: undefined });
  a.network = (verb, deliver) => deliver().finally(() => verb === 'get' && cluster.edit({ holderIdentity: 'c' }));
  await cluster.pass(2000);
  expect(cluster.leaders()).toEqual([]);
});

test('a deleted Lease is made again by its holder, and not by a follower', async () => {
  const { cluster, a } = await startPair();
  const { network } = a;
  a.network = OUTAGE;
  cluster.lease = undefined;
  await cluster.pass(6000);
  expect(cluster.lease).toBeUndefined();
  a.network = network;
  await cluster.pass(2000);
  expect([cluster.leaders(), cluster.lease.spec.holderIdentity, a.acquired]).toEqual([['a'], 'a', 1]);
});

test("a newcomer waits out a dead holder's own term, whatever its clock said, and keeps its annotations", async () => {
  const cluster = createCluster();
  const spec = { holderIdentity: 'dead', leaseDurationSeconds: 30, renewTime: '2001-01-01T00:00:00.000000Z' };
  cluster.store({ metadata: { name: 'headgate', annotations: { theirs: 'kept' } }, spec });
  cluster.start('a', { annotations: { ours: 'added' } });
  await cluster.pass(29_900);
  expect(cluster.leaders()).toEqual([]);
  await cluster.pass(200);
  expect([cluster.leaders(), cluster.lease.metadata.annotations]).toEqual([['a'], { theirs: 'kept', ours: 'added' }]);
});

test('a renewal is seen even if a restored etcd gives it a resourceVersion that was used before', async () => {
  const cluster = createCluster();
  cluster.store({ metadata: { name: 'headgate' }, spec: { holderIdentity: 'old', renewTime: '1' } });
  cluster.start('a');
  await cluster.pass(13_000);
  cluster.lease.spec = { holderIdentity: 'new', renewTime: '2' };
  await cluster.pass(10_000);
  expect(cluster.leaders()).toEqual([]);
});

// Several threads' views of one upstream's shared memory, stepped by hand, so that each order of events is certain.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { RequestSlots } from '../../../src/proxy/upstreams/request-slots.ts';
import { RetryCounts } from '../../../src/proxy/upstreams/retry-counts.ts';
import { SlotCounts } from '../../../src/proxy/upstreams/slot-counts.ts';
import { stopClock } from './scene.ts';

function twoThreads(maxRequests) {
  const memory = SlotCounts.allocate(2);
  const threads = [new RequestSlots(0), new RequestSlots(1)];
  for (const slots of threads) slots.configure('app', { maxRequests, maxQueued: 100, queueTimeout: 3_600_000 }, memory);
  const served = [];
  function wait(thread, name) {
    expect(threads[thread].take()).toBe(false);
    const waiter = threads[thread].wait(() => served.push(name));
    onTestFinished(() => waiter.leave());
    return waiter;
  }
  return { threads, counts: new SlotCounts(memory), served, wait };
}

test('a freed slot goes to the oldest request of any thread, so a busy thread starves no other', async () => {
  const { threads, served, wait } = twoThreads(1);
  const arrivals = [0, 1, 0, 0, 1, 1, 0];
  expect(threads[0].take()).toBe(true);
  for (const [i, thread] of arrivals.entries()) wait(thread, i);
  for (const [i, holder] of [0, ...arrivals.slice(0, -1)].entries()) {
    threads[holder].release();
    expect(threads[holder].take()).toBe(false);
    await expect.poll(() => served.length, { interval: 1 }).toBe(i + 1);
  }
  expect(served).toEqual([...arrivals.keys()]);
});

test('a thread that does not run holds up one slot, until it is cleared', async () => {
  const { threads, counts, served, wait } = twoThreads(3);
  counts.add(1, 'admitted', 10);
  counts.setOldest(1, counts.nextTicket());
  expect([threads[0].take(), threads[0].take()]).toEqual([true, true]);
  wait(0, 'third');
  await nextTurn();
  expect(served).toEqual([]);
  counts.clear(1);
  await expect.poll(() => served).toEqual(['third']);
  expect([counts.total('inFlight'), counts.total('admitted')]).toEqual([3, 3]);
});

test("a request that leaves the queue passes its claim to another thread's", async () => {
  const { threads, served, wait } = twoThreads(1);
  threads[0].take();
  const leaving = wait(0, 'leaving');
  wait(1, 'staying');
  await nextTurn();
  threads[0].release();
  leaving.leave();
  await expect.poll(() => served).toEqual(['staying']);
});

test("one thread's requests earn retries for another, and both draw on one minimum rate", () => {
  const pass = stopClock();
  const budget = { percent: 20, interval: 10_000, minRetries: 2, minInterval: 1000 };
  const counts = new RetryCounts(RetryCounts.allocate(2), budget);
  const granted = () => Array.from({ length: 50 }, (_, i) => counts.tryRetry(i % 2)).filter(Boolean).length;
  for (let i = 0; i < 80; i++) counts.countRequest(0);
  expect(granted()).toBe(20);
  pass(900);
  expect(granted()).toBe(0);
  pass(300);
  expect(granted()).toBe(2);
  for (let i = 0; i < 80; i++) counts.countRequest(1);
  pass(11_000);
  expect(granted()).toBe(2);
});

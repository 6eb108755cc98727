import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Source } from '../../../src/controller/engine/collection.ts';
import { Graph } from '../../../src/controller/engine/graph.ts';

let now;
beforeEach(() => {
  now = 0;
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  vi.spyOn(performance, 'now').mockImplementation(() => now);
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** Each job takes as long as it says. */
function start() {
  const graph = new Graph((error) => expect.unreachable(String(error)));
  const jobs = new Source();
  const work = ({ ms }) => {
    now += ms;
    return ms;
  };
  const done = graph.derive('jobs', jobs, work, { ownerOf: ({ owner }) => owner });
  graph.enableThrottling();
  function after(ms) {
    now += ms;
    vi.advanceTimersByTime(ms);
    graph.start();
    graph.stop();
    return Object.fromEntries(done.entries());
  }
  return { graph, jobs, after };
}

test("an owner's slow transforms are spread out, and another's run meanwhile", () => {
  const { graph, jobs, after } = start();
  for (const key of ['a', 'b', 'c']) jobs.set(key, { owner: 'noisy', ms: 1000 });
  jobs.set('quiet', { owner: 'quiet', ms: 1 });
  expect(after(0)).toEqual({ a: 1000, quiet: 1 });
  expect([graph.isThrottled('noisy'), graph.isThrottled('quiet')]).toEqual([true, false]);
  expect(after(1000)).toEqual({ a: 1000, quiet: 1 });
  expect(after(2000)).toEqual({ a: 1000, b: 1000, quiet: 1 });
  expect(after(3000)).toEqual({ a: 1000, b: 1000, c: 1000, quiet: 1 });
  expect(graph.isThrottled('noisy')).toBe(false);
});

test('an edit that waits keeps its last output, and a deletion does not wait', () => {
  const { jobs, after } = start();
  jobs.set('edited', { owner: 'noisy', ms: 1 });
  jobs.set('deleted', { owner: 'noisy', ms: 1000 });
  after(0);
  jobs.set('edited', { owner: 'noisy', ms: 2 });
  jobs.delete('deleted');
  expect(after(0)).toEqual({ edited: 1 });
  expect(after(3000)).toEqual({ edited: 2 });
});

test('any number of ordinary transforms run in one flush', () => {
  const { jobs, after } = start();
  for (let i = 0; i < 5000; i++) jobs.set(`job-${i}`, { owner: 'large', ms: 2 });
  expect(Object.keys(after(0))).toHaveLength(5000);
});

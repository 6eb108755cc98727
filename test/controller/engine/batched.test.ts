import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { batched } from '../../../src/controller/engine/batched.ts';
import { Source } from '../../../src/controller/engine/collection.ts';
import { Graph } from '../../../src/controller/engine/graph.ts';

const WINDOW_MS = 5;
/** Timers of one duration fire in the order in which they were set. */
const windowEnd = () => sleep(WINDOW_MS);

function start() {
  const graph = new Graph((error) => expect.unreachable(String(error)));
  const source = new Source();
  const changes = graph.derive('doubled', source, (value) => 2 * value).feed();
  const batches = [];
  batched(graph, WINDOW_MS).onSettled(() => batches.push(Object.fromEntries(changes())));
  graph.start();
  onTestFinished(() => graph.stop());
  function change(key, value) {
    source.set(key, value);
    graph.flush();
  }
  return { graph, batches, change };
}

test("a window's flushes arrive as one net change, which the later ones do not put off", async () => {
  const { batches, change } = start();
  const ended = windowEnd();
  change('a', 1);
  change('a', 2);
  change('b', 3);
  expect(batches).toEqual([]);
  await ended;
  expect(batches).toEqual([{ a: 4, b: 6 }]);

  change('a', 5);
  expect(batches).toHaveLength(1);
  await windowEnd();
  expect(batches).toEqual([{ a: 4, b: 6 }, { a: 10 }]);
});

test('a window that ends while the graph is held is delivered as soon as it settles', async () => {
  const { graph, batches, change } = start();
  const release = graph.hold();
  change('a', 1);
  await windowEnd();
  expect(batches).toEqual([]);
  release();
  change('a', 2);
  expect(batches).toEqual([{ a: 4 }]);
});

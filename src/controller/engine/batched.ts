import type { Graph } from './graph.ts';

/**
 * A view of `graph` whose listeners are called once for all flushes in the `windowMs` after a first one. Unlike a
 * debounce, a stream of changes cannot put the call off. They too are called only when the graph has settled.
 */
export function batched(graph: Graph, windowMs: number): Pick<Graph, 'onSettled'> {
  const listeners: (() => void)[] = [];
  let state: 'idle' | 'collecting' | 'due' = 'idle';

  function deliver(): void {
    state = 'idle';
    for (const listener of listeners) listener();
  }

  function endWindow(): void {
    state = 'due';
    if (graph.settled) deliver();
  }

  graph.onSettled(() => {
    if (state === 'due') deliver();
    else if (state === 'idle') {
      state = 'collecting';
      setTimeout(endWindow, windowMs).unref();
    }
  });
  return { onSettled: (listener) => void listeners.push(listener) };
}

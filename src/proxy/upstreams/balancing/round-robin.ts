export interface Weighted {
  /** Above zero. */
  readonly weight: number;
}

interface HeapEntry<T> {
  readonly item: T;
  readonly phase: number;
  turns: number;
  due: number;
}

/**
 * Smooth weighted round robin, by earliest deadline first. In each round, an item of weight w is due at w evenly spaced
 * times. Each item has its own phase offset, so that low-weight items are not picked in a burst.
 */
export class RoundRobin<T extends Weighted> {
  /** In rounds. It survives a change of items, or frequent changes would favour the first of them. */
  #clock = 0;
  #items: readonly T[] = [];
  #cursor = -1;
  /** A min-heap by `due`. Absent if all weights are equal, as they are for a Service. */
  #heap: HeapEntry<T>[] | undefined;

  reset(items: readonly T[]): void {
    this.#items = items;
    this.#heap = undefined;
    if (items.every(({ weight }) => weight === items[0]?.weight)) return;
    this.#clock %= 1;
    const entries = items.map((item, i) => {
      const phase = (i + 0.5) / items.length;
      const turns = Math.floor(this.#clock * item.weight - phase + 1e-6) + 1;
      return { item, phase, turns, due: (turns + phase) / item.weight };
    });
    this.#heap = entries.sort((a, b) => a.due - b.due);
  }

  /** There must be an item. */
  next(): T {
    const heap = this.#heap;
    if (!heap) {
      this.#cursor = (this.#cursor + 1) % this.#items.length;
      return this.#items[this.#cursor] as T;
    }
    const entry = heap[0] as HeapEntry<T>;
    this.#clock = entry.due;
    entry.due = (++entry.turns + entry.phase) / entry.item.weight;
    siftDown(heap, entry);
    return entry.item;
  }
}

function siftDown<T>(heap: HeapEntry<T>[], entry: HeapEntry<T>): void {
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    if (child + 1 < heap.length && (heap[child + 1] as HeapEntry<T>).due < (heap[child] as HeapEntry<T>).due) child++;
    const sooner = heap[child] as HeapEntry<T>;
    if (sooner.due >= entry.due) break;
    heap[at] = sooner;
    at = child;
  }
  heap[at] = entry;
}

export interface Weighted {
  /** Above zero. */
  readonly weight: number;
}

interface Entry<T> {
  readonly item: T;
  readonly phase: number;
  turns: number;
  due: number;
}

/**
 * Smooth weighted round robin. In each round, an item of weight w is due at w evenly spaced moments, and the
 * soonest goes next. Items are out of phase with each other, so that the light ones do not come in a bunch.
 */
export class RoundRobin<T extends Weighted> {
  /** In rounds. It outlasts a change of items, or frequent changes would favour the first of them. */
  #clock = 0;
  #items: readonly T[] = [];
  #cursor = -1;
  /** Soonest first. Equal weights, as every Service has, need none. */
  #heap: Entry<T>[] | undefined;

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
    const entry = heap[0] as Entry<T>;
    this.#clock = entry.due;
    entry.due = (++entry.turns + entry.phase) / entry.item.weight;
    sink(heap, entry);
    return entry.item;
  }
}

/** Moves the entry at the top down to its place. */
function sink<T>(heap: Entry<T>[], entry: Entry<T>): void {
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    if (child + 1 < heap.length && (heap[child + 1] as Entry<T>).due < (heap[child] as Entry<T>).due) child++;
    const sooner = heap[child] as Entry<T>;
    if (sooner.due >= entry.due) break;
    heap[at] = sooner;
    at = child;
  }
  heap[at] = entry;
}

export interface Slotted {
  /** The item's index in its list. It starts as `UNLISTED`. */
  slot: number;
}

export const UNLISTED = -1;

/**
 * An unordered list that adds and deletes in constant time. It is not a Set, because the hash tables that a Set
 * discards keep finished requests alive until a full garbage collection.
 */
export class SlotList<Item extends Slotted> {
  readonly #items: Item[] = [];

  get size(): number {
    return this.#items.length;
  }

  add(item: Item): void {
    if (item.slot === UNLISTED) item.slot = this.#items.push(item) - 1;
  }

  delete(item: Item): void {
    if (item.slot === UNLISTED) return;
    const last = this.#items.pop() as Item;
    if (last !== item) {
      last.slot = item.slot;
      this.#items[last.slot] = last;
    }
    item.slot = UNLISTED;
  }

  filter(predicate: (item: Item) => boolean): Item[] {
    return this.#items.filter(predicate);
  }
}

/** A `SlotList` for items that are in several lists, and so cannot hold their own index. */
export class SharedSlotList<Item> {
  readonly #entries = new SlotList<Slotted & { item: Item }>();

  get size(): number {
    return this.#entries.size;
  }

  /** Returns a function that deletes the item again. */
  add(item: Item): () => void {
    const entry = { slot: UNLISTED, item };
    this.#entries.add(entry);
    return () => this.#entries.delete(entry);
  }

  /** Walks a copy, so the list may change meanwhile. */
  *[Symbol.iterator](): Iterator<Item> {
    for (const { item } of this.#entries.filter(() => true)) yield item;
  }
}

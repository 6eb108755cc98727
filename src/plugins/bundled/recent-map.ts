/**
 * A map that keeps the `size` keys that were used last, and at most twice as many. It drops a whole generation at a
 * time, because a strict LRU order costs a deletion and an insertion for every hit.
 */
export class RecentMap<V extends NonNullable<unknown>> {
  #young = new Map<string, V>();
  #old = new Map<string, V>();

  constructor(private readonly size: number) {}

  get(key: string): V | undefined {
    const young = this.#young.get(key);
    if (young !== undefined) return young;
    const old = this.#old.get(key);
    if (old !== undefined) this.set(key, old);
    return old;
  }

  /** A key that was sliced from a longer string keeps all of that alive, here and in `get`. */
  set(key: string, value: V): void {
    if (this.#young.size >= this.size) {
      this.#old = this.#young;
      this.#young = new Map();
    }
    this.#young.set(key, value);
  }
}

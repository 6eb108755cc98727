const WAITING = 0;
const DROPPED = 1;

/**
 * Counts the records that proxy threads have handed to the main thread, and that are not yet written. It lies in
 * shared memory, so that the bound holds even while the main thread is busy and its messages queue up.
 */
export class Backlog {
  readonly #counts: BigInt64Array;

  constructor(readonly memory = new SharedArrayBuffer(2 * BigInt64Array.BYTES_PER_ELEMENT)) {
    this.#counts = new BigInt64Array(memory);
  }

  get waiting(): number {
    return Number(Atomics.load(this.#counts, WAITING));
  }

  get dropped(): number {
    return Number(Atomics.load(this.#counts, DROPPED));
  }

  /** Reserves `size`, unless that would exceed `limit`. */
  admit(size: number, limit: number): boolean {
    if (Number(Atomics.add(this.#counts, WAITING, BigInt(size))) + size <= limit) return true;
    this.release(size);
    return false;
  }

  release(size: number): void {
    Atomics.sub(this.#counts, WAITING, BigInt(size));
  }

  drop(records: number): void {
    Atomics.add(this.#counts, DROPPED, BigInt(records));
  }
}

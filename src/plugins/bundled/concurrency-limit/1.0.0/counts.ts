// Requests in progress by key, in memory that all threads share. A key hashes to a row of cells. A cell holds a key's
// fingerprint, the epoch in which it was last renewed, and its count, so each change is one compare-and-exchange.
//
// A thread that crashes never releases its requests. So threads renew the cells that they hold, and any other expires.
import { hash, randomBytes } from 'node:crypto';

const ROWS = 8192;
const CELLS_IN_ROW = 16;
/** The first cell of all is the hash's seed. */
const SEED_CELLS = 1;
const COUNT_BITS = 20n;
const EPOCH_BITS = 16n;

export const EPOCH_MS = 15_000;
export const COUNTS_BYTES = (SEED_CELLS + ROWS * CELLS_IN_ROW) * BigUint64Array.BYTES_PER_ELEMENT;

/** One counted request. */
export interface Hold {
  readonly cell: number;
  readonly fingerprint: bigint;
}

export class RequestCounts {
  readonly #cells: BigUint64Array;
  readonly #seed: string;
  readonly #holds = new Set<Hold>();

  /** `clock` gives nanoseconds, and must be the same on every thread. */
  constructor(
    memory: SharedArrayBuffer,
    private readonly limit: number,
    private readonly clock: () => bigint = process.hrtime.bigint,
  ) {
    this.#cells = new BigUint64Array(memory);
    // Secret, so that nobody can choose keys that crowd another's row.
    Atomics.compareExchange(this.#cells, 0, 0n, randomBytes(8).readBigUInt64BE() | 1n);
    this.#seed = `${Atomics.load(this.#cells, 0)} `;
  }

  /** Returns nothing if the key is at its limit, or its row is full. */
  take(key: string): Hold | undefined {
    const digest = hash('sha256', this.#seed + key);
    const row = SEED_CELLS + (Number.parseInt(digest.slice(0, 8), 16) % ROWS) * CELLS_IN_ROW;
    const fingerprint = BigInt(`0x${digest.slice(8, 15)}`);
    for (;;) {
      const { total, cell, value } = this.#read(row, fingerprint);
      if (total >= this.limit || cell === undefined) return undefined;
      const next = this.#pack(fingerprint, countOf(value, this.#epoch()) + 1);
      if (Atomics.compareExchange(this.#cells, cell, value, next) !== value) continue;
      const hold = { cell, fingerprint };
      this.#holds.add(hold);
      // Threads that meet a new key at once may each have taken a cell for it.
      if (this.#read(row, fingerprint).total <= this.limit) return hold;
      this.release(hold);
      return undefined;
    }
  }

  release(hold: Hold): void {
    if (this.#holds.delete(hold)) this.#change(hold, -1);
  }

  /** Call it every `EPOCH_MS`. */
  renew(): void {
    for (const hold of this.#holds) this.#change(hold, 0);
  }

  /** The key's count, and the cell to add to: its own, or else a free one. */
  #read(row: number, fingerprint: bigint): { total: number; cell: number | undefined; value: bigint } {
    const epoch = this.#epoch();
    const found = { total: 0, cell: undefined as number | undefined, value: 0n };
    for (let cell = row; cell < row + CELLS_IN_ROW; cell++) {
      const value = Atomics.load(this.#cells, cell);
      const count = countOf(value, epoch);
      if (count === 0 ? found.cell !== undefined : fingerprintOf(value) !== fingerprint) continue;
      found.total += count;
      found.cell = cell;
      found.value = value;
    }
    return found;
  }

  #change({ cell, fingerprint }: Hold, by: number): void {
    for (;;) {
      const value = Atomics.load(this.#cells, cell);
      const count = countOf(value, this.#epoch());
      if (count === 0 || fingerprintOf(value) !== fingerprint) return;
      if (Atomics.compareExchange(this.#cells, cell, value, this.#pack(fingerprint, count + by)) === value) return;
    }
  }

  #pack(fingerprint: bigint, count: number): bigint {
    return (((fingerprint << EPOCH_BITS) | this.#epoch()) << COUNT_BITS) | BigInt(count);
  }

  #epoch(): bigint {
    return BigInt.asUintN(Number(EPOCH_BITS), this.clock() / BigInt(EPOCH_MS * 1e6));
  }
}

function fingerprintOf(value: bigint): bigint {
  return value >> (EPOCH_BITS + COUNT_BITS);
}

/** Zero for a cell that has expired. */
function countOf(value: bigint, epoch: bigint): number {
  if (value === 0n) return 0;
  // Negative if another thread has read the clock later than this one.
  const age = BigInt.asIntN(Number(EPOCH_BITS), epoch - (value >> COUNT_BITS));
  return age > 2n || age < -1n ? 0 : Number(BigInt.asUintN(Number(COUNT_BITS), value));
}

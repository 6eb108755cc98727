// Token buckets in memory that all threads share. A bucket is one number, the time at which it will be full again
// (the generic cell rate algorithm), so taking a token is one compare-and-exchange and needs no lock.
//
// A key hashes to a row of slots in each of a few tables of growing size, and takes the first slot that is free. So few
// keys touch only the small tables, and the pages of the large ones never become resident.
//
// A slot is two cells: its owner, and the owner's bucket. An owner cell holds the
// key's fingerprint and the epoch in which it was last seen. An epoch is at least as long as a bucket takes to fill,
// so a slot that has been idle for a whole epoch holds a full bucket, and another key can reuse it as it is.
import { hash, randomBytes } from 'node:crypto';
import { memoize } from '../memoize.ts';

const SLOTS_IN_ROW = 32;
/** Rows are half full at capacity, so that few overflow before then. */
const KEYS_IN_ROW = 16;
/** The last cell is the bucket that keys share when the row has no slot for them. */
const ROW_CELLS = 2 * SLOTS_IN_ROW + 1;
/** The first cell of all is the hash's seed. */
const SEED_CELLS = 1;
/** The small tables have short rows, since a key in the last table must be looked for in them all. */
const SLOTS_IN_SMALL_ROW = 4;
const SMALL_ROW_CELLS = 2 * SLOTS_IN_SMALL_ROW;
/** The smallest table is one page. */
const FEWEST_ROWS = 64;
const TABLE_GROWTH = 8;
const EPOCH_BITS = 24n;
const EPOCH_MASK = (1n << EPOCH_BITS) - 1n;
const MIN_EPOCH_NS = 1_000_000_000n;

export interface Rate {
  /** Nanoseconds from one token to the next. */
  interval: bigint;
  burst: number;
}

interface Table {
  /** Its first cell. */
  start: number;
  rows: number;
  rowCells: number;
  slotsInRow: number;
}

interface KeyHash {
  /** Chooses the row. */
  position: number;
  fingerprint: bigint;
}

function hashOf(text: string): KeyHash {
  // A Buffer, or hexadecimal text to parse, would cost as much again as the hash.
  const digest = hash('sha256', text, 'binary');
  return { position: readNumber(digest, 0, 4), fingerprint: BigInt(readNumber(digest, 4, 9)) | 1n };
}

function readNumber(bytes: string, start: number, end: number): number {
  let value = 0;
  for (let i = start; i < end; i++) value = value * 256 + bytes.charCodeAt(i);
  return value;
}

/** The small tables together take at most a quarter of the cells, and the last table takes the rest. */
function layOut(cells: number): Table[] {
  const tables: Table[] = [];
  let start = SEED_CELLS;
  for (let rows = FEWEST_ROWS; start + rows * SMALL_ROW_CELLS <= cells / 4; rows *= TABLE_GROWTH) {
    tables.push({ start, rows, rowCells: SMALL_ROW_CELLS, slotsInRow: SLOTS_IN_SMALL_ROW });
    start += rows * SMALL_ROW_CELLS;
  }
  const rows = Math.floor((cells - start) / ROW_CELLS);
  return [...tables, { start, rows, rowCells: ROW_CELLS, slotsInRow: SLOTS_IN_ROW }];
}

/** Epochs wrap around. It is negative if another thread has read the clock later than this one. */
function epochsBetween(then: bigint, now: bigint): number {
  const unusedBits = 32 - Number(EPOCH_BITS);
  return (Number(now - then) << unusedBits) >> unusedBits;
}

function larger(a: bigint, b: bigint): bigint {
  return a > b ? a : b;
}

export class TokenBuckets {
  readonly #cells: BigUint64Array;
  readonly #tables: readonly Table[];
  readonly #hashOf: (key: string) => KeyHash;
  readonly #interval: bigint;
  readonly #fillTime: bigint;
  readonly #epochLength: bigint;

  static bytesFor(keys: number): number {
    return (SEED_CELLS + Math.ceil(keys / KEYS_IN_ROW) * ROW_CELLS) * BigUint64Array.BYTES_PER_ELEMENT;
  }

  /** `clock` gives nanoseconds, and must be the same on every thread. */
  constructor(
    memory: SharedArrayBuffer,
    { interval, burst }: Rate,
    private readonly clock: () => bigint = process.hrtime.bigint,
  ) {
    // The buffer is of the growable kind, so without a length every access would ask for its size.
    this.#cells = new BigUint64Array(memory, 0, memory.byteLength / BigUint64Array.BYTES_PER_ELEMENT);
    this.#tables = layOut(this.#cells.length);
    this.#interval = interval;
    this.#fillTime = interval * BigInt(burst);
    this.#epochLength = larger(this.#fillTime, MIN_EPOCH_NS);
    // Secret, so that nobody can choose keys that crowd another's row.
    Atomics.compareExchange(this.#cells, 0, 0n, randomBytes(8).readBigUInt64BE() | 1n);
    const seed = `${Atomics.load(this.#cells, 0)} `;
    this.#hashOf = memoize((key) => hashOf(seed + key));
  }

  /** Takes a token and returns zero, or returns the nanoseconds until one is available. */
  take(key: string): bigint {
    return larger(this.charge(key) - this.#fillTime, 0n);
  }

  /**
   * The nanoseconds that the key's bucket needs to fill up after giving a token. If that is longer than an empty one
   * needs, it had no token, and is left as it was.
   */
  charge(key: string): bigint {
    const { position, fingerprint } = this.#hashOf(key);
    let buckets = this.#find(position, fingerprint);
    while (!buckets) buckets = this.#find(position, fingerprint);
    let debt = 0n;
    for (const bucket of buckets) {
      debt = larger(debt, this.#charge(bucket));
      if (debt > this.#fillTime) break;
    }
    return debt;
  }

  /**
   * The key's buckets, or nothing if a row has changed and must be read again. Threads that meet a new key at once
   * go for the same free slot, unless an epoch ends between them. Then the key has two, and both are charged.
   */
  #find(position: number, fingerprint: bigint): number[] | undefined {
    const cells = this.#cells;
    const epoch = (this.clock() / this.#epochLength) & EPOCH_MASK;
    const mine = (fingerprint << EPOCH_BITS) | epoch;
    const buckets: number[] = [];
    let free: [cell: number, owner: bigint] | undefined;
    let rowEnd = 0;
    search: for (const { start, rows, rowCells, slotsInRow } of this.#tables) {
      const row = start + (position % rows) * rowCells;
      rowEnd = row + 2 * slotsInRow;
      for (let cell = row; cell < rowEnd; cell += 2) {
        const owner = Atomics.load(cells, cell);
        const age = epochsBetween(owner & EPOCH_MASK, epoch);
        const idle = owner === 0n || age > 1 || age < -1;
        if (owner >> EPOCH_BITS === fingerprint) {
          if ((idle || age > 0) && Atomics.compareExchange(cells, cell, owner, mine) !== owner) return undefined;
          buckets.push(cell + 1);
        } else if (idle) free ??= [cell, owner];
        // Slots are first used in order, from table to table.
        if (owner === 0n) break search;
      }
    }
    if (buckets.length > 0) return buckets;
    if (!free) return [rowEnd];
    Atomics.compareExchange(cells, free[0], free[1], mine);
    return undefined;
  }

  #charge(bucket: number): bigint {
    for (;;) {
      const fullAt = Atomics.load(this.#cells, bucket);
      // Read second, so that it is never behind the clock of the thread that wrote the cell.
      const now = this.clock();
      const next = larger(fullAt, now) + this.#interval;
      const debt = next - now;
      if (debt > this.#fillTime || Atomics.compareExchange(this.#cells, bucket, fullAt, next) === fullAt) return debt;
    }
  }
}

import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const WORTH_COLLECTING_BYTES = 16 * 1024 * 1024;
/** A collection pauses the thread, so it waits until the load has stayed away for this long. */
const SETTLE_TIME = 5_000;
const SCAVENGE_INTERVAL = 20_000;

/** `last-resort` is slower, and also shrinks the heap. */
type Flavor = 'regular' | 'last-resort';

/** Forces the garbage collections that V8 would run too late, or never. */
export class Collector {
  #peak = 0;
  #lastNearPeak = 0;
  #shedBytes = 0;

  constructor(private readonly collect: (flavor: Flavor) => void = collectGarbage) {}

  /** What was shed stays resident until a full collection, while the budget already lends its room to others. */
  onShed(bytes: number): void {
    this.#shedBytes += bytes;
    if (this.#shedBytes < WORTH_COLLECTING_BYTES) return;
    this.#shedBytes = 0;
    this.collect('regular');
  }

  /** V8 collects only when a thread allocates, so one that has gone quiet would keep the buffers of its last peak. */
  observe(usedBytes: number, now: number): void {
    this.#peak = Math.max(this.#peak, usedBytes);
    if (this.#peak - usedBytes < Math.max(WORTH_COLLECTING_BYTES, this.#peak / 2)) {
      this.#lastNearPeak = now;
    } else if (now - this.#lastNearPeak >= SETTLE_TIME) {
      this.#peak = usedBytes;
      this.collect('last-resort');
    }
  }
}

function exposeGc(): NodeJS.GCFunction {
  setFlagsFromString('--expose-gc');
  return runInNewContext('gc');
}

export function collectGarbage(flavor: Flavor): void {
  exposeGc()({ type: 'major', execution: 'sync', flavor });
}

/**
 * Shrinks a proxy thread's heap, and keeps it small while the thread is idle. Its timers alone would touch every page of
 * its young generation within an hour. A scavenge starts that space afresh, and takes about a millisecond.
 */
export function compactThread(): void {
  const gc = exposeGc();
  gc({ type: 'major', execution: 'sync', flavor: 'last-resort' });
  setInterval(() => gc({ type: 'minor', execution: 'sync' }), SCAVENGE_INTERVAL).unref();
}

export interface Watched {
  /** On the watchdog's clock. */
  deadline: number;
  /** The item's index in the watchdog's array. It starts as `UNWATCHED`. */
  slot: number;
  /** Called on every tick past the deadline, until the deadline is moved or the item is unwatched. */
  onDeadline(): void;
}

export const UNWATCHED = -1;
const TICK = 250;

/**
 * A coarse clock, and one timer for every idle limit of a thread. Moving a deadline is then a single store,
 * where a timer for each request would cost as much as parsing it.
 */
export class Watchdog {
  now = performance.now();
  /** The current time as an HTTP date. */
  date = new Date().toUTCString();
  /** Not a Set: the hash tables that a Set discards keep finished requests alive until a full garbage collection. */
  readonly #watched: Watched[] = [];
  readonly #timer = setInterval(() => this.#tick(), TICK).unref();

  watch(item: Watched): void {
    if (item.slot === UNWATCHED) item.slot = this.#watched.push(item) - 1;
  }

  unwatch(item: Watched): void {
    if (item.slot === UNWATCHED) return;
    const last = this.#watched.pop() as Watched;
    if (last !== item) {
      last.slot = item.slot;
      this.#watched[last.slot] = last;
    }
    item.slot = UNWATCHED;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    // Compare with the previous tick, so that a deadline set from a stale clock never expires early.
    const due = this.now;
    this.now = performance.now();
    this.date = new Date().toUTCString();
    // One item's `onDeadline` may move another's deadline, or unwatch it.
    const isDue = (item: Watched): boolean => item.deadline <= due && item.slot !== UNWATCHED;
    for (const item of this.#watched.filter(isDue)) if (isDue(item)) item.onDeadline();
  }
}

export interface Watched {
  /** On the watchdog's clock. */
  deadline: number;
  /** The watchdog's own note of where it keeps this item. It starts as `UNWATCHED`. */
  slot: number;
  /** Called on every tick past the deadline, until that is moved or the item forgotten. */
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
  /** The present second as an HTTP date. */
  date = new Date().toUTCString();
  /** Not a Set: the tables that one discards hold on to finished requests, until a full collection of the heap. */
  readonly #watched: Watched[] = [];
  readonly #timer = setInterval(() => this.#tick(), TICK).unref();

  watch(item: Watched): void {
    if (item.slot === UNWATCHED) item.slot = this.#watched.push(item) - 1;
  }

  forget(item: Watched): void {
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
    // Judged by the previous tick, so that nothing expires early for having been timed from a stale clock.
    const due = this.now;
    this.now = performance.now();
    this.date = new Date().toUTCString();
    // One item's end may move another's deadline, or have it forgotten.
    const isDue = (item: Watched): boolean => item.deadline <= due && item.slot !== UNWATCHED;
    for (const item of this.#watched.filter(isDue)) if (isDue(item)) item.onDeadline();
  }
}

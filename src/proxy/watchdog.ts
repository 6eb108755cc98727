export interface Watched {
  /** On the watchdog's clock. */
  deadline: number;
  /** Called on every tick past the deadline, until that is moved or the item forgotten. */
  onDeadline(): void;
}

const TICK = 250;

/**
 * A coarse clock, and one timer for every idle limit of a thread. Moving a deadline is then a single store,
 * where a timer for each request would cost as much as parsing it.
 */
export class Watchdog {
  now = performance.now();
  /** The present second as an HTTP date. */
  date = new Date().toUTCString();
  readonly #watched = new Set<Watched>();
  readonly #timer = setInterval(() => this.#tick(), TICK).unref();

  watch(item: Watched): void {
    this.#watched.add(item);
  }

  forget(item: Watched): void {
    this.#watched.delete(item);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    // Judged by the previous tick, so that nothing expires early for having been timed from a stale clock.
    const due = this.now;
    this.now = performance.now();
    this.date = new Date().toUTCString();
    for (const item of this.#watched) if (item.deadline <= due) item.onDeadline();
  }
}

import { SlotList, type Slotted, UNLISTED } from '../../base/slot-list.ts';

export interface Watched extends Slotted {
  /** On the watchdog's clock. */
  deadline: number;
  /** Called on every tick past the deadline, until the deadline is moved or the item is unwatched. */
  onDeadline(): void;
}

export const UNWATCHED = UNLISTED;
/** In milliseconds. The clock is behind by up to this. */
export const TICK = 250;

/**
 * A coarse clock, and one timer for every idle limit of a thread. Moving a deadline is then a single store,
 * where a timer for each request would cost as much as parsing it.
 */
export class Watchdog {
  now = performance.now();
  /** The current time as an HTTP date. */
  date = new Date().toUTCString();
  readonly #watched = new SlotList<Watched>();
  readonly #timer = setInterval(() => this.#tick(), TICK).unref();

  watch(item: Watched): void {
    this.#watched.add(item);
  }

  unwatch(item: Watched): void {
    this.#watched.delete(item);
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

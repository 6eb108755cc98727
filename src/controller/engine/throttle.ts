/** The first milliseconds of a transform are not charged. Ordinary transforms end well within this. */
const FREE_MS = 10;
/** How much slow work an owner may do without waiting. */
const BURST_MS = 250;
/** The fraction of the thread's time that one owner's slow transforms may take. */
const TIME_FRACTION = 0.25;

/** A leaky bucket for each owner. An owner with slow transforms waits between them, so that others' changes get through. */
export class Throttle {
  /** When each owner's bucket will be empty. */
  readonly #emptyAt = new Map<string, number>();
  readonly #waiting = new Map<string, (() => void)[]>();

  /** Runs `work` now if the owner is within its limit. Otherwise, calls `retry` once it is. */
  run(owner: string, work: () => void, retry: () => void): void {
    const start = performance.now();
    const emptyAt = Math.max(start, this.#emptyAt.get(owner) ?? 0);
    const waitMs = emptyAt - start - BURST_MS / TIME_FRACTION;
    if (waitMs > 0 || this.#waiting.has(owner)) {
      this.#queueOf(owner, waitMs).push(retry);
      return;
    }
    work();
    const cost = performance.now() - start - FREE_MS;
    if (cost > 0) this.#emptyAt.set(owner, emptyAt + cost / TIME_FRACTION);
    else if (emptyAt === start) this.#emptyAt.delete(owner);
  }

  isWaiting(owner: string): boolean {
    return this.#waiting.has(owner);
  }

  #queueOf(owner: string, waitMs: number): (() => void)[] {
    const present = this.#waiting.get(owner);
    if (present) return present;
    const retries: (() => void)[] = [];
    this.#waiting.set(owner, retries);
    setTimeout(() => {
      this.#waiting.delete(owner);
      for (const retry of retries) retry();
    }, waitMs).unref();
    return retries;
  }
}

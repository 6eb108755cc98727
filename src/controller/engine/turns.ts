/** In milliseconds, as is the next. Ordinary transforms end well within this, and so cost nothing. */
const FREE_TIME = 10;
/** How much slow work an owner may do in one go. */
const BURST = 250;
/** The part of the thread's time that one owner's slow transforms may take. */
const SHARE = 0.25;

/** Makes an owner whose transforms are slow wait between them, so that everybody else's changes get through. */
export class Turns {
  /** For each owner in debt, when that will be paid off. */
  readonly #clearAt = new Map<string, number>();
  readonly #waiting = new Map<string, (() => void)[]>();

  /** Runs `work` now if it is the owner's turn. Otherwise, calls `retry` when it is. */
  take(owner: string, work: () => void, retry: () => void): void {
    const start = performance.now();
    const clearAt = Math.max(start, this.#clearAt.get(owner) ?? 0);
    const waitMs = clearAt - start - BURST / SHARE;
    if (waitMs > 0 || this.#waiting.has(owner)) {
      this.#queueOf(owner, waitMs).push(retry);
      return;
    }
    work();
    const cost = performance.now() - start - FREE_TIME;
    if (cost > 0) this.#clearAt.set(owner, clearAt + cost / SHARE);
    else if (clearAt === start) this.#clearAt.delete(owner);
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

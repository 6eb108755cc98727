import type { Count, PageData } from '../data.ts';

/** Per second. */
export interface Rate {
  total: number;
  failed: number;
}

const WINDOW_MS = 10_000;

/** Turns readings of counters into rates, over a window that is long enough to show a small share steadily. */
export class Rates {
  #readings: Pick<PageData, 'counts' | 'time'>[] = [];

  /** Call it when other rows are shown, since a count that was not sent is not a count of zero. */
  reset(): void {
    this.#readings = [];
  }

  add({ counts, time }: PageData): void {
    // If the time goes backwards, the earlier readings came from another process.
    this.#readings = this.#readings.filter((it) => it.time < time && time - it.time <= WINDOW_MS);
    this.#readings.push({ counts, time });
  }

  /** Unknown until there are two readings. */
  of(key: string): Rate | undefined {
    const [first, last] = [this.#readings[0], this.#readings.at(-1)];
    if (!first || !last || first === last) return undefined;
    const none: Count = [0, 0];
    const [before, after] = [first.counts[key] ?? none, last.counts[key] ?? none];
    // A sum decreases when a route is deleted.
    const perSecond = (i: 0 | 1): number => (Math.max(0, after[i] - before[i]) * 1000) / (last.time - first.time);
    return { total: perSecond(0), failed: perSecond(1) };
  }
}

export function formatRate(rate: number): string {
  if (rate >= 10_000) return `${Math.round(rate / 1000)}k/s`;
  return `${rate >= 10 ? Math.round(rate) : Number(rate.toFixed(1))}/s`;
}

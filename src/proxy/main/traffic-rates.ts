import { setTimeout as sleep } from 'node:timers/promises';
import type { Series, TrafficTotals } from './traffic-totals.ts';

/** Readers that come closer together than this share a sample. */
const MIN_INTERVAL_MS = 300;

interface Interval {
  start: number;
  end: number;
  /** Only the series that grew. */
  increases: Map<Series, number>;
}

/**
 * Turns counters into rates, while somebody keeps asking. Each series is compared only with itself, and never decreases,
 * so one that goes, or comes back under the same labels, disturbs no other.
 */
export class TrafficRates {
  #last: { time: number; counts: Map<Series, number> } | undefined;
  #intervals: Interval[] = [];
  readonly #forget: NodeJS.Timeout;

  constructor(
    private readonly totals: TrafficTotals,
    private readonly windowMs: number,
  ) {
    this.#forget = setTimeout(() => this.#reset(), windowMs).unref();
  }

  /** Per second. After a pause, it waits to take a second sample. */
  async read(): Promise<Map<Series, number>> {
    this.#sampleIfDue();
    while (this.#intervals.length === 0) {
      await sleep(this.#untilDue());
      this.#sampleIfDue();
    }
    const seconds = this.#intervals.reduce((sum, { start, end }) => sum + end - start, 0) / 1000;
    const rates = new Map<Series, number>();
    for (const { increases } of this.#intervals) {
      for (const [series, increase] of increases) rates.set(series, (rates.get(series) ?? 0) + increase / seconds);
    }
    return rates;
  }

  #untilDue(): number {
    return this.#last ? Math.max(0, this.#last.time + MIN_INTERVAL_MS - performance.now()) : 0;
  }

  #sampleIfDue(): void {
    if (this.#untilDue() > 0) return;
    const [time, last] = [performance.now(), this.#last];
    const counts = this.totals.requestsBySeries();
    if (last) {
      const increases = new Map<Series, number>();
      for (const [series, count] of counts) {
        const increase = count - (last.counts.get(series) ?? 0);
        if (increase > 0) increases.set(series, increase);
      }
      this.#intervals.push({ start: last.time, end: time, increases });
      this.#intervals = this.#intervals.filter(({ start }) => time - start <= this.windowMs);
    }
    this.#last = { time, counts };
    this.#forget.refresh();
  }

  #reset(): void {
    this.#last = undefined;
    this.#intervals = [];
  }
}

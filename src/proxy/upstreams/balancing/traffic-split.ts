/**
 * Splits traffic in exact proportion to weights, evenly spread. It picks the entry with the earliest deadline among
 * those that are not ahead of their share. No entry is ever a whole pick away from its share, which smooth weighted
 * round robin guarantees only for two entries.
 */
export class TrafficSplit {
  readonly #total: number;
  /** How far each entry is behind its share, in units of 1/total of a pick. */
  readonly #credits: number[];

  constructor(private readonly weights: readonly number[]) {
    this.#total = weights.reduce((sum, weight) => sum + weight, 0);
    this.#credits = weights.map(() => 0);
  }

  has(weights: readonly number[]): boolean {
    return weights.length === this.weights.length && weights.every((weight, i) => weight === this.weights[i]);
  }

  /** The next index, or -1 if nothing has weight. */
  next(): number {
    const { weights } = this;
    const credits = this.#credits;
    let chosen = -1;
    let soonest = Number.POSITIVE_INFINITY;
    for (let i = 0; i < weights.length; i++) {
      const weight = weights[i] as number;
      const credit = (credits[i] as number) + weight;
      credits[i] = credit;
      if (credit <= 0) continue;
      const due = (this.#total - credit) / weight;
      if (due < soonest) {
        soonest = due;
        chosen = i;
      }
    }
    if (chosen >= 0) credits[chosen] = (credits[chosen] as number) - this.#total;
    return chosen;
  }
}

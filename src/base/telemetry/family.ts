// Metrics that are computed on each scrape. prom-client takes 50 ms or more for 1,000 label sets.

const SPECIAL = /[\\"\n]/g;

/** Labels, with their text in Prometheus' format, which is made once however many samples carry it. */
export class LabelSet {
  readonly text: string;

  constructor(
    private readonly own: Record<string, string>,
    private readonly base?: LabelSet,
  ) {
    const pairs = base ? [base.text] : [];
    for (const name in own) pairs.push(`${name}="${own[name]?.replace(SPECIAL, escapeCharacter)}"`);
    this.text = pairs.join(',');
  }

  get values(): Record<string, string> {
    return { ...this.base?.values, ...this.own };
  }

  with(more: Record<string, string>): LabelSet {
    return new LabelSet(more, this);
  }
}

function escapeCharacter(character: string): string {
  return character === '\n' ? '\\n' : `\\${character}`;
}

export interface Sample {
  name: string;
  labels: LabelSet;
  /** The bound of a histogram's bucket. */
  le?: string;
  value: number;
}

export class Family {
  readonly #series = new Map<string, Sample>();

  constructor(
    readonly name: string,
    readonly type: 'counter' | 'gauge',
    readonly help: string,
  ) {}

  /** Values under the same labels are summed. */
  add(labels: LabelSet, value: number): this {
    const sample = this.#series.get(labels.text);
    if (sample) sample.value += value;
    else this.#series.set(labels.text, { name: this.name, labels, value });
    return this;
  }

  samples(): Iterable<Sample> {
    return this.#series.values();
  }
}

export class HistogramFamily {
  readonly type = 'histogram';
  readonly #series = new Map<string, { labels: LabelSet; buckets: number[]; sum: number }>();

  constructor(
    readonly name: string,
    readonly help: string,
    private readonly bounds: readonly number[],
  ) {}

  /** `buckets` are not cumulative, and have one more than the bounds. */
  add(labels: LabelSet, buckets: number[], sum: number): void {
    const known = this.#series.get(labels.text);
    if (known) buckets = buckets.map((count, i) => count + (known.buckets[i] ?? 0));
    this.#series.set(labels.text, { labels, buckets, sum: sum + (known?.sum ?? 0) });
  }

  *samples(): Iterable<Sample> {
    const bounds = [...this.bounds.map(String), '+Inf'];
    const name = `${this.name}_bucket`;
    for (const { labels, buckets, sum } of this.#series.values()) {
      let value = 0;
      for (let i = 0; i < bounds.length; i++) {
        value += buckets[i] ?? 0;
        yield { name, labels, le: bounds[i], value };
      }
      yield { name: `${this.name}_sum`, labels, value: sum };
      yield { name: `${this.name}_count`, labels, value };
    }
  }
}

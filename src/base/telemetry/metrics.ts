import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Registry } from 'prom-client';
import type { Family, HistogramFamily } from './family.ts';

const CHUNK_LENGTH = 128 * 1024;

export type Collector = () => Promise<(Family | HistogramFamily)[]> | (Family | HistogramFamily)[];

export interface ListedMetric {
  name: string;
  help: string;
  type: 'counter' | 'gauge' | 'histogram' | 'summary';
  samples: { name: string; labels: Record<string, string>; value: number }[];
}

/** Every metric of the process: the few that the registry keeps, and the many that collectors read on demand. */
export class Metrics {
  readonly #collectors: Collector[] = [];

  constructor(readonly registry: Registry) {}

  collect(...collectors: Collector[]): void {
    this.#collectors.push(...collectors);
  }

  /** Prometheus' text format, in chunks, between which the thread does other work. */
  async *text(): AsyncIterable<string> {
    let chunk = await this.registry.metrics();
    for (const family of await this.#families()) {
      chunk += `\n# HELP ${family.name} ${family.help}\n# TYPE ${family.name} ${family.type}\n`;
      for (const { name, labels, le, value } of family.samples()) {
        chunk += le ? `${name}{${labels.text},le="${le}"} ${value}\n` : `${name}{${labels.text}} ${value}\n`;
        if (chunk.length < CHUNK_LENGTH) continue;
        yield chunk;
        chunk = '';
        await nextTurn();
      }
    }
    yield chunk;
  }

  /** The same metrics as objects, for reporter plugins. */
  async list(): Promise<ListedMetric[]> {
    const kept = (await this.registry.getMetricsAsJSON()).map(({ name, help, type, values }): ListedMetric => {
      const samples = values.map((sample) => ({
        name: 'metricName' in sample && typeof sample.metricName === 'string' ? sample.metricName : name,
        labels: Object.fromEntries(Object.entries(sample.labels).map(([label, value]) => [label, String(value)])),
        value: sample.value,
      }));
      // prom-client declares an enum of numbers, but gives the type's name.
      return { name, help, type: String(type) as ListedMetric['type'], samples };
    });
    const collected = (await this.#families()).map((family): ListedMetric => {
      const samples = Array.from(family.samples(), ({ name, labels, le, value }) => {
        return { name, labels: le ? { ...labels.values, le } : labels.values, value };
      });
      return { name: family.name, help: family.help, type: family.type, samples };
    });
    return [...kept, ...collected];
  }

  async #families(): Promise<(Family | HistogramFamily)[]> {
    return (await Promise.all(this.#collectors.map((collect) => collect()))).flat();
  }
}

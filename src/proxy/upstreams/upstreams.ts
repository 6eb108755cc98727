import type { Upstream } from '../../table/upstream.ts';
import type { ProxyContext } from '../context.ts';
import { LiveUpstream } from './upstream.ts';

interface Entry {
  live: LiveUpstream;
  inTable: boolean;
  holders: number;
}

/** Upstreams by key. One lasts while the table has it or a route holds it, so neither need arrive first. */
export class Upstreams {
  readonly #entries = new Map<string, Entry>();

  constructor(private readonly context: ProxyContext) {}

  set(key: string, upstream: Upstream | undefined): void {
    const entry = this.#entry(key);
    entry.live.update(upstream);
    entry.inTable = upstream !== undefined;
    this.#collect(key, entry);
  }

  hold(key: string): LiveUpstream {
    const entry = this.#entry(key);
    entry.holders++;
    return entry.live;
  }

  release(key: string): void {
    const entry = this.#entry(key);
    entry.holders--;
    this.#collect(key, entry);
  }

  close(): void {
    for (const { live } of this.#entries.values()) live.update(undefined);
  }

  #entry(key: string): Entry {
    const entry = this.#entries.get(key) ?? { live: new LiveUpstream(this.context), inTable: false, holders: 0 };
    this.#entries.set(key, entry);
    return entry;
  }

  #collect(key: string, { inTable, holders }: Entry): void {
    if (!inTable && holders === 0) this.#entries.delete(key);
  }
}

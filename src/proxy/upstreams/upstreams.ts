import { isAnyHostKey, upstreamKeyForHost } from '../../table/keys.ts';
import type { Upstream } from '../../table/upstream.ts';
import type { Network } from '../network/network.ts';
import { LiveUpstream } from './upstream.ts';

interface Entry {
  live: LiveUpstream;
  inTable: boolean;
  holders: number;
}

/** Upstreams by key. One lasts while the table has it or a route holds it, so neither need arrive first. */
export class Upstreams {
  readonly #entries = new Map<string, Entry>();

  constructor(private readonly network: Network) {}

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

  ejections(): [upstream: string, address: string][] {
    const found: [string, string][] = [];
    for (const [key, { live }] of this.#entries) {
      for (const { ejected, address } of live.endpoints) if (ejected) found.push([key, address]);
    }
    return found;
  }

  close(): void {
    for (const { live } of this.#entries.values()) live.update(undefined);
  }

  #entry(key: string): Entry {
    const entry = this.#entries.get(key) ?? { live: this.#create(key), inTable: false, holders: 0 };
    this.#entries.set(key, entry);
    return entry;
  }

  #create(key: string): LiveUpstream {
    if (!isAnyHostKey(key)) return new LiveUpstream(key, this.network, undefined);
    return new LiveUpstream(key, this.network, (host) => {
      const entry = this.#entries.get(upstreamKeyForHost(key, host));
      return entry?.inTable ? entry.live : undefined;
    });
  }

  #collect(key: string, { inTable, holders }: Entry): void {
    if (!inTable && holders === 0) this.#entries.delete(key);
  }
}

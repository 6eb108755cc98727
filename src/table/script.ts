import type { Filter } from './filter.ts';
import { HostMap } from './host-map.ts';

export interface Script {
  namespace: string;
  name: string;
  /** Exact, or `*.suffix`. */
  hostnames: string[];
  /** Set if it is a module. No two in a namespace have the same. */
  module?: string;
  /** An invalid script is never skipped: its requests get 500. `reason` is the condition's. */
  code: { state: 'valid'; source: string } | { state: 'invalid'; reason: string };
}

/** What the scripts of one namespace read as `slardar.KEY`. Each value is valid JSON of bounded depth. */
export type ScriptSettings = [key: string, json: string][];

/** The scripts of one namespace that name hostnames. They run ahead of a rule's own filters. */
export class HostScripts {
  /** Their keys, sorted. */
  readonly #byHostname = new HostMap<string[]>();

  add(key: string, { hostnames }: Script): void {
    for (const hostname of hostnames) {
      this.#byHostname.set(hostname, [...(this.#byHostname.get(hostname) ?? []), key].sort());
    }
  }

  remove(key: string, { hostnames }: Script): void {
    for (const hostname of hostnames) {
      const others = this.#byHostname.get(hostname)?.filter((other) => other !== key) ?? [];
      if (others.length > 0) this.#byHostname.set(hostname, others);
      else this.#byHostname.delete(hostname);
    }
  }

  /** The keys of those that run before `filters`, the most specific first. One that is among `filters` runs there. */
  before(filters: readonly Filter[], hostname: string): string[] {
    if (this.#byHostname.best(hostname) === undefined) return [];
    const keys = new Set<string>();
    this.#byHostname.search(hostname, collect, keys);
    for (const filter of filters) {
      // No script may answer a request that an invalid filter should have blocked.
      if (filter.type === 'invalid') return [];
      if (filter.type === 'script') keys.delete(filter.key);
    }
    return [...keys];
  }
}

function collect(keys: readonly string[], into: Set<string>): undefined {
  for (const key of keys) into.add(key);
}

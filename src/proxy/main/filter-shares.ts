import { isDeepStrictEqual } from 'node:util';
import type { PluginFilter } from '../../table/plugin-filter.ts';
import type { TableChanges } from '../../table/table.ts';

/** Gives each Filter the memory that its threads share, and the mark by which one that blocks is known. */
export class FilterShares {
  readonly #filters = new Map<string, PluginFilter>();
  #lastMark = 0;

  attach(changes: TableChanges): TableChanges {
    if (!changes.filters?.length) return changes;
    return { ...changes, filters: changes.filters.map(([key, filter]) => [key, this.#attach(key, filter)]) };
  }

  marked(mark: number): PluginFilter | undefined {
    return [...this.#filters.values()].find(({ shared }) => shared?.mark === mark);
  }

  #attach(key: string, filter: PluginFilter | undefined): PluginFilter | undefined {
    const previous = this.#filters.get(key);
    this.#filters.delete(key);
    if (!filter) return undefined;
    const kept = previous && isDeepStrictEqual(specOf(previous), specOf(filter)) ? previous.shared : undefined;
    const shared = kept ?? { mark: ++this.#lastMark, memory: new SharedArrayBuffer(filter.memoryBytes) };
    const attached = { ...filter, shared };
    this.#filters.set(key, attached);
    return attached;
  }
}

function specOf({ plugin, version, config, memoryBytes }: PluginFilter): unknown[] {
  return [plugin, version, config, memoryBytes];
}

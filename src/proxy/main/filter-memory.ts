import { isDeepStrictEqual } from 'node:util';
import type { Logger } from '../../base/telemetry/logger.ts';
import { applySection } from '../../table/apply.ts';
import type { PluginFilter } from '../../table/plugin-filter.ts';
import type { TableChanges } from '../../table/table.ts';

/** Gives each Filter the memory that its threads share, and the number by which a blocked thread names it. */
export class FilterMemory {
  readonly #filters = new Map<string, PluginFilter>();
  #lastId = 0;

  constructor(private readonly log: Logger) {}

  attach(changes: TableChanges): TableChanges {
    if (!changes.filters?.length) return changes;
    applySection(changes, 'filters', this.log, (key, filter) => this.#set(key, filter));
    return { ...changes, filters: changes.filters.map(([key]) => [key, this.#filters.get(key)]) };
  }

  find(id: number): PluginFilter | undefined {
    return [...this.#filters.values()].find(({ shared }) => shared?.id === id);
  }

  #set(key: string, filter: PluginFilter | undefined): void {
    const previous = this.#filters.get(key);
    this.#filters.delete(key);
    if (!filter) return;
    // A plugin's check made the config. If it cannot be sent to a thread, that must show here, for this Filter alone.
    const attached = structuredClone(filter);
    const kept = previous && isDeepStrictEqual(specOf(previous), specOf(attached)) ? previous.shared : undefined;
    attached.shared = kept ?? { id: ++this.#lastId, memory: new SharedArrayBuffer(filter.memoryBytes) };
    this.#filters.set(key, attached);
  }
}

function specOf({ plugin, version, config, memoryBytes }: PluginFilter): unknown[] {
  return [plugin, version, config, memoryBytes];
}

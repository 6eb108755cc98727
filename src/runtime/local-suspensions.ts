import { isDeepStrictEqual } from 'node:util';
import type { Logger } from '../base/telemetry/logger.ts';
import { Suspensions } from '../plugins/manager/suspensions.ts';
import type { DataPlane } from '../table/data-plane.ts';
import type { PluginFilter } from '../table/plugin-filter.ts';
import type { TableChanges } from '../table/table.ts';

/**
 * Suspends Filters in a dedicated proxy. The controller is not told, or one proxy could take a Filter away from every
 * other Gateway. Requests that need a Filter which is not in the table get 500.
 */
export class LocalSuspensions {
  readonly #filters = new Map<string, PluginFilter>();
  readonly #suspended = new Set<string>();
  readonly #suspensions: Suspensions;

  constructor(dataPlane: DataPlane, onFailure: (error: unknown) => void, log: Logger) {
    const send = (key: string): void => void dataPlane.apply({ filters: [this.#visible(key)] }).catch(onFailure);
    const set = (key: string): void => {
      this.#suspended.add(key);
      send(key);
    };
    this.#suspensions = new Suspensions({ set, delete: (key) => this.#suspended.delete(key) && send(key) }, log);
    dataPlane.onReport((report) => report.type === 'blocked' && this.#suspensions.onBlocked(report.key, report));
  }

  /** The changes without the Filters that are suspended. A new version or config ends a suspension. */
  withhold(changes: TableChanges): TableChanges {
    const filters = changes.filters?.map(([key, filter]) => {
      if (!isDeepStrictEqual(specOf(this.#filters.get(key)), specOf(filter))) {
        // Here, so that it returns with the rest of the change and not ahead of it.
        this.#suspended.delete(key);
        this.#suspensions.reset(key);
      }
      if (filter) this.#filters.set(key, filter);
      else this.#filters.delete(key);
      return this.#visible(key);
    });
    return { ...changes, filters };
  }

  #visible(key: string): [string, PluginFilter | undefined] {
    return [key, this.#suspended.has(key) ? undefined : this.#filters.get(key)];
  }
}

function specOf(filter: PluginFilter | undefined): unknown[] {
  return [filter?.plugin, filter?.version, filter?.config];
}

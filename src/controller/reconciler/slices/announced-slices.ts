import type { Slices } from '../../../table/slice.ts';
import { SECTIONS, type Section, type TableChanges } from '../../../table/table.ts';
import type { Change, Collection } from '../../engine/collection.ts';
import type { DedicatedGateway } from '../../resources/dedicated-proxy.ts';
import { parseEntryKey, type SliceEntry } from './entry.ts';

type SliceListener = Parameters<Slices['onChange']>[0];

interface Slice {
  serviceAccount: string;
  /** By `entryKey`. */
  entries: Map<string, SliceEntry>;
}

/** The slices as of the last `announce`. The graph's own are incomplete during a flush, and while a Secret loads. */
export class AnnouncedSlices implements Slices {
  readonly #slices = new Map<string, Slice>();
  readonly #listeners: SliceListener[] = [];
  readonly #gatewayChanges: () => Change<DedicatedGateway>[];
  readonly #entryChanges: () => Change<SliceEntry>[];

  constructor(dedicated: Collection<DedicatedGateway>, entries: Collection<SliceEntry>) {
    this.#gatewayChanges = dedicated.feed();
    this.#entryChanges = entries.feed();
  }

  /** A ServiceAccount that two Gateways claim gets neither's slice. */
  gatewayOf(serviceAccount: string): string | undefined {
    const claims = [...this.#slices].filter(([, slice]) => slice.serviceAccount === serviceAccount);
    return claims.length === 1 ? claims[0]?.[0] : undefined;
  }

  snapshot(gateway: string): TableChanges {
    return bySection(this.#slices.get(gateway)?.entries ?? []);
  }

  onChange(listener: SliceListener): void {
    this.#listeners.push(listener);
  }

  /** Call it when the graph has settled. A Gateway that becomes dedicated is announced with its whole slice. */
  announce(): void {
    const pending = new Map<string, Change<SliceEntry>[]>();
    for (const [gateway, dedicated] of this.#gatewayChanges()) {
      const slice = this.#slices.get(gateway);
      if (!dedicated) {
        // No removal is sent, so its proxies serve what they have until they are stopped.
        this.#slices.delete(gateway);
        this.#notify(gateway, undefined);
      } else if (slice) {
        slice.serviceAccount = dedicated.serviceAccount;
      } else {
        this.#slices.set(gateway, { serviceAccount: dedicated.serviceAccount, entries: new Map() });
        pending.set(gateway, []);
      }
    }
    for (const change of this.#entryChanges()) {
      const { gateway } = parseEntryKey(change[0]);
      const changes = pending.get(gateway) ?? [];
      pending.set(gateway, changes);
      changes.push(change);
    }
    for (const [gateway, changes] of pending) {
      const entries = this.#slices.get(gateway)?.entries;
      if (!entries) continue;
      for (const [key, entry] of changes) {
        if (entry) entries.set(key, entry);
        else entries.delete(key);
      }
      this.#notify(gateway, bySection(changes));
    }
  }

  #notify(gateway: string, changes: TableChanges | undefined): void {
    for (const listener of this.#listeners) listener(gateway, changes);
  }
}

/** Every section is present, as in the embedded proxy's changes. */
function bySection(changes: Iterable<Change<SliceEntry>>): TableChanges {
  const sections = new Map<Section, Change<unknown>[]>(SECTIONS.map((section) => [section, []]));
  for (const [entryKey, entry] of changes) {
    const { part, key } = parseEntryKey(entryKey);
    sections.get(part)?.push([key, entry?.value]);
  }
  return Object.fromEntries(sections);
}

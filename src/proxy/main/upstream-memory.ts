import { withoutVariant } from '../../table/keys.ts';
import type { TableChanges } from '../../table/table.ts';
import type { Upstream } from '../../table/upstream.ts';
import { RetryCounts } from '../upstreams/retry-counts.ts';
import { SlotCounts } from '../upstreams/slot-counts.ts';

/**
 * Gives each upstream with a limit or a retry budget the memory in which all threads count. It survives edits, and the
 * variants of a Service port share it.
 */
export class UpstreamMemory {
  /** By `withoutVariant`, and then by key. */
  readonly #variants = new Map<string, Map<string, Upstream>>();

  constructor(private readonly threads: number) {}

  /** Those that have memory, by key. One variant stands for them all. */
  get upstreams(): ReadonlyMap<string, Upstream> {
    return new Map([...this.#variants.values()].flatMap((variants) => [...variants].slice(0, 1)));
  }

  attach(changes: TableChanges): TableChanges {
    if (!changes.upstreams?.length) return changes;
    return { ...changes, upstreams: changes.upstreams.map(([key, upstream]) => [key, this.#set(key, upstream)]) };
  }

  /** Frees the slots of a thread that has exited, and whose connections have closed with it. */
  releaseThread(thread: number): void {
    for (const { shared } of this.upstreams.values()) if (shared?.slots) new SlotCounts(shared.slots).clear(thread);
  }

  #set(key: string, upstream: Upstream | undefined): Upstream | undefined {
    const common = withoutVariant(key);
    const variants = this.#variants.get(common) ?? new Map<string, Upstream>();
    const kept = (part: 'slots' | 'retries'): SharedArrayBuffer | undefined =>
      [...variants.values()].find(({ shared }) => shared?.[part])?.shared?.[part];
    if (!upstream?.limit && !upstream?.retryBudget) {
      if (variants.delete(key) && variants.size === 0) this.#variants.delete(common);
      return upstream;
    }
    const shared = {
      slots: upstream.limit && (kept('slots') ?? SlotCounts.allocate(this.threads)),
      retries: upstream.retryBudget && (kept('retries') ?? RetryCounts.allocate(this.threads)),
    };
    const attached = { ...upstream, shared };
    this.#variants.set(common, variants.set(key, attached));
    return attached;
  }
}

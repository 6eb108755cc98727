import type { Graph } from '../../engine/graph.ts';

const MAX_HOLD_MS = 2000;

/** The loads in one namespace. */
interface Batch {
  loads: number;
  release?: () => void;
  deadline?: NodeJS.Timeout;
  /** The batch has timed out. It does not hold the graph again until its loads have ended and the graph has settled. */
  overdue: boolean;
}

/**
 * Holds the graph while objects that it asked for are loading, so that they are not reported as missing. The first
 * result waits without limit. Later results carry every tenant's changes, so their wait is short. Each namespace has
 * its own timeout, so that a flood in one cannot use up another's.
 */
export class LoadGate {
  readonly #loading = new Map<unknown, Batch>();
  readonly #batches = new Map<string, Batch>();
  #settledOnce = false;

  constructor(
    private readonly graph: Graph,
    private readonly maxHoldMs = MAX_HOLD_MS,
  ) {
    // The timeout runs until the graph settles, so that a chain of loads cannot extend it.
    graph.onSettled(() => {
      this.#settledOnce = true;
      for (const [namespace, { loads, deadline }] of this.#batches) {
        if (loads > 0) continue;
        clearTimeout(deadline);
        this.#batches.delete(namespace);
      }
    });
  }

  begin(load: unknown, namespace: string): void {
    if (this.#loading.has(load)) return;
    const batch = this.#batches.get(namespace) ?? { loads: 0, overdue: false };
    this.#batches.set(namespace, batch);
    this.#loading.set(load, batch);
    batch.loads++;
    if (batch.overdue) return;
    batch.release ??= this.graph.hold();
    if (this.#settledOnce) batch.deadline ??= setTimeout(() => timeOut(batch), this.maxHoldMs).unref();
  }

  end(load: unknown): void {
    const batch = this.#loading.get(load);
    this.#loading.delete(load);
    if (!batch || --batch.loads > 0) return;
    releaseHold(batch);
    this.graph.schedule();
  }
}

function timeOut(batch: Batch): void {
  batch.overdue = true;
  releaseHold(batch);
}

function releaseHold(batch: Batch): void {
  batch.release?.();
  batch.release = undefined;
}

import type { Graph } from '../../engine/graph.ts';

const MAX_HOLD_MS = 2000;

/** The loads in one namespace. */
interface Batch {
  loads: number;
  release?: () => void;
  deadline?: NodeJS.Timeout;
  /** It has used up its time, and holds nothing more until its loads have ended and a result has got out. */
  overdue: boolean;
}

/**
 * Holds the graph while objects that it asked for are loading, so that nobody acts on the miss.
 * The first result waits for as long as that takes. Later ones carry every tenant's changes, so they wait only briefly.
 * Each namespace is timed alone, so that a flood in one cannot use up the wait that another needs.
 */
export class LoadGate {
  readonly #loading = new Map<unknown, Batch>();
  readonly #batches = new Map<string, Batch>();
  #settledOnce = false;

  constructor(
    private readonly graph: Graph,
    private readonly maxHoldMs = MAX_HOLD_MS,
  ) {
    // The limit runs until a result gets out, so that a chain of loads cannot add up to more.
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
    if (this.#settledOnce) batch.deadline ??= setTimeout(() => giveUp(batch), this.maxHoldMs).unref();
  }

  end(load: unknown): void {
    const batch = this.#loading.get(load);
    this.#loading.delete(load);
    if (!batch || --batch.loads > 0) return;
    open(batch);
    this.graph.schedule();
  }
}

function giveUp(batch: Batch): void {
  batch.overdue = true;
  open(batch);
}

function open(batch: Batch): void {
  batch.release?.();
  batch.release = undefined;
}

import type { Graph } from '../collections/graph.ts';

const MAX_HOLD_MS = 2000;

/**
 * Holds the graph while objects that it asked for are loading, so that nobody acts on the miss.
 * The first result waits for as long as that takes. Later ones carry every tenant's changes, so they wait only briefly.
 */
export class LoadGate {
  readonly #loading = new Set<unknown>();
  #release: (() => void) | undefined;
  #deadline: NodeJS.Timeout | undefined;
  #settledOnce = false;
  #overdue = false;

  constructor(
    private readonly graph: Graph,
    private readonly maxHoldMs = MAX_HOLD_MS,
  ) {
    // The limit runs until a result gets out, so that a chain of loads cannot add up to more.
    graph.onSettled(() => {
      clearTimeout(this.#deadline);
      this.#deadline = undefined;
      this.#settledOnce = true;
      this.#overdue = false;
    });
  }

  begin(load: unknown): void {
    if (this.#overdue) return;
    this.#loading.add(load);
    this.#release ??= this.graph.hold();
    if (this.#settledOnce) this.#deadline ??= setTimeout(() => this.#giveUp(), this.maxHoldMs).unref();
  }

  end(load: unknown): void {
    if (this.#loading.delete(load) && this.#loading.size === 0) this.#open();
  }

  #giveUp(): void {
    this.#overdue = true;
    this.#loading.clear();
    this.#open();
  }

  #open(): void {
    this.#release?.();
    this.#release = undefined;
  }
}

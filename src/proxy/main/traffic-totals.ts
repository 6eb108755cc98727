import type { Listener } from '../../table/listener.ts';
import type { Route, Rule } from '../../table/route.ts';
import type { TableChanges } from '../../table/table.ts';
import {
  COUNTS_LENGTH,
  type Counters,
  type Destination,
  type ResultLabels,
  type RuleRef,
  ruleOf,
  rulesLabelled,
  TOTAL,
} from '../observation/counters.ts';

/** The sum over all threads for one destination and set of labels. */
export interface SeriesTotal {
  /** Absent for what reached no route. */
  target: { route: Route; rule: string; ruleIndex: number; backend: string } | undefined;
  result: ResultLabels;
  counts: number[];
}

export interface Series {
  destination: Destination;
  labels: ResultLabels;
  /** Each thread's shared counts. */
  byThread: (Float64Array | undefined)[];
  /** The totals of counts that have been replaced, as after a thread restart. */
  carriedOver: number[] | undefined;
}

/**
 * Sums the shared counters of all proxy threads. Reading them sends no message to a thread, and totals survive a
 * thread's restart.
 */
export class TrafficTotals {
  readonly #routes = new Map<string, Route>();
  readonly #listeners = new Map<string, Listener>();
  readonly #byRoute = new Map<string, Map<string, Series>>();
  readonly #unrouted = new Map<string, Series>();

  /** Must see the same changes as the threads, and no later. */
  apply({ routes = [], listeners = [] }: TableChanges): void {
    for (const [key, route] of routes) {
      if (route) this.#routes.set(key, route);
      else this.#routes.delete(key);
      const byId = this.#byRoute.get(key);
      if (byId && this.#prune(byId) === 0) this.#byRoute.delete(key);
    }
    for (const [key, listener] of listeners) {
      if (listener) this.#listeners.set(key, listener);
      else this.#listeners.delete(key);
    }
    if (listeners.length > 0) this.#prune(this.#unrouted);
  }

  /** Registers a thread's new counters. If they replace earlier ones, the total continues from those. */
  register(thread: number, { destination, counts, ...labels }: Counters): void {
    if (!this.#exists(destination, labels)) return;
    let byId = this.#unrouted;
    if (destination.route !== undefined) {
      byId = this.#byRoute.get(destination.route) ?? new Map();
      this.#byRoute.set(destination.route, byId);
    }
    const id = JSON.stringify([Object.values(destination), Object.values(labels)]);
    const series = byId.get(id) ?? { destination, labels, byThread: [], carriedOver: undefined };
    byId.set(id, series);
    const replaced = series.byThread[thread];
    if (replaced) series.carriedOver = sum([series.carriedOver, replaced]);
    series.byThread[thread] = counts;
  }

  /** In groups: one for what reached no route, then one for each route that has seen traffic. */
  *read(): Iterable<SeriesTotal[]> {
    for (const byId of [this.#unrouted, ...this.#byRoute.values()]) {
      yield [...byId.values()].map(({ destination, labels, byThread, carriedOver }) => {
        return { target: this.#targetOf(destination), result: labels, counts: sum([carriedOver, ...byThread]) };
      });
    }
  }

  /** Requests or connections so far. */
  requestsBySeries(): Map<Series, number> {
    const requests = new Map<Series, number>();
    for (const byId of [this.#unrouted, ...this.#byRoute.values()]) {
      for (const series of byId.values()) {
        const carried = series.carriedOver?.[TOTAL] ?? 0;
        requests.set(
          series,
          series.byThread.reduce((total, counts) => total + (counts?.[TOTAL] ?? 0), carried),
        );
      }
    }
    return requests;
  }

  findRule({ route: key, rule: label, ruleRepeat }: RuleRef): { route: Route; rule: Rule } | undefined {
    const route = this.#routes.get(key);
    const rule = rulesLabelled(route, label)[ruleRepeat];
    return route && rule && { route, rule };
  }

  #targetOf(destination: Destination): SeriesTotal['target'] {
    if (destination.route === undefined) return undefined;
    const route = this.#routes.get(destination.route);
    const rule = ruleOf(route, destination.rule, destination.backend);
    return route && rule && { route, rule: destination.rule, ruleIndex: rule.index, backend: destination.backend };
  }

  #exists(destination: Destination, { gateway }: ResultLabels): boolean {
    if (destination.route !== undefined) return this.#targetOf(destination) !== undefined;
    for (const listener of this.#listeners.values()) {
      if (listener.gateway === gateway && listener.port === destination.port) return true;
    }
    return false;
  }

  /** Returns how many series are left. */
  #prune(byId: Map<string, Series>): number {
    for (const [id, { destination, labels }] of byId) if (!this.#exists(destination, labels)) byId.delete(id);
    return byId.size;
  }
}

function sum(arrays: (ArrayLike<number> | undefined)[]): number[] {
  const totals = new Array<number>(COUNTS_LENGTH).fill(0);
  for (const counts of arrays) {
    if (counts) for (let i = 0; i < COUNTS_LENGTH; i++) totals[i] = (totals[i] as number) + (counts[i] as number);
  }
  return totals;
}

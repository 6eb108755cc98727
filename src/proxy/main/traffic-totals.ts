import type { TrafficCount } from '../../table/data-plane.ts';
import { routeKey } from '../../table/keys.ts';
import type { Listener } from '../../table/listener.ts';
import type { Route } from '../../table/route.ts';
import type { TableChanges } from '../../table/table.ts';
import { CELL_LENGTH, type Counters, type ResultLabels, ruleOf, type Subject, TOTAL } from '../observation/counters.ts';

/** The sum over all threads of one subject and labels. */
export interface Reading {
  /** Absent for what reached no route. */
  target: { route: Route; rule: string; ruleIndex: number; backend: string } | undefined;
  result: ResultLabels;
  counts: number[];
}

interface Account {
  subject: Subject;
  labels: ResultLabels;
  /** The cell of each thread. */
  cells: (Float64Array | undefined)[];
  /** What earlier cells had counted when they were replaced. */
  carried: number[] | undefined;
}

/**
 * The main thread's view of every proxy thread's cells. Reading them asks nothing of a thread, and what a thread
 * had counted outlives it.
 */
export class TrafficTotals {
  readonly #routes = new Map<string, Route>();
  readonly #listeners = new Map<string, Listener>();
  readonly #byRoute = new Map<string, Map<string, Account>>();
  readonly #unrouted = new Map<string, Account>();

  /** Must see the same changes as the threads, and no later. */
  follow({ routes = [], listeners = [] }: TableChanges): void {
    for (const [key, route] of routes) {
      if (route) this.#routes.set(key, route);
      else this.#routes.delete(key);
      const accounts = this.#byRoute.get(key);
      if (accounts && this.#prune(accounts) === 0) this.#byRoute.delete(key);
    }
    for (const [key, listener] of listeners) {
      if (listener) this.#listeners.set(key, listener);
      else this.#listeners.delete(key);
    }
    if (listeners.length > 0) this.#prune(this.#unrouted);
  }

  /** Takes a thread's new cell. If that thread, or the one that it replaces, had such a cell, the count goes on. */
  enter(thread: number, { subject, counts, ...labels }: Counters): void {
    if (!this.#exists(subject, labels)) return;
    let accounts = this.#unrouted;
    if (subject.route !== undefined) {
      accounts = this.#byRoute.get(subject.route) ?? new Map();
      this.#byRoute.set(subject.route, accounts);
    }
    const id = JSON.stringify([
      subject.route === undefined ? subject.port : [subject.rule, subject.backend],
      Object.values(labels),
    ]);
    const account = accounts.get(id) ?? { subject, labels, cells: [], carried: undefined };
    accounts.set(id, account);
    const replaced = account.cells[thread];
    if (replaced) account.carried = sum([account.carried, replaced]);
    account.cells[thread] = counts;
  }

  /** In groups: one for what reached no route, then one for each route that has seen traffic. */
  *read(): Iterable<Reading[]> {
    for (const accounts of [this.#unrouted, ...this.#byRoute.values()]) {
      yield [...accounts.values()].map(({ subject, labels, cells, carried }) => {
        return { target: this.#targetOf(subject), result: labels, counts: sum([carried, ...cells]) };
      });
    }
  }

  /** Requests or connections so far, for each backend of a rule that has had any. */
  counts(): TrafficCount[] {
    const rows = new Map<string, TrafficCount>();
    for (const readings of this.read()) {
      for (const { target, result, counts } of readings) {
        if (!target) continue;
        const { gateway, status, cause } = result;
        const { ruleIndex: rule, backend } = target;
        const route = routeKey(target.route);
        const id = `${route} ${rule} ${backend} ${gateway}`;
        const row = rows.get(id) ?? { route, rule, backend, gateway, total: 0, failed: 0 };
        const total = counts[TOTAL] ?? 0;
        row.total += total;
        // A 401 or 429 from a filter has a cause too, but is the rule at work.
        if (status >= 500 || (cause && status < 400)) row.failed += total;
        rows.set(id, row);
      }
    }
    return [...rows.values()];
  }

  #targetOf(subject: Subject): Reading['target'] {
    if (subject.route === undefined) return undefined;
    const route = this.#routes.get(subject.route);
    const rule = ruleOf(route, subject.rule, subject.backend);
    return route && rule && { route, rule: subject.rule, ruleIndex: rule.index, backend: subject.backend };
  }

  #exists(subject: Subject, { gateway }: ResultLabels): boolean {
    if (subject.route !== undefined) return this.#targetOf(subject) !== undefined;
    for (const listener of this.#listeners.values()) {
      if (listener.gateway === gateway && listener.port === subject.port) return true;
    }
    return false;
  }

  /** Returns how many accounts are left. */
  #prune(accounts: Map<string, Account>): number {
    for (const [id, { subject, labels }] of accounts) if (!this.#exists(subject, labels)) accounts.delete(id);
    return accounts.size;
  }
}

function sum(cells: (ArrayLike<number> | undefined)[]): number[] {
  const totals = new Array<number>(CELL_LENGTH).fill(0);
  for (const cell of cells) {
    if (cell) for (let i = 0; i < CELL_LENGTH; i++) totals[i] = (totals[i] as number) + (cell[i] as number);
  }
  return totals;
}

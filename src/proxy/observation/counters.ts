// The counter layout that proxy threads write and the main thread reads.

import { CAUSE_STATUS, type Cause } from '../../table/failure.ts';
import type { Route, Rule } from '../../table/route.ts';

/** The upper bounds of the latency buckets, in milliseconds. One more bucket takes all that is slower. */
export const LATENCY_BOUNDS: readonly number[] = [
  1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000,
];

/** Indexes into `Counters.counts`. */
export const TOTAL = 0;
export const BYTES_IN = 1;
export const BYTES_OUT = 2;
export const MILLISECONDS = 3;
export const FIRST_BUCKET = 4;
export const COUNTS_LENGTH = FIRST_BUCKET + LATENCY_BOUNDS.length + 1;

/** The status of a connection or flow, which has none. */
export const CONNECTION = 0;
export const NOT_GRPC = -1;

/** Those that blame the server: UNKNOWN, DEADLINE_EXCEEDED, UNIMPLEMENTED, INTERNAL, UNAVAILABLE and DATA_LOSS. */
const GRPC_FAILURES: ReadonlySet<number> = new Set([2, 4, 12, 13, 14, 15]);

/** Names a rule in a way that outlasts edits of its route. */
export interface RuleRef {
  /** A key of the table. */
  route: string;
  /** A `ruleLabel`. */
  rule: string;
  /** How many earlier rules have that label too, as those of an Ingress may. Metrics add them up, and the page does not. */
  ruleRepeat: number;
}

export interface RuleDestination extends RuleRef {
  /** Empty if the rule answered before one was picked. */
  backend: string;
  /** Likewise, how many of the rule's earlier backends have that name. */
  backendRepeat: number;
}

/** Where traffic ended up. */
export type Destination =
  | RuleDestination
  /** What reached no route. */
  | { route?: undefined; port: number };

/** How it ended. Cardinality is low, and a client controls none of the values. */
export interface ResultLabels {
  gateway: string;
  status: number;
  grpcStatus: number;
  cause: Cause | undefined;
  /** The reason of the condition that reports an invalid backend or filter. */
  reason: string | undefined;
}

/** The counts for one destination and set of labels, in shared memory that one proxy thread writes. */
export interface Counters extends ResultLabels {
  destination: Destination;
  counts: Float64Array;
}

/** nginx's status for a client that closed before its response. It is logged and never sent. */
export const CLIENT_CLOSED_REQUEST = 499;

/** A refusal that is the client's own doing, such as a 401, 404 or 429, has a cause too, but is not a failure. */
export function isFailure(status: number, grpcStatus: number, cause: Cause | undefined): boolean {
  if (status >= 500) return true;
  if (cause !== undefined) return CAUSE_STATUS[cause] >= 500;
  return grpcStatus > 0 && status < 400 && GRPC_FAILURES.has(grpcStatus);
}

/** The index of the destination's backend in `rule`, or -1. */
export function backendPlace({ backends }: Rule, { backend, backendRepeat }: RuleDestination): number {
  return backends.flatMap(({ name }, place) => (name === backend ? place : []))[backendRepeat] ?? -1;
}

export function ruleLabel(rule: Rule): string {
  return rule.name ?? String(rule.index);
}

export function rulesLabelled(route: Route | undefined, label: string): Rule[] {
  return route?.rules.filter((rule) => ruleLabel(rule) === label) ?? [];
}

/** The destination's rule, if the route still has it and its backend. All threads use this to drop stale series. */
export function ruleOf(route: Route | undefined, label: string, backend: string): Rule | undefined {
  return route?.rules.find(
    (rule) => ruleLabel(rule) === label && (backend === '' || rule.backends.some(({ name }) => name === backend)),
  );
}

/** One thread's counters for one destination. */
export class Meter {
  readonly #counters: Counters[] = [];

  constructor(
    readonly destination: Destination,
    /** Sends new counters to the main thread. Absent once the destination has left the table. */
    public onNewCounters: ((counters: Counters) => void) | undefined,
  ) {}

  /** A destination has few label sets, and the most common is usually first, so a scan beats building a map key. */
  countsOf(
    gateway: string,
    status: number,
    grpcStatus: number,
    cause: Cause | undefined,
    reason: string | undefined,
  ): Float64Array {
    for (const counters of this.#counters) {
      if (counters.status !== status || counters.grpcStatus !== grpcStatus || counters.cause !== cause) continue;
      if (counters.gateway === gateway && counters.reason === reason) return counters.counts;
    }
    const counts = new Float64Array(new SharedArrayBuffer(COUNTS_LENGTH * Float64Array.BYTES_PER_ELEMENT));
    const counters = { destination: this.destination, gateway, status, grpcStatus, cause, reason, counts };
    this.#counters.push(counters);
    this.onNewCounters?.(counters);
    return counts;
  }
}

// What the proxy threads, which count, and the main thread, which reads, agree on.

import type { Cause } from '../../table/failure.ts';
import type { Route, Rule } from '../../table/route.ts';

/** The upper bounds of the latency buckets, in milliseconds. One more bucket takes all that is slower. */
export const LATENCY_BOUNDS: readonly number[] = [
  1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000,
];

/** The places of a cell's numbers. */
export const TOTAL = 0;
export const BYTES_IN = 1;
export const BYTES_OUT = 2;
export const MILLISECONDS = 3;
export const FIRST_BUCKET = 4;
export const CELL_LENGTH = FIRST_BUCKET + LATENCY_BOUNDS.length + 1;

/** The status of a connection or flow, which has none. */
export const CONNECTION = 0;
export const NOT_GRPC = -1;

/** Where traffic ended up. */
export type Subject =
  /** `route` is a key of the table. `backend` is empty if the rule answered before one was picked. */
  | { route: string; rule: string; backend: string }
  /** What reached no route. */
  | { route?: undefined; port: number };

/** How it ended. Each part has few values, and a client chooses none of them. */
export interface ResultLabels {
  gateway: string;
  status: number;
  grpcStatus: number;
  cause: Cause | undefined;
  /** Of the condition that reports an invalid backend or filter. */
  reason: string | undefined;
}

/** The counts of one subject and labels. They lie in shared memory, which one thread writes and main reads. */
export interface Counters extends ResultLabels {
  subject: Subject;
  counts: Float64Array;
}

export function ruleLabel(rule: Rule): string {
  return rule.name ?? String(rule.index);
}

/** The rule that a subject names, if the route still has it and its backend. Both sides forget a subject by this. */
export function ruleOf(route: Route | undefined, label: string, backend: string): Rule | undefined {
  return route?.rules.find(
    (rule) => ruleLabel(rule) === label && (backend === '' || rule.backends.some(({ name }) => name === backend)),
  );
}

/** One thread's cells of one subject. */
export class Meter {
  readonly #cells: Counters[] = [];

  constructor(
    readonly subject: Subject,
    /** Hands a new cell to the main thread. Absent once the subject has left the table. */
    public announce: ((cell: Counters) => void) | undefined,
  ) {}

  /** A subject has few outcomes, and the commonest tends to come first, so a scan beats making a key for a map. */
  countsOf(
    gateway: string,
    status: number,
    grpcStatus: number,
    cause: Cause | undefined,
    reason: string | undefined,
  ): Float64Array {
    for (const cell of this.#cells) {
      if (cell.status !== status || cell.grpcStatus !== grpcStatus || cell.cause !== cause) continue;
      if (cell.gateway === gateway && cell.reason === reason) return cell.counts;
    }
    const counts = new Float64Array(new SharedArrayBuffer(CELL_LENGTH * Float64Array.BYTES_PER_ELEMENT));
    const cell = { subject: this.subject, gateway, status, grpcStatus, cause, reason, counts };
    this.#cells.push(cell);
    this.announce?.(cell);
    return counts;
  }
}

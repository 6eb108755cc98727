// What one proxy sees now. It computes its own rates, so whoever asks only has to add them up.
import type { EndpointSummary } from './endpoint-summary.ts';

export const RATE_WINDOW_MS = 10_000;
export const MAX_RECENT_ERRORS = 5;

/** Requests or connections per second, over the last 10 s, and those of them that failed. */
export interface Rate {
  total: number;
  failed: number;
}

/** It holds nothing that a client sent. */
export interface RuleError {
  /** Of the last one like it, in milliseconds since the epoch. */
  time: number;
  /** What the client got: a status such as `502` or `gRPC INTERNAL`, `reset`, or `dropped` for a UDP flow. */
  answer: string;
  /** The `error` of Proxy-Status, `backend` if the backend itself sent the error, or `client_timeout`. */
  cause: string;
  /** The cause in words. */
  message: string;
  endpoint?: string;
}

export interface RuleReading extends Rate {
  /** A `routeKey`. */
  route: string;
  rule: number;
  /** In the order of its backendRefs. */
  backends: Rate[];
  /** The newest first. */
  errors: RuleError[];
}

/** Its own rate is that of all its traffic. */
export interface GatewayReading extends Rate {
  gateway: string;
  unmatched: Rate;
  /** Those with traffic in the window, or with errors. */
  rules: RuleReading[];
}

export interface Reading {
  /** Random. A process may be reached twice, such as a proxy that is moving to another replica. */
  process: string;
  gateways: GatewayReading[];
  /** Of the upstreams that were asked for, and of those with a failing endpoint. */
  endpoints: [upstream: string, summary: EndpointSummary][];
  /** Some rules or upstreams were left out, to fit a message. */
  truncated?: boolean;
}

/** By Gateway, the upstreams whose healthy endpoints are wanted too. */
export type WantedUpstreams = ReadonlyMap<string, readonly string[]>;

/** A reading, or why there is none. */
type ReadingResult = { reading: Reading; cause?: undefined } | { reading?: undefined; cause: string };

/** `gateway` is set for a dedicated proxy, by the controller. Its reading counts for that Gateway alone. */
export type ProxyReading = { proxy: string; gateway?: string } & ReadingResult;

export function addRate(sum: Rate, { total, failed }: Rate): Rate {
  sum.total += total;
  sum.failed += failed;
  return sum;
}

/** The last of each kind, the newest first. */
export function newestErrors<T extends RuleError>(errors: readonly T[]): T[] {
  const kinds = new Map<string, T>();
  for (const error of errors.toSorted((a, b) => b.time - a.time)) {
    const kind = JSON.stringify({ ...error, time: undefined });
    if (!kinds.has(kind)) kinds.set(kind, error);
  }
  return [...kinds.values()].slice(0, MAX_RECENT_ERRORS);
}

// The RateLimit and RateLimit-Policy headers of draft-ietf-httpapi-ratelimit-headers. Both are Structured Field lists.
import { milliseconds } from '../../config.ts';
import { type Limit, wholeSeconds } from '../limit.ts';
import type { Rate } from '../token-buckets.ts';

/** A bucket after a request has asked it for a token. */
export interface Quota {
  admitted: boolean;
  remaining: number;
  /** Nanoseconds until it gains a token. */
  nextToken: bigint;
}

/** `debt` is as `TokenBuckets.charge` returns it. */
export function quotaOf(debt: bigint, { interval, burst }: Rate): Quota {
  const spare = interval * BigInt(burst) - debt;
  if (spare < 0n) return { admitted: false, remaining: 0, nextToken: -spare };
  return { admitted: true, remaining: Number(spare / interval), nextToken: interval - (spare % interval) };
}

/** A window is whole seconds, so any other period is rounded up, and the quota scaled with it. */
export function policyHeader(name: string, { limit, period }: Limit): string {
  const window = Math.ceil(milliseconds(period) / 1000);
  return `"${name}";q=${Math.floor((limit * window * 1000) / milliseconds(period))};w=${window}`;
}

export function quotaHeader(name: string, { remaining, nextToken }: Quota): string {
  return `"${name}";r=${remaining};t=${wholeSeconds(nextToken)}`;
}

// What the proxies see now, summed over every replica and dedicated proxy that answered.
import type { EndpointSummary } from '../../table/endpoint-summary.ts';
import type { Rate, RuleError } from '../../table/reading.ts';

export type { Rate };

/** One rule on one Gateway. `route` is a `routeKey`. */
export interface RuleId {
  gateway: string;
  route: string;
  rule: number;
}

export interface RecentError extends RuleError {
  /** The replica or dedicated proxy that saw it. */
  proxy: string;
}

export interface Coverage {
  /** The replicas and dedicated proxies that the figures cover. */
  reporting: string[];
  /** `gateway` is set for a dedicated proxy. */
  missing: { proxy: string; gateway?: string; cause: string }[];
}

export interface LiveView {
  readonly coverage: Coverage;
  /** Of one Gateway or of all, with the requests that match no rule. The first view has rates already. */
  totalRate(gateway?: string): Rate | undefined;
  /** Of the requests that match no rule. */
  unmatchedRate(gateway: string): Rate | undefined;
  /** `backend` is the place of a backendRef in its rule, since two may name one Service. */
  ruleRate(rule: RuleId, backend?: number): Rate | undefined;
  /** The rules that have failures or recent errors. */
  rulesWithErrors(): readonly RuleId[];
  /** Whether it has no traffic, an endpoint failed it in the last 5 minutes, and no success has been seen since. */
  failsQuietly(rule: RuleId): boolean;
  /** The last few, the newest first. */
  errors(rule: RuleId): readonly RecentError[];
  /** The endpoints of these upstreams together, as the Gateway's proxy with the most failures sees them. */
  endpoints(gateway: string, upstreams: readonly string[]): EndpointSummary | undefined;
  /** The keys of the upstreams that have a failing endpoint on some proxy, perhaps another Gateway's. `endpoints` decides. */
  failingUpstreams(): ReadonlySet<string>;
}

export interface LiveSource {
  /** `upstreams` are those whose healthy endpoints are wanted too, by Gateway. Failing ones are always read. */
  read(upstreams: ReadonlyMap<string, readonly string[]>): Promise<LiveView>;
}

// The parts of an explanation. They are plain data, which `-o json` prints and the page is sent.
import type { Listener } from '../../table/listener.ts';
import type { IgnoredPart, PolicyLevel } from '../../table/policy.ts';
import type { Route } from '../../table/route.ts';

export interface Fault {
  reason: string;
  message: string;
  /** What the client sees, such as `500` or `reset`. */
  answer: string;
  /** The TrafficPolicy that causes it, if one does. */
  policy?: string;
}

/** A TrafficPolicy's `namespace/name`, and what it is attached to. */
export interface PolicySource {
  policy: string;
  level: PolicyLevel;
}

export interface ChainFilter extends PolicySource {
  name: string;
  /** What it does. */
  filter: string;
  enforced: boolean;
  exceptPaths: string[];
  /** Whether the request's path is excepted. Absent if there is no request. */
  skipped?: boolean;
  /** Set if it runs ahead of a ListenerSet's own filters. */
  beforeListener?: true;
  /** Whose default of the same name it took the place of. */
  replaces?: PolicySource;
}

/** What TrafficPolicies do, ahead of host scripts and the rule's own filters. */
export interface ChainView {
  /** In the order in which they see a request. */
  filters: ChainFilter[];
  disabled: (PolicySource & { name: string; by: PolicySource })[];
  /** `Overridden` if the winner enforces the filter, and `Conflicted` if it is older and has the same target. */
  ignored: (PolicySource & {
    field: IgnoredPart['field'];
    name?: string;
    reason: 'Overridden' | 'Conflicted';
    winner: PolicySource;
  })[];
  /** The policies that fail every request which reaches them. */
  invalid: (PolicySource & Pick<Fault, 'reason' | 'message'>)[];
  /** Zero turns the limit off. */
  idleTimeout?: PolicySource & { milliseconds: number };
}

export interface RuleChain {
  chain: ChainView;
  /** Where the rule has this chain. Absent if that is on all of its listeners. */
  listeners?: string[];
}

export interface BackendView {
  name: string;
  /** Absent for a Service or an Upstream. */
  kind?: 'XBackend';
  weight: number;
  /** Of the rule's traffic, from 0 to 1. */
  share: number;
  /** Its key in the table's upstreams. */
  upstream?: string;
  /** Such as `2 endpoints`, for a backend that has no fault. */
  state?: string;
  /** A BackendPolicy's `maxRequests` and queue, in words. */
  limit?: string;
  fault?: Fault;
  filters: string[];
}

export interface RuleView {
  /** For an Ingress it counts the paths through all of its rules, as in metrics and logs. */
  index: number;
  name?: string;
  /** Only of an Ingress: the path's field, such as `rules[0].http.paths[1]`, or what implies the rule. */
  title?: string;
  matches: string[];
  /** Host scripts and its own, in the order in which they run. */
  filters: string[];
  /** Empty if no request gets as far as a backend. */
  backends: BackendView[];
  /** Fails all of the rule's traffic, before any backend is picked. */
  fault?: Fault;
  /** The share of its traffic that fails, from 0 to 1. */
  failing: number;
}

export interface NearMiss {
  route: string;
  /** Both absent for a route that is not attached. */
  rule?: string;
  match?: string;
  /** Everything that would have to change for it to match. */
  obstacles: string[];
}

export interface Hit {
  route: Pick<Route, 'kind' | 'namespace' | 'name'>;
  rule: RuleView;
  /** The one of the rule's matches that took the request. Absent where a rule takes whole connections. */
  match?: string;
  /** Where the filters of policies and of the rule send the client, or what they ask the backend for. */
  redirect?: { status: number; location: string };
  rewritten?: string;
  /** What one of the rule's filters answers, other than a redirect. */
  reply?: { answer: string; message: string };
}

/** What one Gateway does with the request: either `hit` or `miss`. */
export interface Answer {
  gateway: string;
  listener?: Pick<Listener, 'name' | 'protocol' | 'port' | 'hostname'> & {
    /** They run before any rule is tried. */
    filters: string[];
    /** Set if it could not be read, and is only taken to have this port and protocol. */
    assumed?: true;
  };
  /** Absent if no TrafficPolicy applies, or the request is refused before they run. */
  chain?: ChainView;
  /** The rules that rewrote the request and had its route chosen again. The rest is about the last path. */
  rewrites?: { route: string; rule: string; to: string }[];
  hit?: Hit;
  /** `answer` is a status, what happens to the connection, or `unknown`. `location` is that of a policy's redirect. */
  miss?: { answer: string; message: string; location?: string };
  /** The other rules that match, best first, and what put the winner ahead of each. */
  losers: { route: string; rule: string; match?: string; why: string }[];
  closest: NearMiss[];
  /** What the cluster's status adds to the rest. */
  reported?: ReportedCondition[];
}

export interface ReportedCondition {
  /** Such as `HTTPRoute shop/cart`. */
  object: string;
  reason: string;
  message: string;
  /** Whether it tells of traffic that fails. */
  fails: boolean;
}

export interface Explanation {
  /** As rules see it. */
  request: { method: string; hostname: string; port: number; path: string; query: string; protocol: string };
  /** One for each Gateway that could get the request, those with a rule for it first. */
  answers: Answer[];
  /** Routes and Ingresses that ask for this host and path, and that no listener serves. */
  unattached: NearMiss[];
  notes: string[];
}

// The parts of an explanation. They are plain data, which `-o json` prints and the page is sent.
import type { Listener } from '../../table/listener.ts';
import type { Route } from '../../table/route.ts';

export interface Fault {
  reason: string;
  message: string;
  /** What the client sees, such as `500` or `reset`. */
  answer: string;
}

export interface BackendView {
  name: string;
  weight: number;
  /** Of the rule's traffic, from 0 to 1. */
  share: number;
  /** Its key in the table's upstreams. */
  upstream?: string;
  /** Such as `2 endpoints`, for a backend that has no fault. */
  state?: string;
  fault?: Fault;
  filters: string[];
}

export interface RuleView {
  index: number;
  name?: string;
  matches: string[];
  /** In the order in which they run. */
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
  /** Where the rule's own filters send the client, or what they ask the backend for. */
  redirect?: { status: number; location: string };
  rewritten?: string;
}

/** What one Gateway does with the request: either `hit` or `miss`. */
export interface Answer {
  gateway: string;
  listener?: Pick<Listener, 'name' | 'protocol' | 'port' | 'hostname'> & {
    /** They run before any rule is tried. */
    filters: string[];
  };
  hit?: Hit;
  /** `answer` is a status, or what happens to the connection. */
  miss?: { answer: string; message: string };
  /** The other rules that match, best first, and what put the winner ahead of each. */
  losers: { route: string; rule: string; match?: string; why: string }[];
  closest: NearMiss[];
}

export interface Explanation {
  /** As rules see it. */
  request: { method: string; hostname: string; port: number; path: string; query: string; protocol: string };
  /** One for each Gateway that could get the request, those with a rule for it first. */
  answers: Answer[];
  /** Routes that ask for this host and path, and that no listener accepted. */
  unattached: NearMiss[];
  notes: string[];
}

// A change in traffic. It is plain data, which `-o json` prints.
import type { Match } from '../../../table/route.ts';
import type { Finding } from '../../check/finding.ts';

export interface Difference {
  kind: 'fails' | 'guard' | 'takeover' | 'answer' | 'weights' | 'filter' | 'setting' | 'unknown';
  level: Finding['level'];
  message: string;
  /** The URLs that it comes to for the example. */
  detail?: string;
}

/** A difference as one request meets it. Only the comparison uses this. */
export interface Observed extends Difference {
  /** Whether the answer to this very request differs by it. */
  shown?: boolean;
  /** A header that the request would need for that. */
  probe?: string;
}

/** As a rule's match, without what only ranks it. `decoded` compares the path as an Ingress does. */
export interface ScopeMatch extends Pick<Match, 'path' | 'method' | 'headers' | 'query'> {
  decoded?: true;
  /** An Ingress's pattern as its author wrote it, or a canary's cookie. */
  written?: string;
  grpc?: true;
}

/** Requests, or connections. */
export interface Scope {
  gateway: string;
  /** Such as `https:443`. A Gateway that is only assumed to exist has no port, but may have a listener's name. */
  listeners: { scheme: string; port?: number; name?: string }[];
  /** Each is exact, `*.suffix`, `*.*.suffix` for two or more labels, or empty for any. The closest of these and `exceptHosts` decides. */
  hosts: string[];
  exceptHosts: string[];
  /** A request meets all of these, and none of `except`. */
  matches: ScopeMatch[];
  except: ScopeMatch[];
}

export interface Example {
  url: string;
  method?: string;
  /** Each as curl's `-H` takes it. */
  headers?: string[];
}

export interface Handling {
  /** Such as `HTTPRoute shop/cart rules[0]`. Absent if no rule takes the request. */
  rule?: string;
  /** A backend's name, or else a status or what happens to the connection. A backend that fails has a `failure`. */
  shares: { to: string; share: number; failure?: string }[];
}

export interface Change {
  /** The gravest of its differences'. */
  level: Finding['level'];
  differences: Difference[];
  scopes: Scope[];
  before: Handling;
  after: Handling;
  /** A request whose answer changes. Absent if that depends on more than the request, as a timeout does. */
  example?: Example;
  /** Of the rule that takes the requests now, or else of the route that had them. */
  file?: string;
  line?: number;
}

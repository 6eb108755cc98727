import type { Filter } from './filter.ts';
import type { Policy } from './policy.ts';
import type { Condition } from './template.ts';

export type RouteKind = 'HTTPRoute' | 'GRPCRoute' | 'TLSRoute' | 'TCPRoute' | 'UDPRoute';

export interface Route {
  /** What it was compiled from. */
  kind: RouteKind | 'Ingress';
  namespace: string;
  name: string;
  /** RFC 3339 in UTC, or empty. The older route wins a tie. */
  createdAt: string;
  /** At most one for each listener. */
  attachments: Attachment[];
  rules: Rule[];
}

export interface Attachment {
  /** A key of the table's listeners. It need not be there: routes attach to listeners that are not programmed, too. */
  listener: string;
  /** The route's own hostnames that meet the listener's, not their intersection. Empty if the route names none. */
  hostnames: string[];
}

export interface Rule {
  /** The rule's place in the route's spec. An Ingress's paths are counted through its rules, and what they imply follows. */
  index: number;
  name?: string;
  /** Any one may match. A rule of a TLS, TCP or UDP route has none, and takes every connection. */
  matches: Match[];
  /** Those of its route and itself. */
  policies?: Policy[];
  filters: Filter[];
  backends: Backend[];
  /** In milliseconds. Absent leaves the proxy's idle limit; zero turns that off too. */
  timeouts?: { request?: number; backendRequest?: number };
  pauses?: Pauses;
  retry?: Retry;
  session?: StickySession;
  /** The first whose condition holds picks its backend, whatever the weights. Only a session goes before them. */
  overrides?: { condition: Condition; backend: number }[];
  /** Keeps its requests out of the access log. */
  unlogged?: true;
}

/** In milliseconds, how long a backend may keep an exchange or a tunnel waiting without a byte. */
export interface Pauses {
  /** While it is to send. */
  read: number;
  /** While it does not take the request's body. */
  send: number;
  /** Nobody asked for these, so a policy's `idleTimeout` replaces them. */
  byDefault?: true;
}

/** A `regex` is in RE2 syntax, must match the whole text, and has passed `patternProblem`. */
export interface TextMatch {
  type: 'exact' | 'regex';
  value: string;
}

export interface NamedMatch extends TextMatch {
  /** Lower case for a header. */
  name: string;
}

export type PathMatch =
  | TextMatch
  /** As the user wrote it: a trailing slash is ignored when matching. */
  | { type: 'prefix'; value: string }
  /** The only type in a GRPCRoute. An absent part matches anything. */
  | { type: 'grpc'; service?: TextMatch; method?: TextMatch };

export interface Match {
  path: PathMatch;
  method?: string;
  headers?: NamedMatch[];
  query?: NamedMatch[];
  /** Replaces the hostnames of the route's attachments. A wildcard here stands for exactly one label, and `''` for any host. */
  hostnames?: string[];
  /** Has `path` compared with the request's `decodedPath`. Unless a filter changes it, the path is sent as it came. */
  decoded?: DecodedMatch;
}

export interface DecodedMatch {
  /** Ranks it among the decoded matches: the longer text goes first, then the greater, then the lower `tie`. */
  written: string;
  tie: number;
  /** Goes ahead of that ranking, in the order of `tie`. */
  first?: true;
  /** Any other route that has the same hostname and matches goes first. */
  lastResort?: true;
  /** A pattern as in `TextMatch`. A path that it matches is left to others. */
  unless?: string;
}

/** Where a request or connection is sent. */
export interface Target {
  /** A key of the table's upstreams. */
  upstream: string;
  /** Ignored by TLS, TCP and UDP routes. */
  protocol: 'http1' | 'http2';
}

/** `name` is for logs and metrics, such as `shop/cart:80`. */
export type Backend = {
  name: string;
  weight: number;
  /** The index of the backend that takes this one's traffic while it is invalid or has no endpoint. */
  standIn?: number;
} & (
  | { state: 'resolved'; target: Target; filters: Filter[] }
  /** Keeps its share of traffic and fails it, with `status` or 500. `reason` is the condition's. */
  | { state: 'invalid'; reason: string; status?: 503 }
);

export interface Retry {
  /** Tries after the first. Zero forbids even the retries that are always safe. */
  attempts: number;
  codes: number[];
  /** In milliseconds. */
  backoff?: number;
  /** Narrows what is retried. A request that is not idempotent is then not retried once sent, even for `codes`. */
  only?: {
    /** A connection that is refused or breaks before the response. */
    errors: boolean;
    /** A connection, or a pause before the response, that takes too long. */
    timeouts: boolean;
    nonIdempotent: boolean;
    /** In milliseconds since the first attempt. */
    within?: number;
  };
}

export interface StickySession {
  carrier: { type: 'cookie'; name: string; path: string; permanent: boolean } | { type: 'header'; name: string };
  /** Mixed into tokens, so that they reveal no address. The same on every replica: the route's UID, or else its key. */
  salt: string;
  /** Both in milliseconds. */
  absoluteTimeout?: number;
  idleTimeout?: number;
  /** Replaces the cookie's value and attributes. `salt` is then unused. */
  keyed?: KeyedCookie;
}

/** A cookie of the form `key|md5(md5(name) + name)`, where `name` is a backend's. ingress-nginx's sessions have it. */
export interface KeyedCookie {
  /** A `balanced` key is random, and hashed to an endpoint. A `persistent` one is `md5(name + address)`. */
  mode: 'balanced' | 'persistent';
  /** By the backend's index. One whose name is empty or missing has no sessions. */
  names: string[];
  /** Without it, a session is not moved when its endpoint fails a request. */
  changeOnFailure: boolean;
  /** Also without TLS. */
  secure: boolean;
  domain?: string;
  sameSite?: 'None' | 'Lax' | 'Strict';
  /** Leaves `SameSite=None` out for the browsers that mishandle it. */
  conditionalSameSite?: true;
  /** Both in seconds. */
  expires?: number;
  maxAge?: number;
}

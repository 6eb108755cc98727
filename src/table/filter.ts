import type { Target } from './route.ts';
import type { Step } from './steps.ts';
import type { Condition, Template } from './template.ts';

/**
 * Names are valid tokens: as written in `set` and `add`, and in lower case in `remove`. Values are latin1, with no
 * control character except tab. No framing or hop-by-hop header (`isFramingHeader`) appears, except that a request's
 * `upgrade` may be removed. `Host` may only be set, and only on a request.
 */
export interface HeaderEdits {
  set: [name: string, value: string][];
  add: [name: string, value: string][];
  remove: string[];
}

/** `value` is percent-encoded already. `prefix` replaces the part that the rule's prefix match covered. */
export interface PathEdit {
  type: 'full' | 'prefix';
  value: string;
  /** Replaces the request's query. Empty, or starting with `?`. */
  query?: string;
  /** Starting with `#`. Only a redirect has one. */
  fragment?: string;
}

export interface Cors {
  allowOrigins: string[];
  allowCredentials: boolean;
  allowMethods: string[];
  allowHeaders: string[];
  exposeHeaders: string[];
  maxAge: number;
}

export interface ExternalAuth {
  target: Target;
  protocol: 'http' | 'grpc';
  /** The `:authority` of a gRPC call. */
  authority: string;
  /** Empty, or starting with a slash. */
  pathPrefix: string;
  /** In lower case. What an empty list means depends on the protocol. */
  requestHeaders: string[];
  responseHeaders: string[];
  /** Zero forwards no body. */
  maxBodyBytes: number;
}

/** Names are as in `HeaderEdits`. A header whose value comes out empty is not sent, and `set` then only removes it. */
export interface HeaderTemplates {
  /** A response's is tested when the response begins. */
  condition?: Condition;
  set: [name: string, value: Template][];
  add?: [name: string, value: Template][];
}

/** Where a filter sends a request of its own. A backend's certificate is not verified. */
export interface OutboundUrl {
  /** Each that is absent is the request's. If all three come out as the request's own, the call goes to its listener. */
  scheme?: 'http' | 'https';
  hostname?: string;
  port?: number;
  /** The path and the query. It starts with a slash, unless it comes out empty. */
  target: Template;
}

/** Asks a service about each request: 2xx passes, 401 and 403 refuse, and anything else is 500. */
export interface AuthRequest {
  url: OutboundUrl;
  method: string;
  /** Set on a copy of the client's headers that has no `X-Forwarded-*` and no `X-Original-*`. */
  headers: HeaderTemplates['set'];
  /** Copied from the service's answer to the request. The client's own are always removed. */
  responseHeaders: string[];
  /** Variables that are set to a header of the service's answer, named in lower case. */
  variables?: [variable: string, header: string][];
  /** A 401 becomes a 302 to here. */
  signIn?: Template;
  /** Passes the service's cookies on with any status, and not only with those below 400. */
  alwaysSetCookie?: true;
  /** Each rule has its own, for each host. `lifetimes` are in milliseconds, by status. */
  cache?: { key: Template; lifetimes: [status: number, lifetime: number][] };
}

/** Checks the certificate that a `TlsHost` with the same `authorities` asked for. */
export interface ClientCertificate {
  authorities: string;
  /** `optional` lets a client without one pass, and `unverified` also one whose issuer is unknown. */
  mode: 'required' | 'optional' | 'unverified';
  /** The most intermediate certificates. */
  depth: number;
  /** In RE2 syntax. A subject, in the form of RFC 2253, that it matches nowhere gets 403. */
  subject?: string;
  /** A 302 to here replaces the 400. */
  errorPage?: string;
}

/** Replaces the start of the URLs that a backend puts into its response headers. */
export interface BackendUrls {
  /** In `Location` and `Refresh`. */
  location?: { from: Template; to: Template };
  /** This one replaces the whole domain, whatever its case and with or without a leading dot. */
  cookieDomain?: { from: Template; to: Template };
  cookiePath?: { from: Template; to: Template };
}

export type Filter =
  | ({ type: 'requestHeaders' } & HeaderEdits)
  | ({ type: 'responseHeaders' } & HeaderEdits)
  | { type: 'redirect'; status: number; scheme?: 'http' | 'https'; hostname?: string; port?: number; path?: PathEdit }
  | { type: 'rewrite'; hostname?: string; path?: PathEdit }
  | { type: 'mirror'; target: Target; numerator: number; denominator: number }
  | ({ type: 'cors' } & Cors)
  | ({ type: 'externalAuth' } & ExternalAuth)
  /** With `once`, it is skipped for a request whose route is being chosen again. */
  | { type: 'steps'; steps: Step[]; once?: true }
  /** `dropUnderscores` removes each of the client's headers that has `_` in its name. */
  | ({ type: 'requestTemplates'; dropUnderscores?: true } & HeaderTemplates)
  /** `onlySuccess` is for the statuses 200, 201, 204, 206, 301 to 304, 307 and 308. */
  | ({ type: 'responseTemplates'; onlySuccess?: true } & HeaderTemplates)
  | ({ type: 'backendUrls' } & BackendUrls)
  /** A longer body gets 413: at once if it declares its length, and otherwise when it passes the limit. */
  | { type: 'bodyLimit'; maxBytes: number }
  /** Reads a body of unknown length first and declares its length, for as long as memory allows. Not for gRPC. */
  | { type: 'declareLength' }
  /** Answers 503, for the rule's first backend, unless one of these upstreams has an endpoint, or is still resolving its names. */
  | { type: 'requireEndpoints'; upstreams: string[] }
  /** Passes once all filters of one group have. Otherwise the answer is the first that is not a 403, or else that. */
  | { type: 'anyOf'; groups: Filter[][] }
  | ({ type: 'authRequest' } & AuthRequest)
  | ({ type: 'clientCertificate' } & ClientCertificate)
  /** `host` replaces the `Host` header, which is otherwise the URL's. */
  | { type: 'mirrorUrl'; url: OutboundUrl; host?: Template; withBody: boolean }
  /**
   * A response with one of `statuses` is replaced by what `target` answers to `GET /` with `headers` and `X-Code`, or
   * by a 404 without a `target`. `onlyLocal` leaves a backend's responses alone.
   */
  | { type: 'errorPages'; statuses: number[]; target?: Target; headers: HeaderTemplates['set']; onlyLocal?: true }
  /** `key` is in the table's `filters`. */
  | { type: 'plugin'; key: string }
  /** `key` is one of the table's scripts. */
  | { type: 'script'; key: string }
  /** A filter that could not be resolved is never skipped: its requests get `status`, or 500. `reason` is the condition's. */
  | { type: 'invalid'; reason: string; status?: number };

/** The filters, each followed by those that it holds. */
export function withNested(filters: readonly Filter[]): Filter[] {
  return filters.flatMap((it) => (it.type === 'anyOf' ? [it, ...withNested(it.groups.flat())] : it));
}

/** The reason of the first filter that is invalid. */
export function invalidReason(filters: readonly Filter[]): string | undefined {
  return filters.find((filter) => filter.type === 'invalid')?.reason;
}

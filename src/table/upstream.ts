import type { KeyPair } from './listener.ts';
import type { TlsVersion } from './listener-tls-settings.ts';
import type { StickySession } from './route.ts';
import type { Template } from './template.ts';

/** How an endpoint is treated. A Service's endpoints say nothing of it, and get `ENDPOINT_DEFAULTS`. */
interface EndpointSettings {
  weight: number;
  /** Outlier ejection: this many consecutive failures eject it for `failTimeout` ms. Zero in either disables it. */
  maxFails: number;
  failTimeout: number;
  backup: boolean;
}

export const ENDPOINT_DEFAULTS: Readonly<EndpointSettings> = {
  weight: 1,
  maxFails: 3,
  failTimeout: 10_000,
  backup: false,
};

export interface Endpoint extends Partial<EndpointSettings> {
  /** An IP address, or a DNS name. The monitor replaces names, so that proxy threads see only addresses. */
  host: string;
  port: number;
  /** Set by the monitor while active checks fail. */
  down?: boolean;
  /** The zones and the nodes whose proxies it is meant for, from EndpointSlice hints or `trafficDistribution`. */
  forZones?: string[];
  forNodes?: string[];
  /** Set by the monitor if those include this replica's. */
  nearby?: 'node' | 'zone';
}

/** Where a replica runs, as far as that is known. */
export interface Locality {
  zone?: string;
  node?: string;
}

/** A proxy that ignored `clientCertificate` would present the Gateway's, to a host that the route's owner chose. */
export const CLIENT_CERTIFICATE_FEATURE = 'BackendClientCertificate';

export type UpstreamTls =
  | {
      state: 'valid';
      /** Sent as SNI, and checked against the certificate unless `subjectAltNames` has entries. */
      hostname: string;
      /** PEM bundles, or the system's store. */
      authorities: string[] | 'system';
      subjectAltNames: { type: 'Hostname' | 'URI'; value: string }[];
      /** An XBackend says itself what is presented to it. Without this, each Gateway presents its own. */
      clientCertificate?: KeyPair | 'none';
      /** Set with `clientCertificate`. */
      requires?: [typeof CLIENT_CERTIFICATE_FEATURE];
      /** Accepts any certificate. */
      unverified?: true;
      withoutSni?: true;
      /** The most intermediate certificates. */
      depth?: number;
      minVersion?: TlsVersion;
      maxVersion?: TlsVersion;
      /** For TLS 1.2, in OpenSSL's syntax. It selects at least one cipher. */
      ciphers?: string;
    }
  /** Connections fail: an invalid policy never falls back to plaintext. */
  | { state: 'invalid' };

/** A header's name is in lower case. */
type HashSource =
  | { type: 'header' | 'cookie'; name: string }
  | { type: 'path' }
  | { type: 'client' }
  /** With `spread`, a key's requests are shared among up to that many endpoints. */
  | { type: 'template'; template: Template; spread?: number };

export type Balancing = { type: 'least-request' | 'round-robin' } | { type: 'hash'; source: HashSource };

/** Times are in milliseconds. */
export interface HealthCheck {
  interval: number;
  timeout: number;
  unhealthyThreshold: number;
  healthyThreshold: number;
  /** Without it, connecting is enough. */
  http?: { path: string; host?: string; statuses?: number[] };
}

/** Counted over all endpoints of an upstream and all threads of a replica. */
export interface RequestLimit {
  maxRequests: number;
  maxQueued: number;
  /** In milliseconds. */
  queueTimeout: number;
}

/** Retries may be `percent` of the requests in `interval`, or `minRetries` in `minInterval`. Times are in milliseconds. */
export interface RetryBudget {
  percent: number;
  interval: number;
  minRetries: number;
  minInterval: number;
}

/** Why an upstream takes no traffic. The reconciler sets `invalid`, and the monitor the others. */
export type UpstreamFault = 'invalid' | 'resolving' | 'unresolved' | 'prohibited';

/** Where one port of one Service, one Upstream resource or one XBackend leads. */
export interface Upstream {
  /** Those that may take new traffic, in a fixed order. With none, requests get 503. */
  endpoints: Endpoint[];
  /** Pods that are terminating but serving. The monitor moves them to `endpoints` with weight 0, which keeps sessions. */
  terminating?: Endpoint[];
  /** From a BackendTLSPolicy or an XBackend. It applies to HTTP, gRPC, TCP, and TLS that the proxy terminated. */
  tls?: UpstreamTls;
  /** Least request, if absent. */
  balancing?: Balancing;
  /** In milliseconds. It replaces the limit `connectTimeout`. */
  connectTimeout?: number;
  check?: HealthCheck;
  limit?: RequestLimit;
  /** For how many milliseconds a new or recovered endpoint gets less than its weight. */
  slowStart?: { duration: number };
  /** Statuses that count towards an endpoint's `maxFails`. */
  ejectOn?: number[];
  retryBudget?: RetryBudget;
  /** For the rules that have no `session` of their own. */
  session?: StickySession;
  /** Overrides a target's protocol, which cannot know the upstream that a host will pick. */
  protocol?: 'http2' | 'unsupported';
  fault?: UpstreamFault;
  /** Set on the way to the proxy threads: where they count for `limit` and for `retryBudget`. */
  shared?: { slots: SharedArrayBuffer | undefined; retries: SharedArrayBuffer | undefined };
}

/** As the last part of a key, it stands for the upstream whose key ends in the request's host instead. */
export const ANY_HOST = '*';

export function addressOf({ host, port }: Endpoint): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export function settingsOf(endpoint: Endpoint): EndpointSettings {
  return {
    weight: endpoint.weight ?? ENDPOINT_DEFAULTS.weight,
    maxFails: endpoint.maxFails ?? ENDPOINT_DEFAULTS.maxFails,
    failTimeout: endpoint.failTimeout ?? ENDPOINT_DEFAULTS.failTimeout,
    backup: endpoint.backup ?? ENDPOINT_DEFAULTS.backup,
  };
}

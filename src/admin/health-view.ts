// How the admin API, the metrics and the page read the health of endpoints, as this replica sees it.

/** `err` fails its active checks, is ejected, or has no usable address. `unchecked` has no verdict either way. */
export type EndpointState = 'ok' | 'err' | 'unchecked';

/** One listed server, or one endpoint of a Service. A DNS name is as well as the best of its addresses. */
export interface EndpointHealth {
  /** As it was written. */
  host: string;
  port: number;
  tier: 'main' | 'backup';
  weight: number;
  maxFails: number;
  failTimeoutMs: number;
  state: EndpointState;
  /** Why the state is `err`. */
  cause?: string;
}

export interface UpstreamHealth {
  /** Its key in the route table, which a backend's `target.upstream` holds. */
  key: string;
  kind: 'Upstream' | 'Service';
  namespace: string;
  name: string;
  /** Of a Service. */
  port?: number;
  /** In the order of the resource. */
  endpoints: EndpointHealth[];
}

export interface HealthView {
  /** Every Upstream resource once, used or not, and each Service port that a route uses. `kind` narrows the list. */
  upstreams(kind?: UpstreamHealth['kind']): Promise<UpstreamHealth[]>;
  /** Whether active checks are being made on time. True while there is nothing to check. */
  checkerAlive(): boolean;
  /** When an active check last ended, if one has. */
  lastCheckTime(): Date | undefined;
}

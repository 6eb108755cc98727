// Where the control plane and the data plane meet. In one process, each member is a direct call.
import type { TableChanges } from './table.ts';

export interface DataPlane {
  /** Takes changes in the order of the calls, and resolves when they are live. */
  apply(changes: TableChanges): Promise<void>;
  /** `listener` receives events that only the data plane can detect and that status must show. */
  onReport(listener: (report: DataPlaneReport) => void): void;
  readonly health: HealthView;
}

export type DataPlaneReport =
  /** `key` is a `socketKey`. Without a failure, the port has opened or is no longer wanted. */
  | { type: 'port'; key: string; failure: string | undefined }
  /** A Filter's plugin blocked a proxy thread, which is being replaced. */
  | { type: 'blocked'; key: string; plugin: string; version: string };

/** `err` fails its active checks, is ejected, or has no usable address. `unchecked` has no check result yet. */
export type EndpointState = 'ok' | 'err' | 'unchecked';

/** One listed server, or one endpoint of a Service. A DNS name has the state of its healthiest address. */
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
  kind: 'Upstream' | 'Service' | 'XBackend';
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

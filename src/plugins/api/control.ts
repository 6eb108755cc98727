// The types of the extension points on the main thread.
import type { Awaitable } from './plugin.ts';

/** A Kubernetes object. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: {
    name?: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  spec?: Record<string, unknown>;
  [field: string]: unknown;
}

export interface Admission {
  operation: 'CREATE' | 'UPDATE';
  /** What an update replaces. */
  oldObject?: Manifest;
  dryRun?: boolean;
}

/** Changes to Secrets and ConfigMaps are never reported. */
export interface ChangeEvent {
  type: 'resource' | 'status';
  kind: string;
  namespace: string | undefined;
  name: string;
  /** A copy of the object, or of Headgate's part of its status. Absent after a deletion. */
  value: Record<string, unknown> | undefined;
}

export interface Metric {
  name: string;
  help: string;
  type: 'counter' | 'gauge' | 'histogram' | 'summary';
  /** A sample's name is the metric's, or that with a suffix such as `_bucket`. */
  samples: { name: string; labels: Record<string, string>; value: number }[];
}

export interface Reporter {
  /** The time between reports. The default is 10,000. */
  intervalMs?: number;
  /** Receives every metric that `/metrics` shows. It is also called once at shutdown. */
  report(metrics: Metric[]): Awaitable<void>;
}

/** An item of an Upstream's `spec.servers`. */
export interface Server {
  /** An IP address or a DNS name. */
  host: string;
  port: number;
  weight?: number;
  maxFails?: number;
  /** Such as `10s`. */
  failTimeout?: string;
  backup?: boolean;
}

/** Each call replaces what the last one supplied. If anything in it is invalid, it rejects and changes nothing. */
export interface Supply {
  /**
   * They are validated like files, and exist only in this replica's memory, so their status goes only to `listen`.
   * An object of the same name in the cluster or in a file takes precedence.
   */
  manifests(objects: readonly Manifest[]): Promise<void>;
  /** Replaces the `spec.servers` of an existing Upstream. `undefined` removes the replacement. */
  servers(upstream: { namespace: string; name: string }, servers: readonly Server[] | undefined): Promise<void>;
}

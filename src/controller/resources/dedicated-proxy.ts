// What the reconciler, the provisioner and the stream server agree on about a Gateway's own proxies.
import type { OwnerReference } from './generated.ts';

/** Every proxy Pod has this label, as has every object that is generated beside it. */
export const PROXY_NAME_LABEL = 'app.kubernetes.io/name';
export const PROXY_NAME = 'headgate-proxy';
export const PROXY_SELECTOR = `${PROXY_NAME_LABEL}=${PROXY_NAME}`;

/** For probes and metrics. Listeners bind their own ports in these Pods, so none can have this one. */
export const PROXY_METRICS_PORT = 19_090;
/** Holds `token` and `ca.crt`. */
export const PROXY_CREDENTIALS_FOLDER = '/var/run/headgate';
/** Empty and writable. */
export const PROXY_SCRATCH_FOLDER = '/tmp';

/**
 * A proxy reports to any replica, but only the leader writes status. So the replica that gets a report stores it on the
 * proxy's Pod, as the JSON of a `PortReport`.
 */
export const PORTS_ANNOTATION = 'headgate.dev/ports';

/** Sockets are named by `socketKey`. */
export interface PortReport {
  open: string[];
  /** Why each could not be opened. */
  failed: Record<string, string>;
}

/** How a proxy is started so that it reaches this install and behaves as its embedded proxy does. */
export interface ProxyLaunch {
  /** The command and its flags, apart from `--threads`. A change rolls every proxy. */
  args: string[];
  /** PEM. It verifies the controller, and may change without a restart. */
  caBundle: string;
}

/** The only key of the collection that holds the `ProxyLaunch`, once it is known. */
export const LAUNCH_KEY = 'launch';

/** A Gateway that has its own proxies. In the complete table, each of its listeners has its own port as `bindPort`. */
export interface DedicatedGateway {
  /** The `namespace/name` of the ServiceAccount that its proxies run as. */
  serviceAccount: string;
  allowDefaultRouteSecrets: boolean;
  /** While it changes mode, the embedded proxy serves it too, and binds these ports. By `portKey`. */
  sharedPorts: Record<string, number>;
}

export type WorkloadKind = 'Deployment' | 'DaemonSet';

/** In the order in which they are written: a Pod must never run as a ServiceAccount that is not ours. */
export const PROXY_KINDS = [
  'ServiceAccount',
  'ConfigMap',
  'Deployment',
  'DaemonSet',
  'HorizontalPodAutoscaler',
  'PodDisruptionBudget',
] as const;

export type ProxyKind = (typeof PROXY_KINDS)[number];

/** A manifest without its `apiVersion` and `kind`. */
export interface ProxyObject {
  metadata: {
    namespace: string;
    name: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
    ownerReferences?: OwnerReference[];
  };
  spec?: Record<string, unknown>;
  data?: Record<string, string>;
  automountServiceAccountToken?: false;
}

/** By the Gateway's key. An object that is `retained` stays as it is, and one with no entry is deleted. */
export type ProxyIntent = { [K in ProxyKind]?: ProxyObject | 'retained' };

/** What status needs to know of a proxy's Pod. */
export interface ProxyPod {
  name: string;
  /** The key of its Gateway. */
  gateway: string;
  workload: WorkloadKind;
  ready: boolean;
  /** Why it is not ready, if Kubernetes says. */
  cause?: string;
  /** Its node's addresses, if it has host ports. */
  hostAddresses: string[];
  ports?: PortReport;
}

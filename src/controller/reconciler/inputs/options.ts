import type { FilterChecker } from '../../../plugins/api/checked.ts';
import type { ScriptSettings } from '../../../table/script.ts';
import type { Collection } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { SliceEndpoint } from '../../resources/core.ts';
import type { ProxyLaunch, ProxyPod } from '../../resources/dedicated-proxy.ts';
import type { ParametersSpec, ServiceType } from '../../resources/gateway-parameters.ts';
import type { IngressOptions } from '../../resources/ingress.ts';
import type { Problem } from '../../resources/problem.ts';
import type { UpstreamServer } from '../../resources/upstream.ts';

/** Each Gateway gets a Service: in `namespace`, where it says which ports to bind, or beside its own proxies. */
export interface ServiceExposure {
  mode: 'service';
  namespace: string;
  serviceType: ServiceType;
  /** Why a Service cannot be written, by its key. Only the leader knows, and only its status is written. */
  refusals?: Collection<string>;
  /** Absent if no Gateway may have its own proxies. */
  dedicated?: DedicatedExposure;
}

export interface DedicatedExposure {
  /** Under `LAUNCH_KEY`. */
  launch: Collection<ProxyLaunch>;
  /** How long a proxy's Pod gets to stop. */
  graceSeconds: number;
  pods: Collection<ProxyPod>;
  /** Why a Gateway's proxies cannot be written or started, by its key. */
  refusals: Collection<string>;
}

/** Listeners bind their own ports, and all Gateways share `addresses`. */
export interface HostExposure {
  mode: 'host';
  addresses: string[];
}

/** Nothing is served: `check` and `explain` ask what would be. */
interface AssumedExposure {
  mode: 'assumed';
}

/** Whether an object that is not in the store should count as valid, because the store's source could not see it. */
export type TrustUnseen = (kind: 'Secret' | 'ConfigMap' | 'ClusterTrustBundle', key: string) => boolean;

/** Finds the Pods that an XBackend selects. They are not in the store, since few clusters need them. */
export interface PodSelector {
  /** One endpoint for each address of each Pod that has all of `labels`. */
  select(fetch: Fetch, namespace: string, labels: Record<string, string>): SliceEndpoint[];
  isForbidden(fetch: Fetch, namespace: string): boolean;
}

export interface ReconcilerOptions {
  exposure: ServiceExposure | HostExposure | AssumedExposure;
  /** The `controllerName` of our GatewayClasses, if it is not the default. */
  controllerName?: string;
  /** The only namespaces whose objects are in the store. Absent for all. */
  watchNamespaces?: readonly string[];
  /** Under the parameters of every class and Gateway. */
  gatewayDefaults?: ParametersSpec;
  /** Only for a table that is never served, since such an object's content is left empty. */
  trustUnseen?: TrustUnseen;
  /** Whether backends may be DNS names, which can lead anywhere that the proxy can reach. */
  allowExternalName: boolean;
  /** Whether an Upstream may list loopback and link-local addresses. */
  allowLocalUpstreams?: boolean;
  /** Servers that plugins supply, by their Upstream's key in the store. They replace its `servers`. */
  suppliedServers?: Collection<UpstreamServer[]>;
  /** Without it, no XBackend of type EndpointSelector is accepted. */
  pods?: PodSelector;
  /** Why the proxy could not open a socket, by `socketKey`. */
  unavailableSockets: Collection<string>;
  /** Without it, every Filter is invalid. */
  plugins?: FilterChecker;
  /** Why a Filter has been taken out of service, by its key. */
  suspendedFilters?: Collection<string>;
  /** Without it, Ingresses are not read. */
  ingress?: IngressOptions;
  /** Without it, every namespace may use scripts, and none has settings. */
  scripts?: ScriptOptions;
}

export interface ScriptOptions {
  /** The namespaces that may use scripts. If absent, all may. */
  namespaces?: readonly string[];
  /** By namespace. They are computed outside the graph, because a last good value depends on history. */
  settings: Collection<NamespaceSettings>;
}

export interface NamespaceSettings {
  values: ScriptSettings;
  /** Each names a ConfigMap and a key. */
  problems: Problem[];
}

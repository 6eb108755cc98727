import type { BackendPolicy, XBackend, XBackendTrafficPolicy } from './backends.ts';
import type {
  ClusterTrustBundle,
  ConfigMap,
  CustomResourceDefinition,
  EndpointSlice,
  Namespace,
  Secret,
  Service,
} from './core.ts';
import type { FilterObject } from './filter.ts';
import type { BackendTLSPolicy, Gateway, GatewayClass, ListenerSet, ReferenceGrant } from './gateway.ts';
import type { GatewayParameters } from './gateway-parameters.ts';
import type { Ingress } from './ingress.ts';
import { EXPERIMENTAL_GROUP, GATEWAY_GROUP, HEADGATE_GROUP } from './names.ts';
import type { GRPCRouteRule, HTTPRouteRule, RouteObject } from './routes.ts';
import type { ScriptObject } from './script.ts';
import type { TrafficPolicy } from './traffic-policy.ts';
import type { UpstreamObject } from './upstream.ts';

/** Every kind that the reconciler reads. The store is one source for each, keyed by `objectKey`. */
export interface Resources {
  GatewayClass: GatewayClass;
  Gateway: Gateway;
  ListenerSet: ListenerSet;
  HTTPRoute: RouteObject<HTTPRouteRule>;
  GRPCRoute: RouteObject<GRPCRouteRule>;
  TLSRoute: RouteObject;
  TCPRoute: RouteObject;
  UDPRoute: RouteObject;
  ReferenceGrant: ReferenceGrant;
  BackendTLSPolicy: BackendTLSPolicy;
  XBackend: XBackend;
  XBackendTrafficPolicy: XBackendTrafficPolicy;
  Upstream: UpstreamObject;
  Script: ScriptObject;
  Filter: FilterObject;
  GatewayParameters: GatewayParameters;
  TrafficPolicy: TrafficPolicy;
  BackendPolicy: BackendPolicy;
  Ingress: Ingress;
  Service: Service;
  EndpointSlice: EndpointSlice;
  Secret: Secret;
  ConfigMap: ConfigMap;
  Namespace: Namespace;
  ClusterTrustBundle: ClusterTrustBundle;
  CustomResourceDefinition: CustomResourceDefinition;
}

export type Kind = keyof Resources;

interface KindInfo {
  group: string;
  plural: string;
  /** The versions that we can read, best first. */
  versions: readonly string[];
  namespaced: boolean;
  /** Whether Headgate can work in a cluster that does not serve the kind. */
  optional: boolean;
}

function required(group: string, plural: string, ...versions: string[]): KindInfo {
  return { group, plural, versions, namespaced: true, optional: false };
}

function optional(group: string, plural: string, ...versions: string[]): KindInfo {
  return { ...required(group, plural, ...versions), optional: true };
}

function clusterScoped(info: KindInfo): KindInfo {
  return { ...info, namespaced: false };
}

export const KINDS: Readonly<Record<Kind, KindInfo>> = {
  GatewayClass: clusterScoped(required(GATEWAY_GROUP, 'gatewayclasses', 'v1', 'v1beta1')),
  Gateway: required(GATEWAY_GROUP, 'gateways', 'v1', 'v1beta1'),
  ListenerSet: optional(GATEWAY_GROUP, 'listenersets', 'v1'),
  HTTPRoute: required(GATEWAY_GROUP, 'httproutes', 'v1', 'v1beta1'),
  GRPCRoute: optional(GATEWAY_GROUP, 'grpcroutes', 'v1', 'v1alpha2'),
  TLSRoute: optional(GATEWAY_GROUP, 'tlsroutes', 'v1', 'v1alpha3', 'v1alpha2'),
  TCPRoute: optional(GATEWAY_GROUP, 'tcproutes', 'v1', 'v1alpha2'),
  UDPRoute: optional(GATEWAY_GROUP, 'udproutes', 'v1', 'v1alpha2'),
  ReferenceGrant: optional(GATEWAY_GROUP, 'referencegrants', 'v1', 'v1beta1', 'v1alpha2'),
  BackendTLSPolicy: optional(GATEWAY_GROUP, 'backendtlspolicies', 'v1', 'v1alpha3'),
  XBackend: optional(EXPERIMENTAL_GROUP, 'xbackends', 'v1alpha1'),
  XBackendTrafficPolicy: optional(EXPERIMENTAL_GROUP, 'xbackendtrafficpolicies', 'v1alpha1'),
  Upstream: optional(HEADGATE_GROUP, 'upstreams', 'v1alpha1'),
  Script: optional(HEADGATE_GROUP, 'scripts', 'v1alpha1'),
  Filter: optional(HEADGATE_GROUP, 'filters', 'v1alpha1'),
  GatewayParameters: optional(HEADGATE_GROUP, 'gatewayparameters', 'v1alpha1'),
  TrafficPolicy: optional(HEADGATE_GROUP, 'trafficpolicies', 'v1alpha1'),
  BackendPolicy: optional(HEADGATE_GROUP, 'backendpolicies', 'v1alpha1'),
  Ingress: required('networking.k8s.io', 'ingresses', 'v1'),
  Service: required('', 'services', 'v1'),
  EndpointSlice: required('discovery.k8s.io', 'endpointslices', 'v1'),
  Secret: required('', 'secrets', 'v1'),
  ConfigMap: required('', 'configmaps', 'v1'),
  Namespace: clusterScoped(required('', 'namespaces', 'v1')),
  ClusterTrustBundle: clusterScoped(
    optional('certificates.k8s.io', 'clustertrustbundles', 'v1', 'v1beta1', 'v1alpha1'),
  ),
  CustomResourceDefinition: clusterScoped(required('apiextensions.k8s.io', 'customresourcedefinitions', 'v1')),
};

export const KIND_NAMES = Object.keys(KINDS) as readonly Kind[];

/** Ingresses are read only on request. An install that serves none has no right to list them, and ignores their errors. */
export function kindsToRead(ingresses: boolean): readonly Kind[] {
  return ingresses ? KIND_NAMES : KIND_NAMES.filter((kind) => kind !== 'Ingress');
}

import type { ClusterObject, NamespacedObject } from './object.ts';

export interface ServicePort {
  name?: string;
  port: number;
  protocol: string;
  targetPort?: number | string;
  appProtocol?: string;
}

export interface Service extends NamespacedObject {
  spec: {
    type: string;
    ports?: ServicePort[];
    clusterIPs?: string[];
    ipFamilies?: ('IPv4' | 'IPv6')[];
    externalName?: string;
    loadBalancerClass?: string;
    trafficDistribution?: string;
  };
  status?: { loadBalancer?: { ingress?: LoadBalancerIngress[] } };
}

interface LoadBalancerIngress {
  ip?: string;
  hostname?: string;
  ports?: { port: number; protocol: string; error?: string }[];
}

export interface SliceEndpoint {
  addresses: string[];
  conditions?: { ready?: boolean; serving?: boolean; terminating?: boolean };
  targetRef?: { kind?: string; namespace?: string; name?: string; uid?: string };
  zone?: string;
  nodeName?: string;
  hints?: { forZones?: { name: string }[]; forNodes?: { name: string }[] };
}

/** Names the Service that an EndpointSlice belongs to. */
export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

export interface EndpointSlice extends NamespacedObject {
  addressType: string;
  endpoints?: SliceEndpoint[] | null;
  ports?: { name?: string; port?: number; protocol?: string; appProtocol?: string }[] | null;
}

export interface Secret extends NamespacedObject {
  type?: string;
  /** Values are in base64. */
  data?: Record<string, string>;
}

export interface ConfigMap extends NamespacedObject {
  data?: Record<string, string>;
}

export type Namespace = ClusterObject;

export interface ClusterTrustBundle extends ClusterObject {
  spec: { trustBundle: string };
}

/** Only the Gateway API's own definitions are kept, for their bundle version. */
export type CustomResourceDefinition = ClusterObject;

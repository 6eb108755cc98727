import type { NamespacedObject } from './object.ts';

/** Part of a Pod, in Kubernetes' own terms. Headgate passes it on, and the API server checks it. */
export type PodFragment = Record<string, unknown>;

export type ProxyMode = 'Shared' | 'Dedicated';
export type ServiceType = 'LoadBalancer' | 'NodePort' | 'ClusterIP';
export type IpFamily = 'IPv4' | 'IPv6';

/** These could give a Gateway's author more than they have, so only a class and the chart may set them. */
export interface ClassProxyParameters {
  daemonSet?: { hostPorts?: number[] };
  image?: string;
  imagePullPolicy?: string;
  imagePullSecrets?: { name: string }[];
  env?: PodFragment[];
  volumes?: PodFragment[];
  volumeMounts?: PodFragment[];
  priorityClassName?: string;
  securityContext?: PodFragment;
  podSecurityContext?: PodFragment;
  allowDefaultRouteSecrets?: boolean;
}

export interface ProxyParameters extends ClassProxyParameters {
  mode?: ProxyMode;
  addressOverlap?: string;
  replicas?: number;
  autoscaling?: { minReplicas?: number; maxReplicas: number; targetCPUUtilizationPercentage?: number };
  threads?: number;
  resources?: Partial<Record<'requests' | 'limits', Record<string, string | number>>>;
  nodeSelector?: Record<string, string>;
  tolerations?: PodFragment[];
  affinity?: PodFragment;
  topologySpreadConstraints?: PodFragment[];
  disruptionBudget?: { enabled?: boolean; minAvailable?: string | number; maxUnavailable?: string | number };
}

export interface ServiceParameters {
  type?: ServiceType;
  loadBalancerClass?: string;
  externalTrafficPolicy?: string;
  ipFamilyPolicy?: string;
  ipFamilies?: IpFamily[];
  loadBalancerSourceRanges?: string[];
  allocateLoadBalancerNodePorts?: boolean;
  ports?: { port: number; protocol?: string; nodePort: number }[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** The parameters that reach the route table. */
export interface ListenerParameters {
  clients?: { trustedProxies?: string[]; trustForwardedHost?: boolean; proxyProtocol?: string[] };
  tls?: { minVersion?: string; maxVersion?: string; ciphers?: string[] };
  accessLog?: { enabled?: boolean; fields?: string[]; requestHeaders?: string[]; responseHeaders?: string[] };
}

export interface ParametersSpec extends ListenerParameters {
  proxy?: ProxyParameters;
  service?: ServiceParameters;
}

export interface GatewayParameters extends NamespacedObject {
  spec: ParametersSpec;
}

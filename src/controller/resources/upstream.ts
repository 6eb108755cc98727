import type { NamespacedObject } from './object.ts';

export interface UpstreamServer {
  host: string;
  port: number;
  weight: number;
  maxFails: number;
  /** A Gateway API duration, as are the others here. */
  failTimeout: string;
  backup: boolean;
}

export interface UpstreamBalancer {
  type: 'WeightedRoundRobin' | 'LeastRequest' | 'ConsistentHash';
  hashBy?: { type: 'Header' | 'Cookie' | 'Path' | 'ClientAddress'; name?: string };
}

export interface UpstreamHealthCheck {
  enabled: boolean;
  type: 'TCP' | 'HTTP';
  interval: string;
  timeout: string;
  unhealthyThreshold: number;
  healthyThreshold: number;
  path?: string;
  host?: string;
  expectedStatuses?: number[];
}

/** As stored, with the defaults of crds/upstreams.yaml applied. */
export interface UpstreamObject extends NamespacedObject {
  spec: {
    servers?: UpstreamServer[];
    service?: { name: string; port: number };
    appProtocol?: string;
    balancer: UpstreamBalancer;
    healthCheck: UpstreamHealthCheck;
  };
}

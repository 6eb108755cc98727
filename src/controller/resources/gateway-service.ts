// The Service that gives a Gateway its address. The reconciler asks for it and reads it back; the provisioner writes it.
import type { ServiceParameters, ServiceType } from './gateway-parameters.ts';
import type { OwnerReference } from './generated.ts';

/** The fields of a Service's spec that are left to other tools unless the Gateway sets them. */
export type OptionalServiceFields = Omit<ServiceParameters, 'type' | 'ports' | 'labels' | 'annotations'>;

export interface DesiredPort {
  name: string;
  port: number;
  protocol: 'TCP' | 'UDP';
  /** Absent to keep the one that it has. */
  nodePort?: number;
}

export interface DesiredService {
  namespace: string;
  name: string;
  type: ServiceType;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  ports: DesiredPort[];
  optional?: OptionalServiceFields;
  loadBalancerIP?: string;
  /** A cluster address that the Gateway asked for. It cannot change, so a new one replaces the Service. */
  clusterIP?: string;
  /**
   * Set if it leads to the Gateway's own proxies, which bind the listeners' own ports. Otherwise the target ports are
   * the provisioner's choice, and are stored only in the Service.
   */
  dedicated?: { selector: Record<string, string>; owner: OwnerReference | undefined };
}

/** The Service must go on as it is: its Gateway cannot be compiled, has invalid parameters, or is changing mode. */
export interface RetainedService {
  retained: true;
  /** Set during a change of mode. This one is deleted once the other has been ready for `overlapMs`. */
  replacement?: { ready: boolean; overlapMs: number };
}

/** By the Service's `objectKey`. A generated Service that has no entry is deleted. */
export type ServiceIntent = DesiredService | RetainedService;

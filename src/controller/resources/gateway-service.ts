// The Service that gives a Gateway its address. The reconciler asks for it and reads it back; the provisioner writes it.

/** Marks a Service as generated. It counts only in Headgate's own namespace. */
export const MANAGED_BY_LABEL = 'app.kubernetes.io/managed-by';
export const MANAGED_BY = 'headgate';
/** Holds the Gateway's `namespace/name`, which may be too long for a label. */
export const GATEWAY_ANNOTATION = 'headgate.dev/gateway';

/** Keyed by the Service's name. Target ports are the provisioner's choice, and are stored only in the Service. */
export interface DesiredService {
  name: string;
  type: 'LoadBalancer' | 'NodePort' | 'ClusterIP';
  /** These two include the label and annotation above, and those of the Gateway's `infrastructure`. */
  labels: Record<string, string>;
  annotations: Record<string, string>;
  ports: { name: string; port: number; protocol: 'TCP' | 'UDP' }[];
  loadBalancerIP?: string;
  /** A cluster address that the Gateway asked for. It cannot change, so a new one replaces the Service. */
  clusterIP?: string;
  /** Owns the Service, so that uninstalling Headgate releases its load balancers. */
  gatewayClass: { name: string; uid?: string };
}

/** The Gateway could not be compiled. Its Service, if there is one, must be neither changed nor deleted. */
interface RetainedService {
  name: string;
  retained: true;
}

/** A generated Service that has no entry of this type is deleted. */
export type ServiceIntent = DesiredService | RetainedService;

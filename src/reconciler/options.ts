import type { Collection } from '../collections/collection.ts';
import type { DesiredService } from '../resources/gateway-service.ts';

/** Each Gateway gets a Service in `namespace`, which says where its listeners bind. */
export interface ServiceExposure {
  mode: 'service';
  namespace: string;
  serviceType: DesiredService['type'];
}

/** Listeners bind their own ports, and all Gateways share `addresses`. */
export interface HostExposure {
  mode: 'host';
  addresses: string[];
}

export interface ReconcilerOptions {
  exposure: ServiceExposure | HostExposure;
  /** Whether backends may be DNS names, which can lead anywhere that the proxy can reach. */
  allowExternalName: boolean;
  /** Why the proxy could not open a socket, by `socketKey`. */
  unavailableSockets: Collection<string>;
}

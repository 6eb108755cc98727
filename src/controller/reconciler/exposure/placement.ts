import type { Collection } from '../../engine/collection.ts';
import type { DedicatedGateway } from '../../resources/dedicated-proxy.ts';
import type { ServiceIntent } from '../../resources/gateway-service.ts';
import type { Assignment } from './addresses.ts';

export type Binding =
  | { state: 'bound'; bindPort: number }
  /** It should resolve by itself. */
  | { state: 'pending'; cause: string }
  | { state: 'unavailable'; cause: string };

/** Where one Gateway is reached, and which sockets serve it. */
export interface Placement {
  assignment: Assignment;
  /** By `portKey`. Empty for a Gateway that must not be served. */
  bindings: Record<string, Binding>;
}

/** The outputs of an exposure mode. */
export interface Exposed {
  /** By the Gateway's key. */
  placements: Collection<Placement>;
  services: Collection<ServiceIntent>;
  dedicated?: Collection<DedicatedGateway>;
}

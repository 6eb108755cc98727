import type { Collection } from '../../engine/collection.ts';
import type { ServiceIntent } from '../../resources/gateway-service.ts';
import type { Assignment } from './addresses.ts';

export type Binding =
  | { state: 'bound'; bindPort: number }
  /** It should pass without anybody's help. */
  | { state: 'pending'; cause: string }
  | { state: 'unavailable'; cause: string };

/** Where one Gateway is reached, and which sockets serve it. */
export interface Placement {
  assignment: Assignment;
  /** By `portKey`. Empty for a Gateway that must not be served. */
  bindings: Record<string, Binding>;
}

/** What either way to expose Gateways yields. */
export interface Exposed {
  /** By the Gateway's key. */
  placements: Collection<Placement>;
  services: Collection<ServiceIntent>;
}

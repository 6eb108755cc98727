import { socketKey } from '../../../table/listener.ts';
import type { Collection } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { DedicatedGateway, ProxyIntent } from '../../resources/dedicated-proxy.ts';
import type { ServiceIntent } from '../../resources/gateway-service.ts';
import type { Problem } from '../../resources/problem.ts';
import type { Assignment } from './addresses.ts';

/**
 * A port with a `bindPort` goes into the table whatever its state: a proxy must try a socket before it can report on
 * it, and keeps retrying one that failed.
 */
export type Binding =
  | { state: 'bound'; bindPort: number }
  /** It should resolve by itself. */
  | { state: 'pending'; cause: string; bindPort?: number }
  | { state: 'unavailable'; cause: string; bindPort?: number };

/** Where one Gateway is reached, and which sockets serve it. */
export interface Placement {
  assignment: Assignment;
  /** By `portKey`. Empty for a Gateway that must not be served. */
  bindings: Record<string, Binding>;
  /** Why it is not programmed, apart from its addresses and ports. */
  problems?: Problem[];
  dedicated?: DedicatedGateway;
  /** Set while it changes mode, once the new proxies and address are ready. */
  replacementReady?: boolean;
}

/** The outputs of an exposure mode. All but `services` are by the Gateway's key. */
export interface Exposed {
  placements: Collection<Placement>;
  services?: Collection<ServiceIntent>;
  proxies?: Collection<ProxyIntent>;
}

/** A port of the embedded proxy. `failures` says why it could not open a socket, by `socketKey`. */
export function embeddedBinding(
  protocol: 'TCP' | 'UDP',
  bindPort: number,
  failures: Collection<string>,
  fetch: Fetch,
): Binding {
  const socket = socketKey({ protocol, bindPort });
  const error = fetch.get(failures, socket);
  if (error === undefined) return { state: 'bound', bindPort };
  return { state: 'unavailable', bindPort, cause: `cannot open ${socket} (${error}); free it or choose another port` };
}

import { closedListenerKey } from '../../../table/keys.ts';
import { type Listener, socketKey } from '../../../table/listener.ts';
import type { RouteKind } from '../../../table/route.ts';
import type { Binding } from '../exposure/placement.ts';
import type { PlannedListener } from '../gateways/plans.ts';
import { fails, holds, resolvedRefs, summarize, unless, type Verdict } from '../status/conditions.ts';
import type { Problem } from '../status/problem.ts';
import { portKey } from './conflicts.ts';
import { isServable } from './listener.ts';

/** All that is known of a listener, but for the number of its routes. */
export interface ListenerOutcome {
  key: string;
  name: string;
  kinds: RouteKind[];
  state: 'programmed' | 'pending' | 'invalid';
  accepted: boolean;
  resolved: boolean;
  verdicts: Verdict[];
  /** Its key and value in the table, if it has a socket. */
  entry?: [key: string, listener: Listener];
}

/** What a listener takes from its Gateway. */
export interface Site {
  gateway: string;
  backendIdentity: Listener['backendIdentity'];
  bindings: Record<string, Binding>;
  /** Why the proxy could not open a socket. */
  socketFailure(key: string): string | undefined;
}

const OVERLAP = holds(
  'OverlappingTLSConfig',
  'Its hostname overlaps that of another listener on the port, so a client that reuses a connection may be told to open another (421); use separate ports to avoid it',
  'OverlappingHostnames',
);

export function listenerOutcome(listener: PlannedListener, site: Site): ListenerOutcome {
  const { key, name, kinds, protocol, port, conflict, unresolved } = listener;
  const binding = protocol && listener.seated ? site.bindings[portKey(protocol.transport, port)] : undefined;
  // A socket that failed stays in the table, so that the proxy keeps trying it.
  const entry = binding?.state === 'bound' ? tableEntry(listener, binding.bindPort, site) : undefined;
  const portProblem = portProblemOf(binding, entry?.[1], site);
  const rejection = summarize(portProblem ? [...listener.rejections, portProblem] : listener.rejections);
  const fault = conflict ?? portProblem ?? invalidity(listener, rejection);
  const wait = binding?.state === 'bound' ? undefined : waitOf(binding);

  return {
    key,
    name,
    kinds,
    state: fault ? 'invalid' : wait ? 'pending' : 'programmed',
    accepted: !rejection,
    resolved: unresolved.length === 0,
    verdicts: [
      unless('Accepted', rejection, 'The listener is accepted'),
      unless('Programmed', fault ?? wait, 'The listener is in the route table'),
      resolvedRefs(unresolved),
      conflict
        ? holds('Conflicted', conflict.message, conflict.reason)
        : fails('Conflicted', { reason: 'NoConflicts', message: 'The listener is distinct' }),
      ...(listener.overlapping ? [OVERLAP] : []),
    ],
    entry,
  };
}

/** An invalid listener keeps its hostname, so that its clients never reach a wider listener's routes. */
function tableEntry(listener: PlannedListener, bindPort: number, site: Site): ListenerOutcome['entry'] {
  const { key, name, protocol, port, hostname, tls, filters } = listener;
  if (!protocol) return undefined;
  const place = { gateway: site.gateway, name, protocol: protocol.name, port, bindPort, hostname };
  if (isServable(listener)) return [key, { ...place, tls, filters, backendIdentity: site.backendIdentity }];
  if (protocol.opening === 'handshake') return [key, { ...place, tls: { mode: 'refuse' } }];
  return protocol.opening === 'request' ? [closedListenerKey(key), place] : undefined;
}

function portProblemOf(binding: Binding | undefined, entry: Listener | undefined, site: Site): Problem | undefined {
  const reason = 'PortUnavailable';
  if (binding?.state === 'unavailable') return { reason, message: binding.message };
  const cause = entry && site.socketFailure(socketKey(entry));
  if (!entry || cause === undefined) return undefined;
  return { reason, message: `port: cannot open ${socketKey(entry)} (${cause}); free it or choose another port` };
}

function invalidity(listener: PlannedListener, rejection: Problem | undefined): Problem | undefined {
  if (isServable(listener)) return undefined;
  const cause = rejection ?? summarize(listener.unresolved);
  return { reason: 'Invalid', message: cause?.message ?? 'The listener is not valid' };
}

function waitOf(binding: Exclude<Binding, { state: 'bound' }> | undefined): Problem {
  const message = binding?.message ?? "The Gateway is not being served; mend what the Gateway's conditions name";
  return { reason: 'Pending', message };
}

import type { Collection } from '../../engine/collection.ts';
import type { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import type { DesiredStatus } from '../../resources/status.ts';
import { desiredStatus, observed } from '../status/conditions.ts';
import { refusal } from './gateway-conditions.ts';
import type { Outcome } from './outcomes.ts';
import type { Owner } from './owners.ts';

/** The status of Gateways and ListenerSets. Routes are counted here, last, so that a new one costs this step alone. */
export function deriveOwnerStatuses<Route>(
  graph: Graph,
  owners: Collection<Owner>,
  outcomes: Collection<Outcome>,
  routesByListener: Index<Route>,
): Collection<DesiredStatus> {
  return graph.derive('gateway statuses', owners, (owner, fetch, key) => {
    const outcome = owner.allowed ? fetch.get(outcomes, key) : notAllowed(owner);
    if (!outcome) return undefined;
    const { kind, metadata } = owner;
    return desiredStatus(kind, metadata, {
      shape: 'listeners',
      conditions: observed(metadata, outcome.verdicts),
      listeners: outcome.listeners.map((listener) => ({
        name: listener.name,
        supportedKinds: listener.kinds.map((kind) => ({ group: GATEWAY_GROUP, kind })),
        attachedRoutes: fetch.count(routesByListener, listener.key),
        conditions: observed(metadata, listener.verdicts),
      })),
      addresses: outcome.addresses?.length ? outcome.addresses : undefined,
      attachedListenerSets: outcome.attachedListenerSets,
    });
  });
}

function notAllowed({ gateway, metadata }: Owner): Outcome {
  const message = `parentRef: Gateway ${gateway} allows no ListenerSets from "${metadata.namespace}"; ask its owner to widen allowedListeners`;
  return { verdicts: refusal({ reason: 'NotAllowed', message }), listeners: [] };
}

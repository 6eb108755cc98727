import type { Sources } from '../engine/collection.ts';
import type { Gateway } from '../resources/gateway.ts';
import type { Resources } from '../resources/kinds.ts';
import { CONTROLLER_NAME } from '../resources/names.ts';
import { gatewayKeyOf, resolveParentRef } from '../resources/parent-refs.ts';
import type { ParentRef, RouteObject } from '../resources/routes.ts';

export type GatewayStore = Pick<Sources<Resources>, 'GatewayClass' | 'Gateway' | 'ListenerSet'>;

/** `unknown` while a parent, or its class, does not exist. */
export type Claim = 'ours' | 'foreign' | 'unknown';

/** Whether Headgate would serve the route. One parent of ours is enough. */
export function claimOn({ metadata, spec }: RouteObject, store: GatewayStore): Claim {
  const claims = (spec.parentRefs ?? []).map((ref) => claimOnParent(ref, metadata.namespace, store));
  if (spec.useDefaultGateways === 'All') {
    for (const [, gateway] of store.Gateway.entries()) {
      if (gateway.spec.defaultScope === 'All') claims.push(claimOnGateway(gateway, store));
    }
  }
  if (claims.includes('ours')) return 'ours';
  return claims.includes('unknown') ? 'unknown' : 'foreign';
}

function claimOnParent(ref: ParentRef, namespace: string, store: GatewayStore): Claim {
  const parent = resolveParentRef(ref, namespace);
  if (!parent) return 'foreign';
  if (parent.kind === 'Gateway') return claimOnGateway(store.Gateway.peek(parent.key), store);
  const listenerSet = store.ListenerSet.peek(parent.key);
  if (!listenerSet) return 'unknown';
  const gateway = gatewayKeyOf(listenerSet);
  return gateway ? claimOnGateway(store.Gateway.peek(gateway), store) : 'foreign';
}

function claimOnGateway(gateway: Gateway | undefined, store: GatewayStore): Claim {
  const gatewayClass = gateway && store.GatewayClass.peek(gateway.spec.gatewayClassName);
  if (!gatewayClass) return 'unknown';
  return gatewayClass.spec.controllerName === CONTROLLER_NAME ? 'ours' : 'foreign';
}

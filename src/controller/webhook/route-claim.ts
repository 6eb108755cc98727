import type { Sources } from '../engine/collection.ts';
import type { Gateway } from '../resources/gateway.ts';
import type { Resources } from '../resources/kinds.ts';
import { CONTROLLER_NAME, GATEWAY_GROUP } from '../resources/names.ts';
import { objectKey } from '../resources/object.ts';
import type { RouteObject } from '../resources/routes.ts';

export type GatewayStore = Pick<Sources<Resources>, 'GatewayClass' | 'Gateway' | 'ListenerSet'>;

/** `unknown` while a parent, or its class, does not exist. */
export type Claim = 'ours' | 'foreign' | 'unknown';

interface ParentName {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
}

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

function claimOnParent(ref: ParentName, home: string, store: GatewayStore): Claim {
  const { group = GATEWAY_GROUP, kind = 'Gateway', name } = ref;
  if (group !== GATEWAY_GROUP) return 'foreign';
  const key = objectKey({ namespace: ref.namespace || home, name });
  if (kind === 'Gateway') return claimOnGateway(store.Gateway.peek(key), store);
  if (kind !== 'ListenerSet') return 'foreign';
  const set = store.ListenerSet.peek(key);
  if (!set) return 'unknown';
  const { parentRef } = set.spec;
  return parentRef.kind === 'Gateway' ? claimOnParent(parentRef, set.metadata.namespace, store) : 'foreign';
}

function claimOnGateway(gateway: Gateway | undefined, store: GatewayStore): Claim {
  const gatewayClass = gateway && store.GatewayClass.peek(gateway.spec.gatewayClassName);
  if (!gatewayClass) return 'unknown';
  return gatewayClass.spec.controllerName === CONTROLLER_NAME ? 'ours' : 'foreign';
}

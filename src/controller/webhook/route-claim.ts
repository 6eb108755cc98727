import type { Sources } from '../engine/collection.ts';
import type { Gateway } from '../resources/gateway.ts';
import type { Resources } from '../resources/kinds.ts';
import { gatewayKeyOf, resolveParentRef } from '../resources/parent-refs.ts';
import type { ParentRef, RouteObject } from '../resources/routes.ts';

/** What decides whether an object is this install's. */
export interface Install {
  store: Pick<Sources<Resources>, 'GatewayClass' | 'Gateway' | 'ListenerSet'>;
  controllerName: string;
  /** Absent for every namespace. */
  watchNamespaces?: readonly string[];
}

/** `unknown` while a parent, or its class, does not exist. */
export type Claim = 'ours' | 'foreign' | 'unknown';

/** Whether Headgate would serve the route. One parent of ours is enough. */
export function claimOn({ metadata, spec }: RouteObject, install: Install): Claim {
  const claims = (spec.parentRefs ?? []).map((ref) => claimOnParent(ref, metadata.namespace, install));
  if (spec.useDefaultGateways === 'All') {
    for (const [, gateway] of install.store.Gateway.entries()) {
      if (gateway.spec.defaultScope === 'All') claims.push(claimOnGateway(gateway, install));
    }
  }
  if (claims.includes('ours')) return 'ours';
  return claims.includes('unknown') ? 'unknown' : 'foreign';
}

function claimOnParent(ref: ParentRef, namespace: string, install: Install): Claim {
  const { store } = install;
  const parent = resolveParentRef(ref, namespace);
  if (!parent) return 'foreign';
  if (parent.kind === 'Gateway') return claimOnGateway(store.Gateway.peek(parent.key), install);
  const listenerSet = store.ListenerSet.peek(parent.key);
  if (!listenerSet) return 'unknown';
  const gateway = gatewayKeyOf(listenerSet);
  return gateway ? claimOnGateway(store.Gateway.peek(gateway), install) : 'foreign';
}

function claimOnGateway(gateway: Gateway | undefined, { store, controllerName }: Install): Claim {
  const gatewayClass = gateway && store.GatewayClass.peek(gateway.spec.gatewayClassName);
  if (!gatewayClass) return 'unknown';
  return gatewayClass.spec.controllerName === controllerName ? 'ours' : 'foreign';
}

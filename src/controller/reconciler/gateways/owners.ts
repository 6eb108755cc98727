import { listenerKey } from '../../../table/keys.ts';
import type { Collection, Sources } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import { Merged } from '../../engine/merged.ts';
import type { Gateway, ListenerSpec } from '../../resources/gateway.ts';
import type { Resources } from '../../resources/kinds.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import { type NamespacedObject, objectKey } from '../../resources/object.ts';
import { statusKey } from '../../resources/status.ts';
import { type OwnClass, parametersProblem } from '../classes/gateway-classes.ts';
import { addressTypeProblem } from '../exposure/addresses.ts';
import { admits } from '../references/namespaces.ts';
import type { Problem } from '../status/problem.ts';

/** A Gateway of one of our classes. */
export interface OwnGateway extends Gateway {
  gatewayClass: { name: string; uid?: string };
  /** Why none of it can be served, whatever its listeners say. */
  rejection?: Problem;
}

/** What Gateways and ListenerSets have in common: they declare listeners, and routes name them as parents. */
export interface Owner extends NamespacedObject {
  kind: 'Gateway' | 'ListenerSet';
  /** The store key of the Gateway that serves the listeners. */
  gateway: string;
  listeners: ListenerSpec[];
  /** False for a ListenerSet that its Gateway does not allow. */
  allowed: boolean;
  defaultScope?: string;
}

/** Gateways are keyed as in the store, and owners by `statusKey`. */
export function deriveOwners(
  graph: Graph,
  store: Sources<Resources>,
  classes: Collection<OwnClass>,
): { gateways: Collection<OwnGateway>; owners: Collection<Owner> } {
  const gateways = graph.derive('gateways', store.Gateway, (gateway, fetch): OwnGateway | undefined => {
    const ownClass = fetch.get(classes, gateway.spec.gatewayClassName);
    if (!ownClass) return undefined;
    const { name, uid } = ownClass.metadata;
    return { ...gateway, gatewayClass: { name, uid }, rejection: rejectionOf(gateway, ownClass) };
  });

  const gatewayOwners = graph.deriveMany<OwnGateway, Owner>('gateway owners', gateways, (gateway, _fetch, key) => {
    const { listeners, defaultScope } = gateway.spec;
    const { metadata } = gateway;
    return [
      [statusKey('Gateway', key), { kind: 'Gateway', metadata, gateway: key, listeners, allowed: true, defaultScope }],
    ];
  });

  const listenerSets = graph.deriveMany('listener sets', store.ListenerSet, ({ metadata, spec }, fetch, key) => {
    const { parentRef, listeners } = spec;
    if (parentRef.group !== GATEWAY_GROUP || parentRef.kind !== 'Gateway') return [];
    const gateway = objectKey({ namespace: parentRef.namespace || metadata.namespace, name: parentRef.name });
    const parent = fetch.get(gateways, gateway);
    if (!parent) return [];
    const rule = { ...parent.spec.allowedListeners?.namespaces, home: parent.metadata.namespace };
    const allowed = admits(rule, metadata.namespace, store.Namespace, fetch);
    const owner: Owner = { kind: 'ListenerSet', metadata, gateway, listeners, allowed };
    return [[statusKey('ListenerSet', key), owner] as const];
  });

  return { gateways, owners: new Merged([gatewayOwners, listenerSets]) };
}

export function listenerKeyOf({ kind, gateway, metadata }: Owner, name: string): string {
  return listenerKey({ gateway, listenerSet: kind === 'ListenerSet' ? objectKey(metadata) : undefined, name });
}

function rejectionOf({ spec }: Gateway, ownClass: OwnClass): Problem | undefined {
  if (ownClass.rejection) {
    const message = `GatewayClass ${ownClass.metadata.name} is not accepted; mend what its status names`;
    return { reason: ownClass.rejection.reason, message };
  }
  return (
    parametersProblem('infrastructure.parametersRef', spec.infrastructure?.parametersRef) ??
    addressTypeProblem(spec.addresses ?? [])
  );
}

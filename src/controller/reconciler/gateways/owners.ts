import { listenerKey } from '../../../table/keys.ts';
import { type Collection, Merged, type Sources } from '../../engine/collection.ts';
import type { Transform } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import type { ListenerSet, ListenerSpec } from '../../resources/gateway.ts';
import type { Resources } from '../../resources/kinds.ts';
import { type NamespacedObject, objectKey } from '../../resources/object.ts';
import { gatewayKeyOf } from '../../resources/parent-refs.ts';
import { statusKey } from '../../resources/status.ts';
import { allowsNamespace } from '../references/namespaces.ts';
import type { OwnGateway } from './own-gateways.ts';

/** What Gateways and ListenerSets have in common: they declare listeners, and routes name them as parents. */
export interface Owner extends NamespacedObject {
  kind: 'Gateway' | 'ListenerSet';
  /** The store key of the Gateway that serves the listeners. */
  gateway: string;
  listeners: ListenerSpec[];
  /** False for a ListenerSet that its Gateway does not allow. */
  allowed: boolean;
  defaultScope?: string;
  /** Set if it is unknown whether the ListenerSet is allowed. Its listeners keep their hostnames, and serve nothing. */
  failed?: true;
}

/** By `statusKey`. */
export function deriveOwners(
  graph: Graph,
  store: Sources<Resources>,
  gateways: Collection<OwnGateway>,
): Collection<Owner> {
  const gatewayOwners = graph.deriveMany<OwnGateway, Owner>('gateway owners', gateways, (gateway, _fetch, key) => {
    const { listeners, defaultScope } = gateway.spec;
    const { metadata } = gateway;
    return [
      [statusKey('Gateway', key), { kind: 'Gateway', metadata, gateway: key, listeners, allowed: true, defaultScope }],
    ];
  });

  const admit =
    (failed?: true): Transform<ListenerSet, Owner> =>
    (listenerSet, fetch, key) => {
      const { metadata, spec } = listenerSet;
      const gateway = gatewayKeyOf(listenerSet);
      if (!gateway) return [];
      const parent = fetch.get(gateways, gateway);
      if (!parent) return [];
      const rule = () => ({ ...parent.spec.allowedListeners?.namespaces, ownNamespace: parent.metadata.namespace });
      const allowed = failed ?? allowsNamespace(rule(), metadata.namespace, store.Namespace, fetch);
      const owner: Owner = { kind: 'ListenerSet', metadata, gateway, listeners: spec.listeners, allowed, failed };
      return [[statusKey('ListenerSet', key), owner] as const];
    };
  const listenerSets = graph.deriveMany('listener sets', store.ListenerSet, admit(), { fallback: admit(true) });

  return new Merged([gatewayOwners, listenerSets]);
}

export function listenerKeyOf({ kind, gateway, metadata }: Owner, name: string): string {
  return listenerKey({ gateway, listenerSet: kind === 'ListenerSet' ? objectKey(metadata) : undefined, name });
}

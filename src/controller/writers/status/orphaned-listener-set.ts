import type { Sources } from '../../engine/collection.ts';
import type { Resources } from '../../resources/kinds.ts';
import { splitKey } from '../../resources/object.ts';
import { gatewayKeyOf } from '../../resources/parent-refs.ts';
import type { OwnedStatus } from '../../resources/status.ts';

/**
 * The status of a ListenerSet that no controller can serve, because its Gateway or that Gateway's class is missing.
 * It is not the reconciler's, as only the stored status shows whether the ListenerSet used to be ours.
 */
export function orphanStatus(
  key: string,
  store: Sources<Resources>,
  watches: (namespace: string) => boolean,
): OwnedStatus | undefined {
  const listenerSet = store.ListenerSet.peek(key);
  const parent = listenerSet && gatewayKeyOf(listenerSet);
  if (!parent || !watches(splitKey(parent).namespace ?? '')) return undefined;
  const className = store.Gateway.peek(parent)?.spec.gatewayClassName;
  if (className !== undefined && store.GatewayClass.peek(className)) return undefined;
  const missing = className === undefined ? `Gateway ${parent}` : `GatewayClass ${className} of Gateway ${parent}`;
  const condition = {
    status: 'False',
    reason: 'ParentNotAccepted',
    message: `${missing} does not exist; create it or correct the name`,
    observedGeneration: listenerSet.metadata.generation ?? 1,
  } as const;
  const conditions = ['Accepted', 'Programmed'].map((type) => ({ type, ...condition }));
  return { shape: 'listeners', conditions, listeners: [] };
}

import type { ListenerSet } from './gateway.ts';
import { GATEWAY_GROUP } from './names.ts';
import { objectKey } from './object.ts';

/** The object that a parentRef names. It need not exist. */
export interface ParentId {
  kind: 'Gateway' | 'ListenerSet';
  namespace: string;
  name: string;
  /** Its key in the store. */
  key: string;
}

/**
 * Applies the Gateway API's defaults. `ownNamespace` is that of the object that holds the reference.
 * Gives nothing for any other kind of parent, such as a mesh's Service.
 */
export function resolveParentRef(
  ref: { group?: string; kind?: string; namespace?: string; name: string },
  ownNamespace: string,
): ParentId | undefined {
  const { group = GATEWAY_GROUP, kind = 'Gateway', name } = ref;
  if (group !== GATEWAY_GROUP || (kind !== 'Gateway' && kind !== 'ListenerSet')) return undefined;
  const namespace = ref.namespace || ownNamespace;
  return { kind, namespace, name, key: objectKey({ namespace, name }) };
}

/** The store key of a ListenerSet's Gateway. Gives nothing if its parent is of another kind. */
export function gatewayKeyOf({ metadata, spec }: ListenerSet): string | undefined {
  const parent = resolveParentRef(spec.parentRef, metadata.namespace);
  return parent?.kind === 'Gateway' ? parent.key : undefined;
}

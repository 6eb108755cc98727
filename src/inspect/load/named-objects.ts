// The objects that a store's own depend on, found without compiling anything.
import type { Sources } from '../../controller/engine/collection.ts';
import type { Resources } from '../../controller/resources/kinds.ts';
import { type ParentId, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import { type ObjectReference, referencesOf } from '../check/references.ts';
import { ROUTE_KINDS } from '../model/model.ts';

export const REFERRING_KINDS = [
  ...ROUTE_KINDS,
  'GatewayClass',
  'Gateway',
  'ListenerSet',
  'TrafficPolicy',
  'BackendTLSPolicy',
  'Upstream',
  'XBackend',
] as const;

/** A policy does not depend on its targets. */
export function allReferences(store: Sources<Resources>): ObjectReference[] {
  return REFERRING_KINDS.flatMap((kind) =>
    [...store[kind].entries()].flatMap(([, object]) => referencesOf({ kind, object })),
  ).filter(({ path }) => !path.includes('targetRefs'));
}

export function allParents(store: Sources<Resources>): ParentId[] {
  const ofRoutes = ROUTE_KINDS.flatMap((kind) => [...store[kind].entries()]).flatMap(([, { metadata, spec }]) =>
    (spec.parentRefs ?? []).flatMap((ref) => resolveParentRef(ref, metadata.namespace) ?? []),
  );
  const ofSets = [...store.ListenerSet.entries()].flatMap(
    ([, { metadata, spec }]) => resolveParentRef(spec.parentRef, metadata.namespace) ?? [],
  );
  return [...ofRoutes, ...ofSets];
}

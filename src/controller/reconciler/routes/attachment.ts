import type { Attachment } from '../../../table/route.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import { objectKey } from '../../resources/object.ts';
import { resolveParentRef } from '../../resources/parent-refs.ts';
import { failure, joinCapped, type Problem, type Result } from '../../resources/problem.ts';
import type { ParentRef, RouteObject } from '../../resources/routes.ts';
import { statusKey } from '../../resources/status.ts';
import type { Referrer } from '../inputs/inputs.ts';
import { hostnamesIntersect } from '../listeners/hostnames.ts';
import { allowsNamespace } from '../references/namespaces.ts';
import type { Parent, ParentListener, Parents } from './parents.ts';

/** A route and one of our parents: the listeners that accepted the route, or why none did. */
export interface ParentLink {
  parentRef: ParentRef;
  gateway: string;
  listeners: ParentListener[];
  rejection?: Problem;
  /** The route does not name this parent, and has it from `useDefaultGateways`. */
  byDefault?: boolean;
}

/** Empty for a route that names none of our Gateways. */
export function linkRoute(referrer: Referrer, { spec }: RouteObject, parents: Parents): ParentLink[] {
  const { fetch } = referrer;
  const found: [ParentRef, Parent][] = [];
  for (const ref of spec.parentRefs ?? []) {
    const id = resolveParentRef(ref, referrer.namespace);
    const parent = id && fetch.get(parents.byKey, statusKey(id.kind, id.key));
    if (parent) found.push([ref, parent]);
  }
  const namedCount = found.length;
  if (spec.useDefaultGateways) {
    for (const parent of fetch.lookup(parents.byDefaultScope, spec.useDefaultGateways)) {
      // An explicit reference may name one listener, and the default must not widen it to all of them.
      if (found.some(([, named]) => named === parent)) continue;
      found.push([{ group: GATEWAY_GROUP, kind: parent.kind, namespace: parent.namespace, name: parent.name }, parent]);
    }
  }
  return found.map(([parentRef, parent], index) => {
    const { value: listeners = [], problem } = selectListeners(referrer, parentRef, parent, spec.hostnames ?? []);
    return { parentRef, gateway: parent.gateway, listeners, rejection: problem, byDefault: index >= namedCount };
  });
}

/**
 * Stands in where `linkRoute` throws: every listener that the route may have attached to. Each check that can still be
 * made applies, so the route never gets a listener that is known to refuse it.
 */
export function possibleLinks(referrer: Referrer, { spec }: RouteObject, parents: Parents): ParentLink[] {
  const { kind, namespace, inputs, fetch } = referrer;
  const hostnames = hostnamesOf({ spec });
  return fetch.lookup(parents.all, '').flatMap((parent): ParentLink | [] => {
    const id = { group: GATEWAY_GROUP, kind: parent.kind, namespace: parent.namespace, name: parent.name };
    const named = (ref: ParentRef): boolean => {
      const target = resolveParentRef(ref, namespace);
      return target?.kind === parent.kind && target.key === objectKey(parent);
    };
    const byDefault = (): boolean => parent.defaultScope === 'All' && spec.useDefaultGateways === 'All';
    const listeners = parent.listeners.filter((listener) =>
      [
        () => parent.allowed && listener.kinds.some((each) => each === kind),
        () => spec.parentRefs?.some((ref) => named(ref) && selects(ref, listener)) || byDefault(),
        () => allowsNamespace(listener.namespacePolicy, namespace, inputs.store.Namespace, fetch),
        () => hostnames.length === 0 || hostnames.some((own) => hostnamesIntersect(own, listener.hostname)),
      ].every((check) => orElse(check, true)),
    );
    if (listeners.length === 0) return [];
    const parentRef = orElse(() => spec.parentRefs?.find(named), undefined) ?? id;
    return { parentRef, gateway: parent.gateway, listeners };
  });
}

/** None, and so all of its listeners', if they cannot be read. */
export function hostnamesOf({ spec }: Pick<RouteObject, 'spec'>): readonly string[] {
  return orElse(() => spec.hostnames ?? [], []);
}

/** The graph has already reported the exception that led here. */
export function orElse<T>(attempt: () => T, fallback: T): T {
  try {
    return attempt();
  } catch {
    return fallback;
  }
}

export function selects({ sectionName, port }: ParentRef, listener: Pick<ParentListener, 'name' | 'port'>): boolean {
  return (!sectionName || listener.name === sectionName) && (!port || listener.port === port);
}

export function attachmentsOf(links: readonly ParentLink[], hostnames: readonly string[]): Attachment[] {
  return [...new Set(links.flatMap(({ listeners }) => listeners))].map(({ key, hostname }) => ({
    listener: key,
    hostnames: [...new Set(hostnames.filter((own) => hostnamesIntersect(own, hostname)))],
  }));
}

/** Narrows the parent's listeners step by step. The step that leaves none gives the reason. */
function selectListeners(
  { kind, namespace, inputs, fetch }: Referrer,
  ref: ParentRef,
  parent: Parent,
  hostnames: readonly string[],
): Result<ParentListener[]> {
  const title = `${parent.kind} ${objectKey(parent)}`;
  if (!parent.allowed) {
    return failure('NoMatchingParent', `${title} is not allowed by its Gateway; fix what its status names`);
  }

  const named = parent.listeners.filter((listener) => selects(ref, listener));
  if (named.length === 0) {
    const { sectionName, port } = ref;
    const wanted = `${sectionName ? ` named "${sectionName}"` : ''}${port ? ` on port ${port}` : ''}`;
    return failure('NoMatchingParent', `${title} has no listener${wanted}; correct the parentRef`);
  }

  const ofKind = named.filter(({ kinds }) => kinds.some((each) => each === kind));
  if (ofKind.length === 0) {
    const cause = `No selected listener of ${title} takes ${kind}s; choose one whose protocol and allowedRoutes.kinds do`;
    return failure('NotAllowedByListeners', cause);
  }

  const open = ofKind.filter(({ namespacePolicy }) =>
    allowsNamespace(namespacePolicy, namespace, inputs.store.Namespace, fetch),
  );
  if (open.length === 0) {
    const cause = `No selected listener of ${title} allows routes from "${namespace}"; ask its owner to widen allowedRoutes.namespaces, or label the namespace to match`;
    return failure('NotAllowedByListeners', cause);
  }

  const value = open.filter(
    ({ hostname }) => hostnames.length === 0 || hostnames.some((own) => hostnamesIntersect(own, hostname)),
  );
  if (value.length > 0) return { value };
  const offered = joinCapped([...new Set(open.map(({ hostname }) => hostname))], ', ');
  return failure('NoMatchingListenerHostname', `none is served by ${title}; use one that matches ${offered}`, [
    'hostnames',
  ]);
}

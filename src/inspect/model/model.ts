import type { Sources } from '../../controller/engine/collection.ts';
import type { Reconciler } from '../../controller/reconciler/reconciler.ts';
import type { Resources } from '../../controller/resources/kinds.ts';
import { resolveParentRef } from '../../controller/resources/parent-refs.ts';
import type { RouteObject } from '../../controller/resources/routes.ts';
import type { Route } from '../../table/route.ts';

/** The host of an endpoint that is a placeholder for those that could not be read. */
export const ASSUMED_HOST = '(assumed)';

/** Stands for the number of a named port, in a Service that is only assumed to exist. */
export const UNKNOWN_PORT = 0;

/** What is explained: resources and all that was compiled from them, whether or not any proxy serves it. */
export interface Model extends Pick<Reconciler, 'table' | 'statuses' | 'ingresses'> {
  store: Sources<Resources>;
}

export const ROUTE_KINDS = ['HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'] as const;

/** Whether its rules take HTTP requests, and not whole connections. */
export function takesRequests({ kind }: Pick<Route, 'kind'>): boolean {
  return kind === 'HTTPRoute' || kind === 'GRPCRoute' || kind === 'Ingress';
}

/** The keys of the Gateways that a route names and that do not exist. */
export function missingGateways(store: Sources<Resources>, { metadata, spec }: RouteObject): string[] {
  return (spec.parentRefs ?? []).flatMap((ref) => {
    const parent = resolveParentRef(ref, metadata.namespace);
    return parent?.kind === 'Gateway' && !store.Gateway.peek(parent.key) ? [parent.key] : [];
  });
}

import type { Sources } from '../collections/collection.ts';
import type { Reconciler } from '../reconciler/reconciler.ts';
import type { Resources } from '../resources/kinds.ts';
import type { Route } from '../table/route.ts';

/** The host of an endpoint that stands in for those that could not be seen. */
export const ASSUMED_HOST = '(assumed)';

/** What is explained: resources and all that was compiled from them, whether or not any proxy serves it. */
export interface Model extends Pick<Reconciler, 'table' | 'statuses'> {
  store: Sources<Resources>;
}

export const ROUTE_KINDS = ['HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'] as const;

/** The key of a route, both in the table and among the statuses. */
export function routeKey({ kind, namespace, name }: Pick<Route, 'kind' | 'namespace' | 'name'>): string {
  return `${kind}/${namespace}/${name}`;
}

import { backendUse } from '../../../table/keys.ts';
import type { Route } from '../../../table/route.ts';
import { type Collection, Merged, Projected } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Transform } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import type { RouteObject, RouteRule } from '../../resources/routes.ts';
import { statusKey } from '../../resources/status.ts';
import type { Inputs } from '../inputs/inputs.ts';
import type { AttachedPolicies } from '../policies/attached.ts';
import type { RouteDescriptor } from '../rules/compile-rule.ts';
import { type CompiledRoute, compileFailedRoute, compileRoute, type ServedRoute } from './compile-route.ts';
import type { Parents } from './parents.ts';
import { extensionKeys, filtersOf, upstreamsOf } from './references.ts';
import { GRPC_ROUTE, HTTP_ROUTE, TCP_ROUTE, TLS_ROUTE, UDP_ROUTE } from './route-kinds.ts';

export interface Routes {
  compiled: Collection<CompiledRoute>;
  /** Those, and the Ingresses. */
  served: Collection<ServedRoute>;
  table: Collection<Route>;
  acceptedByListener: Index<CompiledRoute>;
  byUpstream: Index<ServedRoute>;
  byFilter: Index<ServedRoute>;
  /** Upstream keys. They change only when an upstream gains its first route or loses its last. */
  upstreamsInUse: Collection<string>;
  /** A `backendUse` for each upstream and each Gateway that sends traffic to it. */
  backendUses: Collection<string>;
}

export function deriveRoutes(
  graph: Graph,
  inputs: Inputs,
  parents: Parents,
  attached: AttachedPolicies,
  ingresses: Collection<ServedRoute> | undefined,
): Routes {
  function compileAll<R extends RouteRule>(descriptor: RouteDescriptor<R>, source: Collection<RouteObject<R>>) {
    const { kind } = descriptor;
    const transformWith =
      (compile: typeof compileRoute): Transform<RouteObject<R>, CompiledRoute> =>
      (route, fetch, key) => {
        const referrer = { kind, namespace: route.metadata.namespace, inputs, fetch };
        const compiled = compile(referrer, descriptor, route, parents, attached);
        return compiled ? [[statusKey(kind, key), compiled]] : [];
      };
    return graph.deriveMany(`${kind}s`, source, transformWith(compileRoute), {
      ownerOf: ({ metadata }) => metadata.namespace,
      fallback: transformWith(compileFailedRoute),
    });
  }

  const { store } = inputs;
  const compiled = new Merged([
    compileAll(HTTP_ROUTE, store.HTTPRoute),
    compileAll(GRPC_ROUTE, store.GRPCRoute),
    compileAll(TLS_ROUTE, store.TLSRoute),
    compileAll(TCP_ROUTE, store.TCPRoute),
    compileAll(UDP_ROUTE, store.UDPRoute),
  ]);
  const served = new Merged<ServedRoute>(ingresses ? [compiled, ingresses] : [compiled]);
  const byUpstream = new Index(served, ({ entry }) => upstreamsOfRoute(entry));
  return {
    compiled,
    served,
    table: new Projected(served, ({ entry }) => entry),
    acceptedByListener: new Index(compiled, ({ entry, accepted }) =>
      entry && accepted ? entry.attachments.map(({ listener }) => listener) : [],
    ),
    byUpstream,
    byFilter: new Index(served, ({ entry }) => pluginFiltersOfRoute(entry)),
    upstreamsInUse: byUpstream.keys,
    backendUses: new Index(served, (route) =>
      upstreamsOfRoute(route.entry).flatMap((upstream) =>
        route.senders.map(({ gateway, payload }) => backendUse(upstream, gateway, payload)),
      ),
    ).keys,
  };
}

export function upstreamsOfRoute(route: Route | undefined): string[] {
  return route?.rules.flatMap(upstreamsOf) ?? [];
}

export function pluginFiltersOfRoute(route: Route | undefined): string[] {
  return extensionKeys('plugin', route?.rules.flatMap(filtersOf));
}

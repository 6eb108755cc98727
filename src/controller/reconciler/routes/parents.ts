import type { Payload } from '../../../table/keys.ts';
import type { RouteKind } from '../../../table/route.ts';
import { type Collection, Projected } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import type { DedicatedGateway } from '../../resources/dedicated-proxy.ts';
import { listenerKeyOf, type Owner } from '../gateways/owners.ts';
import { hostnameOf, routeKindsOf } from '../listeners/protocols.ts';
import type { NamespacePolicy } from '../references/namespaces.ts';

export interface ParentListener {
  key: string;
  name: string;
  port: number;
  protocol: string;
  hostname: string;
  kinds: RouteKind[];
  namespacePolicy: NamespacePolicy;
  payload: Payload;
}

/** The part of a Gateway or ListenerSet that decides which routes attach. Any change here recompiles all of them. */
export interface Parent {
  kind: Owner['kind'];
  namespace: string;
  name: string;
  gateway: string;
  allowed: boolean;
  defaultScope?: string;
  listeners: ParentListener[];
}

export interface Parents {
  /** By `statusKey`. */
  byKey: Collection<Parent>;
  byDefaultScope: Index<Parent>;
  /** All of them, under the empty key. */
  all: Index<Parent>;
  /** Has the key of each Gateway whose proxies get no Secret for a route that did not choose it. */
  refusingSecrets: Collection<true>;
}

export function deriveParents(
  graph: Graph,
  owners: Collection<Owner>,
  dedicated: Collection<DedicatedGateway>,
): Parents {
  const byKey = graph.derive('parents', owners, parentOf);
  return {
    byKey,
    byDefaultScope: new Index(byKey, ({ defaultScope }) => (defaultScope === 'All' ? ['All'] : [])),
    all: new Index(byKey, () => ['']),
    refusingSecrets: new Projected(dedicated, (it) => (it.allowDefaultRouteSecrets ? undefined : true)),
  };
}

function parentOf(owner: Owner): Parent {
  const { kind, gateway, allowed, defaultScope } = owner;
  const { namespace, name } = owner.metadata;
  const listeners = owner.listeners.map((spec): ParentListener => {
    const { from = 'Same', selector } = spec.allowedRoutes?.namespaces ?? {};
    return {
      key: listenerKeyOf(owner, spec.name),
      name: spec.name,
      port: spec.port,
      protocol: spec.protocol,
      hostname: hostnameOf(spec),
      kinds: routeKindsOf(spec).kinds,
      namespacePolicy: { from, selector, ownNamespace: namespace },
      payload: spec.protocol === 'UDP' ? 'udp' : spec.tls?.mode === 'Passthrough' ? 'passthrough' : 'plaintext',
    };
  });
  return { kind, namespace, name, gateway, allowed, defaultScope, listeners };
}

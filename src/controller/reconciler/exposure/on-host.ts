import type { Collection } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import { compareAge } from '../../resources/object.ts';
import type { Plan } from '../gateways/plans.ts';
import type { HostExposure } from '../inputs/options.ts';
import { type AvailableAddresses, assignAddresses, statusAddress } from './addresses.ts';
import { type Binding, type Exposed, embeddedBinding } from './placement.ts';

/** Listeners bind their own ports. A port goes to the Gateway of the oldest object that asks for it. */
export function exposeOnHost(
  graph: Graph,
  plans: Collection<Plan>,
  { addresses }: HostExposure,
  unavailableSockets: Collection<string>,
): Exposed {
  const available: AvailableAddresses = {
    usual: addresses.map((address) => statusAddress(address)),
    cluster: [],
    advice: `Gateways here share the host's addresses (${addresses.join(', ') || 'none is known'}), so ask for one of those or for none`,
  };

  const requests = graph.derive('port requests', plans, ({ gateway, ports }, _fetch, key) => {
    const assignment = assignAddresses(gateway.spec.addresses ?? [], available);
    return { gateway: key, assignment, ports: assignment.servable && gateway.rejections.length === 0 ? ports : [] };
  });
  const requestsByPort = new Index(requests, ({ ports }) => ports.map(({ key }) => key));

  const holders = graph.derive('port holders', requestsByPort.keys, (port, fetch) => {
    const claims = fetch
      .lookup(requestsByPort, port)
      .flatMap(({ gateway, ports }) => ports.filter(({ key }) => key === port).map((claim) => ({ gateway, ...claim })));
    return claims.sort((a, b) => compareAge(a.claimant, b.claimant))[0]?.gateway;
  });

  const placements = graph.derive('placements', requests, ({ gateway, assignment, ports }, fetch) => {
    const bindings: Record<string, Binding> = {};
    for (const { key, transport, port } of ports) {
      const holder = fetch.get(holders, key);
      const cause = `Gateway ${holder} was first to ask for ${transport} port ${port} on this host; choose another port, or join that Gateway with a ListenerSet`;
      bindings[key] =
        holder === gateway
          ? embeddedBinding(transport, port, unavailableSockets, fetch)
          : { state: 'unavailable', cause };
    }
    return { assignment, bindings };
  });

  return { placements };
}

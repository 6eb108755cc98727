import type { Collection } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import type { Plan } from '../gateways/plans.ts';
import { type AddressRequest, assignAddresses, CLUSTER_SCOPE, statusAddress } from './addresses.ts';
import type { Binding, Exposed } from './placement.ts';

/** Assumes a working load balancer: each Gateway gets the addresses that it asks for, and shares no port. */
export function assumeExposed(graph: Graph, plans: Collection<Plan>): Exposed {
  const placements = graph.derive('placements', plans, ({ gateway, ports }) => {
    const requests = gateway.spec.addresses ?? [];
    const values = (requests.length > 0 ? requests : [{ type: 'IPAddress' }]).map(assumedValue);
    const assignment = assignAddresses(requests, {
      usual: values.map((value) => statusAddress(value)),
      cluster: values.map((value) => statusAddress(value, CLUSTER_SCOPE)),
      advice: 'ask for each address once, with the type that fits it',
    });
    const bindings: Record<string, Binding> = {};
    if (assignment.servable && gateway.rejections.length === 0) {
      for (const { key, port } of ports) bindings[key] = { state: 'bound', bindPort: port };
    }
    return { assignment, bindings };
  });
  return { placements };
}

/** Made-up values come from the ranges that RFC 2606 and RFC 5737 reserve. */
function assumedValue({ type, value }: AddressRequest, index: number): string {
  return value || (type === 'Hostname' ? `address-${index}.invalid` : `192.0.2.${index + 1}`);
}

import type { Collection, Sources } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch, Outputs } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import type { Service, ServicePort } from '../../resources/core.ts';
import type { Gateway } from '../../resources/gateway.ts';
import {
  type DesiredService,
  GATEWAY_ANNOTATION,
  MANAGED_BY,
  MANAGED_BY_LABEL,
  type ServiceIntent,
} from '../../resources/gateway-service.ts';
import type { Resources } from '../../resources/kinds.ts';
import { CONTROLLER_NAME } from '../../resources/names.ts';
import { compareAge, objectKey } from '../../resources/object.ts';
import type { Plan, PlannedPort } from '../gateways/plans.ts';
import type { ServiceExposure } from '../inputs/options.ts';
import { portKey } from '../listeners/conflicts.ts';
import { type AvailableAddresses, assignAddresses, CLUSTER_SCOPE, statusAddress } from './addresses.ts';
import { desiredService, serviceName, serviceTypeFor } from './desired-service.ts';
import type { Binding, Exposed } from './placement.ts';

/** Asks for one Service for each Gateway, and reads back from it the Gateway's addresses and the ports to bind. */
export function exposeThroughServices(
  graph: Graph,
  store: Sources<Resources>,
  plans: Collection<Plan>,
  { namespace, serviceType, refusals }: ServiceExposure,
): Exposed {
  const isGenerated = ({ metadata }: Service): boolean =>
    metadata.namespace === namespace &&
    metadata.labels?.[MANAGED_BY_LABEL] === MANAGED_BY &&
    metadata.annotations?.[GATEWAY_ANNOTATION] !== undefined;
  const serviceKey = (gateway: string): string => objectKey({ namespace, name: serviceName(gateway) });
  const serviceOf = (gateway: string, fetch: Fetch): Service | undefined => {
    const service = fetch.get(store.Service, serviceKey(gateway));
    return service && isGenerated(service) ? service : undefined;
  };
  const byTarget = new Index(store.Service, (service) =>
    isGenerated(service) ? (service.spec.ports ?? []).map(targetOf) : [],
  );

  const retain = (gateway: string): Outputs<ServiceIntent> => {
    const name = serviceName(gateway);
    return [[name, { name, retained: true }]];
  };
  // Derived from the store, so that a Gateway is seen even if an earlier stage threw and left it without a plan.
  const services = graph.deriveMany<Gateway, ServiceIntent>(
    'services',
    store.Gateway,
    ({ spec }, fetch, key) => {
      const plan = fetch.get(plans, key);
      if (!plan) {
        const ours = fetch.get(store.GatewayClass, spec.gatewayClassName)?.spec.controllerName === CONTROLLER_NAME;
        return ours ? retain(key) : [];
      }
      const service = desiredService(plan, serviceType, serviceOf(key, fetch));
      return service ? [[service.name, service]] : [];
    },
    { fallback: (_gateway, _fetch, key) => retain(key) },
  );

  const placements = graph.derive('placements', plans, ({ gateway, ports }, fetch, key) => {
    const service = serviceOf(key, fetch);
    const name = serviceKey(key);
    const requests = gateway.spec.addresses ?? [];
    const refusal = refusals && fetch.get(refusals, serviceName(key));
    const refused = refusal && `Service ${name} cannot be written: ${refusal}`;
    const available = availableAddresses(name, service, serviceTypeFor(requests, serviceType));
    const assignment = assignAddresses(requests, refused ? { ...available, advice: refused } : available);
    const bindings: Record<string, Binding> = {};
    if (assignment.servable && gateway.rejections.length === 0) {
      for (const port of ports) {
        const bindPort = service && bindPortOf(service, port, (target) => fetch.lookup(byTarget, target));
        const cause =
          refused || `Waiting for Service ${name} to map port ${port.port}; if this lasts, see the leader's log`;
        bindings[port.key] = bindPort ? { state: 'bound', bindPort } : { state: 'pending', cause };
      }
    }
    return { assignment, bindings };
  });

  return { placements, services };
}

function targetOf({ protocol, targetPort }: ServicePort): string {
  return portKey(protocol, Number(targetPort));
}

/** A target port serves one port of one Service: the first that names it, in the oldest Service that does. */
function bindPortOf(
  service: Service,
  wanted: PlannedPort,
  claimants: (target: string) => Service[],
): number | undefined {
  const ports = service.spec.ports ?? [];
  const port = ports.find(({ protocol, port }) => portKey(protocol, port) === wanted.key);
  if (typeof port?.targetPort !== 'number') return undefined;
  const target = targetOf(port);
  const [oldest] = claimants(target).sort(compareAge);
  const holds = oldest === service && ports.find((other) => targetOf(other) === target) === port;
  return holds ? port.targetPort : undefined;
}

function availableAddresses(
  name: string,
  service: Service | undefined,
  type: DesiredService['type'],
): AvailableAddresses {
  const cluster = (service?.spec.clusterIPs ?? [])
    .filter((ip) => ip !== 'None')
    .map((ip) => statusAddress(ip, CLUSTER_SCOPE));
  if (type !== 'LoadBalancer') return { usual: cluster, cluster, advice: `see Service ${name} and the leader's log` };

  const ingress = service?.status?.loadBalancer?.ingress ?? [];
  const values = new Set(ingress.flatMap(({ ip, hostname }) => [ip || [], hostname || []].flat()));
  return {
    usual: [...values].map((value) => statusAddress(value)),
    cluster,
    advice: `see the events of Service ${name}, and check that the cluster has a load balancer that can provide it`,
  };
}

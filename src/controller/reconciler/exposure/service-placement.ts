import type { Collection } from '../../engine/collection.ts';
import type { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Service } from '../../resources/core.ts';
import type { ProxyPod } from '../../resources/dedicated-proxy.ts';
import type { ProxyMode } from '../../resources/gateway-parameters.ts';
import type { DesiredService } from '../../resources/gateway-service.ts';
import { ANNOTATIONS, dedicatedKey } from '../../resources/generated.ts';
import { objectKey } from '../../resources/object.ts';
import type { Problem } from '../../resources/problem.ts';
import type { Plan, PlannedPort } from '../gateways/plans.ts';
import { type Assignment, assignAddresses, hasSupportedRoutability } from './addresses.ts';
import { isMetricsPort } from './desired-service.ts';
import { type GeneratedServices, otherMode } from './generated-services.ts';
import { type Binding, embeddedBinding, type Placement } from './placement.ts';
import { hostPortsOf } from './pod-template.ts';
import { noReadyProxy, reportedBinding } from './proxy-status.ts';
import { availableAddresses, loadBalancerError } from './service-status.ts';

/** The Service that a Gateway's valid parameters ask for, and the changes that it cannot take. */
export interface ServicePlan {
  service: DesiredService;
  problems: Problem[];
}

export interface PlacementInputs {
  generated: GeneratedServices;
  servicePlans: Collection<ServicePlan>;
  podsByGateway: Index<ProxyPod>;
  unavailableSockets: Collection<string>;
}

/** Reads one Gateway's addresses and ports back from its Services and, if it has its own proxies, from their Pods. */
export class ServicePlacement {
  readonly #key: string;

  constructor(
    private readonly inputs: PlacementInputs,
    private readonly plan: Plan,
    private readonly fetch: Fetch,
  ) {
    this.#key = objectKey(plan.gateway.metadata);
  }

  /** While the mode changes, both sides serve. Status shows the old address until the new side is ready. */
  place(): Placement {
    const { gateway } = this.plan;
    const mode = this.inputs.generated.modeOf(gateway, this.fetch);
    const wanted = this.#side(mode);
    const old = this.#service(otherMode(mode));
    if (mode === 'Shared' && !old) return wanted;

    const { allowDefaultRouteSecrets } = gateway;
    const sharedPorts = this.#sharedPorts();
    const dedicated = { serviceAccount: dedicatedKey(this.#key), allowDefaultRouteSecrets, sharedPorts };
    // The table has the ports that the dedicated proxies bind. The embedded proxy gets its own from `sharedPorts`.
    const bindings = mode === 'Dedicated' ? wanted.bindings : this.#withOwnPorts(wanted.bindings);
    const placement = { ...wanted, bindings, dedicated };
    if (!old) return placement;
    // Once DNS has begun to follow, only an outage sends it back. A listener that is being added does not.
    const announced = old.metadata.annotations?.[ANNOTATIONS.retireAfter] !== undefined;
    if (announced ? isServing(wanted) : isReady(wanted)) return { ...placement, replacementReady: true };

    const waiting = {
      reason: 'Pending',
      cause: `The change to ${mode} proxies is not complete; to move a fixed address or node port, delete Service ${objectKey(old.metadata)}`,
      consequence: 'the old address goes on serving',
    };
    const problems = [waiting, ...wanted.assignment.unmet, ...(wanted.problems ?? [])];
    return { ...placement, assignment: this.#assignment(otherMode(mode), old.spec.type), problems };
  }

  #side(mode: ProxyMode): Placement {
    const { generated, servicePlans } = this.inputs;
    const { refusals, dedicated } = generated.exposure;
    const serviceKey = generated.keyOf(this.#key, mode);
    const planned = this.fetch.get(servicePlans, this.#key);
    const problems = [...(planned?.problems ?? [])];
    const refusal = refusals && this.fetch.get(refusals, serviceKey);
    if (refusal) problems.push({ reason: 'Invalid', cause: `Service ${serviceKey} cannot be written: ${refusal}` });
    if (mode === 'Dedicated' && dedicated) {
      const cause = this.fetch.get(dedicated.refusals, this.#key);
      const workload = this.plan.gateway.parameters?.proxy?.daemonSet ? 'DaemonSet' : 'Deployment';
      problems.push(...(cause ? [{ reason: 'Invalid', cause }] : noReadyProxy(this.#pods(), workload, serviceKey)));
    }
    const type = planned?.service.type ?? this.#service(mode)?.spec.type ?? generated.exposure.serviceType;
    return {
      assignment: this.#assignment(mode, type),
      bindings: Object.fromEntries(this.#ports().map((port) => [port.key, this.#binding(mode, port)])),
      problems,
    };
  }

  #assignment(mode: ProxyMode, type: string): Assignment {
    const hosts = mode === 'Dedicated' ? this.#hostAddresses() : undefined;
    const serviceKey = this.inputs.generated.keyOf(this.#key, mode);
    const available = availableAddresses(serviceKey, this.#service(mode), type, hosts);
    return assignAddresses(this.plan.gateway.spec.addresses ?? [], available);
  }

  /** With no ready proxy, the nodes stay in status, so that DNS keeps them through the update of a single one. */
  #hostAddresses(): string[] | undefined {
    const onHosts = this.#pods().filter(({ hostAddresses }) => hostAddresses.length > 0);
    if (onHosts.length === 0) return this.#hostPorts().length > 0 ? [] : undefined;
    const ready = onHosts.filter(({ ready }) => ready);
    return [...new Set((ready.length > 0 ? ready : onHosts).flatMap(({ hostAddresses }) => hostAddresses))].sort();
  }

  #hostPorts(): number[] {
    return hostPortsOf(this.plan.gateway.parameters?.proxy);
  }

  /** Without a load balancer, a DaemonSet's addresses are those of its nodes, where only its host ports are open. */
  #closedOnNodes(service: Service | undefined, port: number): string | undefined {
    const hostPorts = this.#hostPorts();
    if (service?.spec.type === 'LoadBalancer' || hostPorts.length === 0 || hostPorts.includes(port)) return undefined;
    return `port ${port} is not open on the nodes; add it to proxy.daemonSet.hostPorts in the class's parameters`;
  }

  #binding(mode: ProxyMode, wanted: PlannedPort): Binding {
    const { generated, unavailableSockets } = this.inputs;
    const { transport, port } = wanted;
    const service = this.#service(mode);
    const serviceKey = generated.keyOf(this.#key, mode);
    const advice = this.plan.gateway.parameters ? "if this lasts, see the Gateway's conditions" : 'fix its parameters';
    const unmapped = {
      state: 'pending',
      cause: `Waiting for Service ${serviceKey} to map port ${port}; ${advice}`,
    } as const;

    let binding: Binding;
    if (mode === 'Shared') {
      const bindPort = service && generated.targetPortOf(service, wanted.key, this.fetch);
      binding = bindPort ? embeddedBinding(transport, bindPort, unavailableSockets, this.fetch) : unmapped;
    } else {
      const mapped = service?.spec.ports?.some((each) => each.port === port && each.protocol === transport);
      const reported = mapped || isMetricsPort(transport, port);
      binding = reported ? reportedBinding(wanted, this.#pods()) : { ...unmapped, bindPort: port };
    }
    if (binding.state !== 'bound') return binding;
    const cause =
      loadBalancerError(serviceKey, service, wanted) ?? (mode === 'Dedicated' && this.#closedOnNodes(service, port));
    return cause ? { ...binding, state: 'unavailable', cause } : binding;
  }

  #withOwnPorts(bindings: Placement['bindings']): Placement['bindings'] {
    const entries = this.#ports().flatMap(({ key, port }) => {
      const binding = bindings[key];
      return binding ? [[key, { ...binding, bindPort: port }] as const] : [];
    });
    return Object.fromEntries(entries);
  }

  #sharedPorts(): Record<string, number> {
    const service = this.#service('Shared');
    const entries = this.#ports().flatMap(({ key }) => {
      const targetPort = service && this.inputs.generated.targetPortOf(service, key, this.fetch);
      return targetPort ? [[key, targetPort] as const] : [];
    });
    return Object.fromEntries(entries);
  }

  /** An address that is not met closes no port, since clients may still be using the one that the Service has. */
  #ports(): PlannedPort[] {
    const { gateway, ports } = this.plan;
    return gateway.rejections.length === 0 && hasSupportedRoutability(gateway.spec.addresses ?? []) ? ports : [];
  }

  #service(mode: ProxyMode): Service | undefined {
    return this.inputs.generated.get(this.#key, mode, this.fetch);
  }

  #pods(): ProxyPod[] {
    return this.fetch.lookup(this.inputs.podsByGateway, this.#key);
  }
}

function isServing({ assignment, bindings }: Placement): boolean {
  return assignment.addresses.length > 0 && Object.values(bindings).some(({ state }) => state === 'bound');
}

function isReady(placement: Placement): boolean {
  const { assignment, bindings, problems = [] } = placement;
  const allBound = Object.values(bindings).every(({ state }) => state === 'bound');
  return isServing(placement) && allBound && assignment.unmet.length === 0 && problems.length === 0;
}

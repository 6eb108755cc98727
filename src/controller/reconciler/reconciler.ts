import { Collection, Merged, Projected, type Sources } from '../engine/collection.ts';
import type { Graph } from '../engine/graph.ts';
import type { DedicatedGateway, ProxyIntent } from '../resources/dedicated-proxy.ts';
import type { ServiceIntent } from '../resources/gateway-service.ts';
import type { Resources } from '../resources/kinds.ts';
import { CONTROLLER_NAME } from '../resources/names.ts';
import type { DesiredStatus } from '../resources/status.ts';
import { deriveAncestorStatuses, indexBackendUses } from './backends/policy-ancestors.ts';
import { indexPolicyTargets } from './backends/policy-targets.ts';
import { deriveTlsPolicies } from './backends/tls-policies.ts';
import { deriveTlsPolicyStates } from './backends/tls-policy-states.ts';
import { tlsPolicyDescriptor } from './backends/tls-policy-status.ts';
import { deriveUpstreamStatuses, indexUpstreamKeys, projectUpstreamStates } from './backends/upstream-backend.ts';
import { deriveClasses, deriveClassStatuses } from './classes/gateway-classes.ts';
import { withDegraded } from './degraded/degraded-routes.ts';
import { assumeExposed } from './exposure/assumed.ts';
import { GeneratedServices } from './exposure/generated-services.ts';
import { exposeOnHost } from './exposure/on-host.ts';
import type { Exposed } from './exposure/placement.ts';
import { exposeThroughServices } from './exposure/through-services.ts';
import { deriveOwnerResults, deriveOwnerStatuses, deriveTableListeners } from './gateway-status/owner-status.ts';
import { deriveOwnGateways, type RunningSettings } from './gateways/own-gateways.ts';
import { deriveOwners } from './gateways/owners.ts';
import { derivePlans, type Plan } from './gateways/plans.ts';
import { deriveIngresses, deriveIngressSettings, type IngressModel } from './ingress/ingresses.ts';
import type { Inputs } from './inputs/inputs.ts';
import type { ReconcilerOptions } from './inputs/options.ts';
import { withListenerUpstreams, withListenerUses } from './listeners/listener-filters.ts';
import { deriveFilters } from './plugins/filters.ts';
import { deriveAttached } from './policies/attached.ts';
import { deriveTrafficPolicies } from './policies/compile-policy.ts';
import { deriveRouteStatuses } from './policy-status/affected-routes.ts';
import { derivePolicyStatuses } from './policy-status/policy-status.ts';
import { indexGrants } from './references/grants.ts';
import { deriveParents } from './routes/parents.ts';
import { deriveRoutes } from './routes/routes.ts';
import { deriveScripts } from './scripts/scripts.ts';
import type { Table } from './slices/entry.ts';
import { type Division, deriveSlices } from './slices/slices.ts';
import { TrafficSettings } from './upstreams/traffic-settings.ts';
import { deriveUpstreams } from './upstreams/upstreams.ts';
import { deriveXBackendStatuses, deriveXBackends, projectXBackendStates } from './upstreams/xbackends.ts';

export type { ReconcilerOptions };

export interface Reconciler {
  /** Complete: it has the entries of every Gateway. */
  table: Table;
  /** Which data plane gets what of `table`. */
  division: Division;
  /** By `statusKey`. */
  statuses: Collection<DesiredStatus>;
  /** By their keys. Empty unless Gateways are exposed through Services. */
  services: Collection<ServiceIntent>;
  /** These two are by the Gateway's key. */
  proxies: Collection<ProxyIntent>;
  dedicated: Collection<DedicatedGateway>;
  /** Absent unless Ingresses are served. */
  ingresses?: IngressModel;
}

/** Adds the stages that turn resources into a route table, status and Services. Each reads only those above it. */
export function createReconciler(graph: Graph, store: Sources<Resources>, options: ReconcilerOptions): Reconciler {
  graph.adopt(Object.values(store));
  const filters = deriveFilters(graph, store, options);
  const scripts = deriveScripts(graph, store.Script, options.scripts);
  const inputs: Inputs = {
    store,
    filters: filters.states,
    scripts: scripts.states,
    keyPairs: new WeakMap(),
    grants: indexGrants(store.ReferenceGrant),
    tlsPoliciesByTarget: indexPolicyTargets(graph, store, 'BackendTLSPolicy'),
    upstreamStates: projectUpstreamStates(store.Upstream, options.allowLocalUpstreams ?? false),
    upstreamKeysByNamespace: indexUpstreamKeys(store.Upstream),
    suppliedServers: options.suppliedServers,
    pods: options.pods,
    allowExternalName: options.allowExternalName,
    watchNamespaces: options.watchNamespaces,
    trustUnseen: options.trustUnseen,
  };

  const tlsPolicies = deriveTlsPolicies(graph, inputs);
  const tlsPolicyStates = deriveTlsPolicyStates(graph, inputs, tlsPolicies);
  const xBackends = deriveXBackends(graph, inputs);
  const withBackends = { ...inputs, tlsPolicyStates, xBackendStates: projectXBackendStates(xBackends) };
  const settings = new TrafficSettings(graph, store);

  const policies = deriveTrafficPolicies(graph, withBackends);
  const attached = deriveAttached(graph, policies);

  const classes = deriveClasses(graph, store, options);
  const { running, expose } = exposureOf(graph, store, options);
  const gateways = deriveOwnGateways(graph, store, classes, options, running);
  const owners = deriveOwners(graph, store, gateways);
  const plans = derivePlans(graph, withBackends, gateways, owners);
  const { placements, services = new Collection(), proxies = new Collection() } = expose(plans);
  const dedicated = new Projected(placements, (placement) => placement.dedicated);
  const results = deriveOwnerResults(graph, plans, placements);

  const ingressSettings = options.ingress && deriveIngressSettings(graph, inputs, options.ingress);
  const listeners = deriveTableListeners(graph, results, attached, ingressSettings?.ofGateway);
  // Routes see listeners only through `parents`, so no certificate, address or count ever recompiles one.
  const parents = deriveParents(graph, owners, dedicated);
  const addresses = new Projected(results, (result) => result.addresses);
  const ingresses =
    ingressSettings && deriveIngresses(graph, inputs, options, ingressSettings, { parents, listeners, addresses });
  const routes = deriveRoutes(graph, withBackends, parents, attached, ingresses?.routes);
  const upstreamsInUse = withListenerUpstreams(listeners, routes.upstreamsInUse);
  const table: Table = {
    listeners,
    tlsHosts: ingresses?.tlsHosts ?? new Collection(),
    filters: ingresses ? new Merged([filters.table, ingresses.filters]) : filters.table,
    scripts: scripts.table,
    scriptSettings: scripts.settings,
    routes: routes.table,
    upstreams: deriveUpstreams(graph, inputs, upstreamsInUse, {
      tlsPolicies,
      xBackends,
      settings,
      variants: ingresses?.variants,
    }),
  };
  const usesOf = indexBackendUses(inputs, withListenerUses(listeners, routes.backendUses));
  const backendPolicies = [tlsPolicyDescriptor(inputs, tlsPolicies), ...settings.descriptors()];
  const division = deriveSlices(graph, withBackends, table, routes, dedicated);
  const statuses = new Merged<DesiredStatus>([
    deriveRouteStatuses(graph, routes.compiled, attached),
    derivePolicyStatuses(graph, { store, owners, routes: routes.compiled, attached }, policies),
    ingresses?.statuses ?? new Collection(),
    filters.statuses,
    scripts.statuses,
    deriveClassStatuses(graph, store, classes, options),
    deriveOwnerStatuses(graph, owners, results, routes.acceptedByListener),
    deriveUpstreamStatuses(graph, inputs),
    deriveXBackendStatuses(graph, inputs, usesOf, xBackends),
    ...backendPolicies.map((descriptor) => deriveAncestorStatuses(graph, inputs, usesOf, descriptor)),
  ]);

  return {
    table,
    division,
    statuses: withDegraded(
      graph,
      { table, routes, owners: results, parents, ingresses: ingresses?.model.parsed },
      statuses,
    ),
    services,
    proxies,
    dedicated,
    ingresses: ingresses?.model,
  };
}

function exposureOf(
  graph: Graph,
  store: Sources<Resources>,
  { exposure, controllerName = CONTROLLER_NAME, unavailableSockets }: ReconcilerOptions,
): { expose(plans: Collection<Plan>): Exposed; running?: RunningSettings } {
  switch (exposure.mode) {
    case 'host':
      return { expose: (plans) => exposeOnHost(graph, plans, exposure, unavailableSockets) };
    case 'service': {
      const generated = new GeneratedServices(store.Service, exposure, controllerName);
      const expose = (plans: Collection<Plan>) =>
        exposeThroughServices(graph, store, plans, generated, unavailableSockets);
      return { expose, running: generated.running };
    }
    case 'assumed':
      return { expose: (plans) => assumeExposed(graph, plans) };
  }
}

import { Collection, Merged, type Sources } from '../engine/collection.ts';
import type { Graph } from '../engine/graph.ts';
import type { DedicatedGateway } from '../resources/dedicated-proxy.ts';
import type { ServiceIntent } from '../resources/gateway-service.ts';
import type { Resources } from '../resources/kinds.ts';
import type { DesiredStatus } from '../resources/status.ts';
import { indexPolicyTargets } from './backends/policy-targets.ts';
import { deriveTlsPolicies } from './backends/tls-policies.ts';
import { deriveTlsPolicyStates } from './backends/tls-policy-states.ts';
import { deriveTlsPolicyStatuses } from './backends/tls-policy-status.ts';
import { deriveUpstreamStatuses, indexUpstreamKeys, projectUpstreamStates } from './backends/upstream-backend.ts';
import { deriveUpstreams } from './backends/upstreams.ts';
import { deriveClasses, deriveClassStatuses } from './classes/gateway-classes.ts';
import { assumeExposed } from './exposure/assumed.ts';
import { exposeOnHost } from './exposure/on-host.ts';
import type { Exposed } from './exposure/placement.ts';
import { exposeThroughServices } from './exposure/through-services.ts';
import { deriveOwnerResults, deriveOwnerStatuses, deriveTableListeners } from './gateway-status/owner-status.ts';
import { deriveOwners } from './gateways/owners.ts';
import { derivePlans, type Plan } from './gateways/plans.ts';
import type { Inputs } from './inputs/inputs.ts';
import type { ReconcilerOptions } from './inputs/options.ts';
import { withListenerUpstreams, withListenerUses } from './listeners/listener-filters.ts';
import { deriveFilters } from './plugins/filters.ts';
import { indexGrants } from './references/grants.ts';
import { deriveParents } from './routes/parents.ts';
import { deriveRoutes } from './routes/routes.ts';
import { deriveScripts } from './scripts/scripts.ts';
import type { Table } from './slices/entry.ts';
import { type Division, deriveSlices } from './slices/slices.ts';

export type { ReconcilerOptions };

export interface Reconciler {
  /** Complete: it has the entries of every Gateway. */
  table: Table;
  /** Which data plane gets what of `table`. */
  division: Division;
  /** By `statusKey`. */
  statuses: Collection<DesiredStatus>;
  /** By name. Empty unless Gateways are exposed through Services. */
  services: Collection<ServiceIntent>;
  /** By the Gateway's key. */
  dedicated: Collection<DedicatedGateway>;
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
    tlsPoliciesByTarget: indexPolicyTargets(graph, store),
    upstreamStates: projectUpstreamStates(store.Upstream, options.allowLocalUpstreams ?? false),
    upstreamKeysByNamespace: indexUpstreamKeys(store.Upstream),
    suppliedServers: options.suppliedServers,
    allowExternalName: options.allowExternalName,
    watchNamespaces: options.watchNamespaces,
    trustUnseen: options.trustUnseen,
  };

  const tlsPolicies = deriveTlsPolicies(graph, inputs);
  const tlsPolicyStates = deriveTlsPolicyStates(graph, inputs, tlsPolicies);

  const classes = deriveClasses(graph, store, options);
  const { gateways, owners } = deriveOwners(graph, store, classes);
  const plans = derivePlans(graph, { ...inputs, tlsPolicyStates }, gateways, owners);
  const { placements, services, dedicated = new Collection<DedicatedGateway>() } = expose(graph, store, plans, options);
  const results = deriveOwnerResults(graph, plans, placements, options.unavailableSockets);

  // Routes see listeners only through `parents`, so no certificate, address or count ever recompiles one.
  const routes = deriveRoutes(graph, { ...inputs, tlsPolicyStates }, deriveParents(graph, owners, dedicated));
  const listeners = deriveTableListeners(graph, results);
  const upstreamsInUse = withListenerUpstreams(listeners, routes.upstreamsInUse);
  const table: Table = {
    listeners,
    filters: filters.table,
    scripts: scripts.table,
    scriptSettings: scripts.settings,
    routes: routes.table,
    upstreams: deriveUpstreams(graph, inputs, upstreamsInUse, tlsPolicies),
  };

  return {
    table,
    division: deriveSlices(graph, { ...inputs, tlsPolicyStates }, table, routes, dedicated),
    statuses: new Merged([
      routes.statuses,
      filters.statuses,
      scripts.statuses,
      deriveClassStatuses(graph, store, classes),
      deriveOwnerStatuses(graph, owners, results, routes.acceptedByListener),
      deriveUpstreamStatuses(graph, inputs),
      deriveTlsPolicyStatuses(graph, inputs, withListenerUses(listeners, routes.backendUses), tlsPolicies),
    ]),
    services,
    dedicated,
  };
}

function expose(
  graph: Graph,
  store: Sources<Resources>,
  plans: Collection<Plan>,
  { exposure }: ReconcilerOptions,
): Exposed {
  switch (exposure.mode) {
    case 'host':
      return exposeOnHost(graph, plans, exposure);
    case 'service':
      return exposeThroughServices(graph, store, plans, exposure);
    case 'assumed':
      return assumeExposed(graph, plans);
  }
}

import type { Section, Sections } from '../../table/table.ts';
import type { Collection, Sources } from '../engine/collection.ts';
import type { Graph } from '../engine/graph.ts';
import { Merged } from '../engine/merged.ts';
import type { DesiredService } from '../resources/gateway-service.ts';
import type { Resources } from '../resources/kinds.ts';
import type { DesiredStatus } from '../resources/status.ts';
import { deriveTlsPolicies } from './backends/tls-policies.ts';
import { deriveTlsPolicyStatuses } from './backends/tls-policy-status.ts';
import { deriveTlsVerdicts } from './backends/tls-verdicts.ts';
import { deriveUpstreamStatuses } from './backends/upstream-status.ts';
import { deriveUpstreams } from './backends/upstreams.ts';
import { deriveClasses, deriveClassStatuses } from './classes/gateway-classes.ts';
import { assumeExposed } from './exposure/assumed.ts';
import { exposeOnHost } from './exposure/on-host.ts';
import type { Exposed } from './exposure/placement.ts';
import { exposeThroughServices } from './exposure/through-services.ts';
import { deriveOutcomes, deriveTableListeners } from './gateways/outcomes.ts';
import { deriveOwnerStatuses } from './gateways/owner-status.ts';
import { deriveOwners } from './gateways/owners.ts';
import { derivePlans, type Plan } from './gateways/plans.ts';
import { createInputs } from './inputs.ts';
import { withListenerUpstreams } from './listeners/listener-filters.ts';
import type { ReconcilerOptions } from './options.ts';
import { deriveFilters } from './plugins/filters.ts';
import { deriveParents } from './routes/parents.ts';
import { deriveRoutes } from './routes/routes.ts';
import { deriveScripts } from './scripts/scripts.ts';

export type { ReconcilerOptions };

export interface Reconciler {
  table: { [S in Section]: Collection<Sections[S]> };
  /** By `statusKey`. */
  statuses: Collection<DesiredStatus>;
  /** By name. Empty unless Gateways are exposed through Services. */
  services: Collection<DesiredService>;
}

/** Adds the stages that turn resources into a route table, status and Services. Each reads only those above it. */
export function createReconciler(graph: Graph, store: Sources<Resources>, options: ReconcilerOptions): Reconciler {
  const filters = deriveFilters(graph, store, options);
  const scripts = deriveScripts(graph, store.Script, options.scripts);
  const inputs = createInputs(store, options, filters.states, scripts.standings);

  const classes = deriveClasses(graph, store);
  const { gateways, owners } = deriveOwners(graph, store, classes);
  const plans = derivePlans(graph, inputs, gateways, owners);
  const { placements, services } = expose(graph, store, plans, options);
  const outcomes = deriveOutcomes(graph, plans, placements, options.unavailableSockets);

  const tlsPolicies = deriveTlsPolicies(graph, inputs);
  const tlsVerdicts = deriveTlsVerdicts(graph, inputs, tlsPolicies);

  // Routes see listeners through `parents` alone, so no certificate, address or count ever recompiles one.
  const routes = deriveRoutes(graph, { ...inputs, tlsVerdicts }, deriveParents(owners));
  const listeners = deriveTableListeners(graph, outcomes);
  const upstreamsInUse = withListenerUpstreams(listeners, routes.upstreamsInUse);

  return {
    table: {
      listeners,
      filters: filters.table,
      scripts: scripts.table,
      scriptSettings: scripts.settings,
      routes: routes.table,
      upstreams: deriveUpstreams(graph, inputs, upstreamsInUse, tlsPolicies),
    },
    statuses: new Merged([
      routes.statuses,
      filters.statuses,
      scripts.statuses,
      deriveClassStatuses(graph, store, classes),
      deriveOwnerStatuses(graph, owners, outcomes, routes.acceptedByListener),
      deriveUpstreamStatuses(graph, inputs),
      deriveTlsPolicyStatuses(graph, inputs, routes.backendUses, tlsPolicies),
    ]),
    services,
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

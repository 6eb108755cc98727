import { parseListenerKey } from '../../../table/keys.ts';
import { type Listener, servesHttp } from '../../../table/listener.ts';
import type { ListenerSettings } from '../../../table/listener-settings.ts';
import type { Collection } from '../../engine/collection.ts';
import type { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import type { DesiredStatus, StatusAddress } from '../../resources/status.ts';
import type { Placement } from '../exposure/placement.ts';
import type { Owner } from '../gateways/owners.ts';
import type { Plan } from '../gateways/plans.ts';
import { type AttachedPolicies, listenerPolicies } from '../policies/attached.ts';
import { type DraftCondition, desiredStatus } from '../status/conditions.ts';
import { gatewayConditions, listenerSetConditions, rejectedListenerSet } from './gateway-conditions.ts';
import { type GatewayContext, type ListenerResult, listenerResult } from './listener-result.ts';
import type { TableEntry } from './table-entry.ts';

/** The listeners and conditions of one Gateway or ListenerSet. */
export interface OwnerResult {
  conditions: DraftCondition[];
  listeners: ListenerResult[];
  /** Only a Gateway has these two. */
  addresses?: StatusAddress[];
  attachedListenerSets?: number;
}

/** Keyed like owners, so that a change to one ListenerSet reruns no later stage for the others. */
export function deriveOwnerResults(
  graph: Graph,
  plans: Collection<Plan>,
  placements: Collection<Placement>,
): Collection<OwnerResult> {
  return graph.deriveMany('owner results', plans, (plan, fetch, gateway) => {
    const placement = fetch.get(placements, gateway);
    if (!placement) return [];
    return resultsOf(plan, placement, {
      gateway,
      backendIdentity: plan.tls.backendIdentity,
      bindings: placement.bindings,
      settings: plan.gateway.settings,
    });
  });
}

/** A Gateway's parameters go over its `defaults`, which are by its key. */
export function deriveTableListeners(
  graph: Graph,
  results: Collection<OwnerResult>,
  attached: AttachedPolicies,
  defaults: Collection<ListenerSettings> | undefined,
): Collection<Listener> {
  return graph.deriveMany('listeners', results, ({ listeners }, fetch) =>
    listeners.flatMap(({ entry }): TableEntry[] => {
      if (!entry) return [];
      const [key, own] = entry;
      const under = defaults && fetch.get(defaults, own.gateway);
      const listener = under ? { ...own, settings: layerSettings(under, own.settings) } : own;
      const policies = servesHttp(listener) ? listenerPolicies(fetch, attached, parseListenerKey(key)) : [];
      return [policies.length > 0 ? [key, { ...listener, policies }] : [key, listener]];
    }),
  );
}

function layerSettings(under: ListenerSettings, over: ListenerSettings = {}): ListenerSettings {
  const layer = <T extends object>(low: T | undefined, high: T | undefined): T | undefined =>
    low && high
      ? { ...low, ...Object.fromEntries(Object.entries(high).filter(([, it]) => it !== undefined)) }
      : (high ?? low);
  return { ...over, clients: layer(under.clients, over.clients), tls: layer(under.tls, over.tls) };
}

function* resultsOf(plan: Plan, placement: Placement, context: GatewayContext): Iterable<[string, OwnerResult]> {
  const { assignment } = placement;
  const groups = plan.groups.map(({ key, listeners }) => ({
    key,
    listeners: listeners.map((listener) => listenerResult(listener, context)),
  }));
  const [own, ...sets] = groups;
  if (!own) return;

  let attachedListenerSets = 0;
  for (const { key, listeners } of sets) {
    const conditions = listenerSetConditions(plan, assignment, listeners);
    if (conditions.some(({ type, status }) => type === 'Accepted' && status === 'True')) attachedListenerSets++;
    yield [key, { conditions, listeners }];
  }

  const all = groups.flatMap(({ listeners }) => listeners);
  const conditions = gatewayConditions(plan, placement, own.listeners, all);
  yield [own.key, { conditions, listeners: own.listeners, addresses: assignment.addresses, attachedListenerSets }];
}

/** The status of Gateways and ListenerSets. Routes are counted in this last stage, so that a new route reruns no other. */
export function deriveOwnerStatuses<Route>(
  graph: Graph,
  owners: Collection<Owner>,
  results: Collection<OwnerResult>,
  routesByListener: Index<Route>,
): Collection<DesiredStatus> {
  return graph.derive('gateway statuses', owners, (owner, fetch, key) => {
    const result = owner.allowed ? fetch.get(results, key) : notAllowed(owner);
    if (!result) return undefined;
    return desiredStatus(owner.kind, owner.metadata, {
      shape: 'listeners',
      conditions: result.conditions,
      listeners: result.listeners.map(({ key, name, kinds, conditions }) => ({
        name,
        supportedKinds: kinds.map((kind) => ({ group: GATEWAY_GROUP, kind })),
        attachedRoutes: fetch.count(routesByListener, key),
        conditions,
      })),
      addresses: result.addresses?.length ? result.addresses : undefined,
      attachedListenerSets: result.attachedListenerSets,
    });
  });
}

function notAllowed({ gateway, metadata }: Owner): OwnerResult {
  const cause = `Gateway ${gateway} allows no ListenerSets from "${metadata.namespace}"; ask its owner to widen allowedListeners`;
  return { conditions: rejectedListenerSet({ reason: 'NotAllowed', field: ['parentRef'], cause }), listeners: [] };
}

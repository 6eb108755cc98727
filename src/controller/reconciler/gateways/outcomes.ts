import type { Listener } from '../../../table/listener.ts';
import type { Collection } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import type { StatusAddress } from '../../resources/status.ts';
import type { Placement } from '../exposure/placement.ts';
import { type ListenerOutcome, listenerOutcome, type Site } from '../listeners/listener-outcome.ts';
import type { Verdict } from '../status/conditions.ts';
import { gatewayVerdicts, listenerSetVerdicts } from './gateway-conditions.ts';
import type { Plan } from './plans.ts';

/** What became of one Gateway or ListenerSet. */
export interface Outcome {
  verdicts: Verdict[];
  listeners: ListenerOutcome[];
  /** These two are for a Gateway alone. */
  addresses?: StatusAddress[];
  attachedListenerSets?: number;
}

/** Keyed like owners, so that a change to one ListenerSet goes no further for its neighbours. */
export function deriveOutcomes(
  graph: Graph,
  plans: Collection<Plan>,
  placements: Collection<Placement>,
  unavailableSockets: Collection<string>,
): Collection<Outcome> {
  return graph.deriveMany('outcomes', plans, (plan, fetch, gateway) => {
    const placement = fetch.get(placements, gateway);
    if (!placement) return [];
    return outcomesOf(plan, placement, {
      gateway,
      backendIdentity: plan.tls.backendIdentity,
      bindings: placement.bindings,
      socketFailure: (key) => fetch.get(unavailableSockets, key),
    });
  });
}

export function deriveTableListeners(graph: Graph, outcomes: Collection<Outcome>): Collection<Listener> {
  return graph.deriveMany('listeners', outcomes, ({ listeners }) =>
    listeners.flatMap(({ entry }) => (entry ? [entry] : [])),
  );
}

function* outcomesOf(plan: Plan, { assignment }: Placement, site: Site): Iterable<[string, Outcome]> {
  const groups = plan.groups.map(({ key, listeners }) => ({
    key,
    listeners: listeners.map((listener) => listenerOutcome(listener, site)),
  }));
  const [own, ...sets] = groups;
  if (!own) return;

  let attachedListenerSets = 0;
  for (const { key, listeners } of sets) {
    const verdicts = listenerSetVerdicts(plan, assignment, listeners);
    if (verdicts.some(({ type, status }) => type === 'Accepted' && status === 'True')) attachedListenerSets++;
    yield [key, { verdicts, listeners }];
  }

  const all = groups.flatMap(({ listeners }) => listeners);
  const verdicts = gatewayVerdicts(plan, assignment, own.listeners, all);
  yield [own.key, { verdicts, listeners: own.listeners, addresses: assignment.addresses, attachedListenerSets }];
}

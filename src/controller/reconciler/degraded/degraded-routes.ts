// Adds `headgate.dev/Degraded` to the routes whose traffic fails for a reason that the Gateway API's conditions leave out.
import { isUpstreamKey, namespacedKey, parseListenerKey, routeKey } from '../../../table/keys.ts';
import type { Route, Rule } from '../../../table/route.ts';
import { type Collection, KeyUnion, Source } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import { type Membership, Overridden, Subset } from '../../engine/subset.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import { resolveParentRef } from '../../resources/parent-refs.ts';
import { describeProblems, distinctProblems, type Problem } from '../../resources/problem.ts';
import { type Condition, DEGRADED, type DesiredStatus, ownerStatusKey, statusKey } from '../../resources/status.ts';
import type { OwnerResult } from '../gateway-status/owner-status.ts';
import type { ParsedIngress } from '../ingress/model/parse-ingress.ts';
import { selects } from '../routes/attachment.ts';
import type { ParentListener, Parents } from '../routes/parents.ts';
import { type Routes, upstreamsOfRoute } from '../routes/routes.ts';
import type { Table } from '../slices/entry.ts';
import { deriveFaults, type Faults } from './faults.ts';
import { listenerProblems, scriptProblems } from './listener-problems.ts';
import type { RouteScope } from './route-scope.ts';
import { mayFailByItself, ruleProblems } from './rule-problems.ts';

export interface DegradedInputs {
  table: Table;
  routes: Pick<Routes, 'byUpstream'>;
  owners: Collection<OwnerResult>;
  parents: Parents;
  ingresses: Collection<ParsedIngress> | undefined;
}

/** One of a route's listeners, and what fails there alone. */
interface ListenerFindings {
  /** A `statusKey`. */
  owner: string;
  listener: ParentListener;
  problems: Problem[];
}

/** The group of the routes that need no fault elsewhere in order to fail. */
const BY_ITSELF = '*';

/** Only a route that touches a fault is looked at, so healthy routes cost no transform. */
export function withDegraded(
  graph: Graph,
  inputs: DegradedInputs,
  statuses: Collection<DesiredStatus>,
): Collection<DesiredStatus> {
  const { table, ingresses } = inputs;
  const faults = deriveFaults(graph, table, inputs.owners);
  const suspects = new Subset(table.routes, groupsOf(faults), membership(inputs));
  const degraded = graph.derive('degraded routes', suspects, (route, fetch, key) => {
    const status = fetch.get(statuses, key);
    const ingress = route.kind === 'Ingress' && ingresses ? fetch.get(ingresses, namespacedKey(route)) : undefined;
    const backendField = (rule: Rule, place: number): FieldPath =>
      ingress ? ingressField(ingress, rule) : ['rules', rule.index, 'backendRefs', place];
    return status && addConditions({ fetch, table, faults, route, backendField }, inputs.parents, status);
  });
  return new Overridden(statuses, (status) => status, degraded);
}

/** Upstream keys, listener keys and namespaces, which cannot be taken for one another. */
function groupsOf({ emptyUpstreams, invalidListeners, failingListeners, invalidScripts }: Faults): Collection<string> {
  const always = new Source<string>();
  always.set(BY_ITSELF, BY_ITSELF);
  return new KeyUnion([always, emptyUpstreams, invalidListeners, failingListeners, invalidScripts.keys]);
}

function membership({ routes: { byUpstream } }: DegradedInputs): Membership<Route> {
  return {
    groupsOf: (route) => [
      route.namespace,
      ...route.attachments.map(({ listener }) => listener),
      ...upstreamsOfRoute(route),
      ...(route.rules.some(mayFailByItself) ? [BY_ITSELF] : []),
    ],
    keysOf: (group) =>
      isUpstreamKey(group) ? byUpstream.peek(group).flatMap(({ entry }) => (entry ? routeKey(entry) : [])) : undefined,
    testFor: (group) => (route) => route.namespace === group || route.attachments.some((it) => it.listener === group),
  };
}

function ingressField({ paths }: ParsedIngress, rule: Rule): FieldPath {
  const path = paths.find(({ index }) => index === rule.index);
  return path ? [...path.field, 'backend'] : ['spec', rule.name === 'default' ? 'defaultBackend' : 'rules'];
}

/** Gives nothing if no traffic fails. */
function addConditions(scope: RouteScope, parents: Parents, status: DesiredStatus): DesiredStatus | undefined {
  const { owned, generation: observedGeneration } = status;
  const ofRules = scope.route.rules.flatMap((rule) => ruleProblems(scope, rule));
  const listeners = listenerFindings(scope, parents);
  const found = [...(status.problems ?? [])];

  function extended(conditions: Condition[], through: ListenerFindings[], subject?: { parent: number }): Condition[] {
    const problems = distinctProblems([...through.flatMap((it) => it.problems), ...ofRules]);
    const reason = problems[0]?.reason;
    if (reason === undefined || through.length === 0) return conditions;
    found.push({ condition: { type: DEGRADED, reason }, ...subject, problems });
    const message = describeProblems(problems);
    return [...conditions, { type: DEGRADED, status: 'True', reason, message, observedGeneration }];
  }

  let result = owned;
  if (owned.shape === 'ingress') result = { ...owned, conditions: extended(owned.conditions, listeners) };
  if (owned.shape === 'parents') {
    const entries = owned.parents.map(({ parentRef, conditions }, parent) => {
      const id = resolveParentRef(parentRef, scope.route.namespace);
      const accepted = id && conditions.some((it) => it.type === 'Accepted' && it.status === 'True');
      const through = listeners.filter(
        ({ owner, listener }) => accepted && owner === statusKey(id.kind, id.key) && selects(parentRef, listener),
      );
      return { parentRef, conditions: extended(conditions, through, { parent }) };
    });
    result = { ...owned, parents: entries };
  }
  return found.length > (status.problems?.length ?? 0) ? { ...status, owned: result, problems: found } : undefined;
}

function listenerFindings(scope: RouteScope, parents: Parents): ListenerFindings[] {
  return scope.route.attachments.flatMap((attachment) => {
    const owner = ownerStatusKey(parseListenerKey(attachment.listener));
    const listener = scope.fetch.get(parents.byKey, owner)?.listeners.find(({ key }) => key === attachment.listener);
    if (!listener) return [];
    const problems = [...listenerProblems(scope, attachment), ...scriptProblems(scope, attachment, listener.hostname)];
    return { owner, listener, problems };
  });
}

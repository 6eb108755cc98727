// What a cluster's status says of an answer's route and Gateway, beyond what the answer shows.
import { isWithin } from '../../controller/resources/field-path.ts';
import { gatewayKeyOf, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import { describeProblem, type Problem } from '../../controller/resources/problem.ts';
import type { ParentRef } from '../../controller/resources/routes.ts';
import { type Condition, DEGRADED, POLICY_AFFECTED, statusKey } from '../../controller/resources/status.ts';
import { parseListenerKey, routeKey } from '../../table/keys.ts';
import type { Cluster } from '../load/from-cluster.ts';
import { routeTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import { problemsOf } from '../model/problems.ts';
import type { Answer, Hit, ReportedCondition } from '../model/views.ts';
import { parentFaults } from './route-notes.ts';
import { isShownBy } from './rule-status.ts';

/** What the route's status adds to the answer. `computed` is the model before the status corrected it. */
export function routeConditions(
  { covers }: Cluster,
  model: Model,
  computed: Model,
  answer: Answer,
  hit: Hit,
): ReportedCondition[] {
  // The answer shows a Script that was read, if it runs for this host.
  const isShown = ({ reason }: ReportedCondition): boolean =>
    reason === 'InvalidScript' && covers('Script', hit.route.namespace);
  const faults = degradations(model, computed, answer, hit).filter((it) => !isShown(it));
  const isInvalid = faults.some(({ reason }) => reason === 'InvalidPolicy');
  return distinct([...faults, ...(isInvalid ? [] : unreadPolicies(model, computed, answer, hit))]);
}

/** A problem that cannot be placed is kept, since its words say which listener or hosts it is about. */
function degradations(model: Model, computed: Model, answer: Answer, hit: Hit): ReportedCondition[] {
  const key = routeKey(hit.route);
  const known = new Set(problemsOf(computed.statuses.peek(key)).map(describeProblem));
  const mayApply = (problem: Problem): boolean => {
    const { field, origin } = problem;
    if (origin?.listener && parseListenerKey(origin.listener).name !== answer.listener?.name) return false;
    if (field) return isWithin(field, ['rules', hit.rule.index]);
    return origin !== undefined || !known.has(describeProblem(problem));
  };
  return parentsLeadingTo(model, answer, hit)
    .flatMap(({ index }) => problemsOf(model.statuses.peek(key), index))
    .filter((it) => it.condition.type === DEGRADED && mayApply(it))
    .filter((it) => !isShownBy([hit.rule], it) && it.reason !== hit.rule.fault?.reason)
    .map((it) => ({ object: routeTitle(hit.route), reason: it.reason, message: describeProblem(it), fails: true }));
}

/** A route's status names its policies even to a user who may not read them. */
function unreadPolicies(model: Model, computed: Model, answer: Answer, hit: Hit): ReportedCondition[] {
  const policiesIn = (from: Model): Condition[] =>
    parentsLeadingTo(from, answer, hit).flatMap(({ conditions }) =>
      conditions.filter(({ type }) => type === POLICY_AFFECTED),
    );
  const shown = new Set(policiesIn(computed).map(({ message }) => message));
  const object = routeTitle(hit.route);
  return policiesIn(model)
    .filter(({ message }) => !shown.has(message))
    .map(({ reason, message }) => ({ object, reason, message, fails: reason === 'InvalidPolicy' }));
}

function parentsLeadingTo({ store, statuses }: Model, { gateway, listener }: Answer, { route }: Hit) {
  const leadsHere = (ref: ParentRef): boolean => {
    const parent = resolveParentRef(ref, route.namespace);
    const set = parent?.kind === 'ListenerSet' ? store.ListenerSet.peek(parent.key) : undefined;
    const isNamed = ref.sectionName === undefined || ref.sectionName === listener?.name;
    return isNamed && (set ? gatewayKeyOf(set) : parent?.key) === gateway;
  };
  const owned = statuses.peek(routeKey(route))?.owned;
  const parents = owned?.shape === 'parents' ? owned.parents : [];
  return parents.flatMap(({ parentRef, conditions }, index) => (leadsHere(parentRef) ? { index, conditions } : []));
}

/** The running controller has Secrets, ports and a load balancer that are unknown here. */
export function gatewayFaults(cluster: Cluster, model: Model, { gateway, listener }: Answer): ReportedCondition[] {
  const known = problemsOf(model.statuses.peek(statusKey('Gateway', gateway)));
  const shown = new Set(known.flatMap(({ reason, condition }) => [reason, condition.reason]));
  return parentFaults(cluster, { kind: 'Gateway', key: gateway }, listener ? [listener.name] : [])
    .filter(({ condition }) => !shown.has(condition.reason))
    .map(({ object, condition: { status, reason, message } }) => ({
      object,
      reason,
      message,
      fails: status === 'False',
    }));
}

function distinct(conditions: readonly ReportedCondition[]): ReportedCondition[] {
  return [...new Map(conditions.map((it) => [it.message, it])).values()];
}

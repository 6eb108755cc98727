// What a cluster's status says of an answer's route and Gateway, beyond what the answer shows.
import { isWithin } from '../../controller/resources/field-path.ts';
import { gatewayKeyOf, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import { describeProblem, type Problem } from '../../controller/resources/problem.ts';
import type { ParentRef } from '../../controller/resources/routes.ts';
import { type Condition, DEGRADED, POLICY_AFFECTED, statusKey } from '../../controller/resources/status.ts';
import { coversHostname } from '../../table/candidate.ts';
import { routeKey } from '../../table/keys.ts';
import type { Cluster } from '../load/from-cluster.ts';
import { routeTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import { problemsOf } from '../model/problems.ts';
import type { Answer, Hit, ReportedCondition } from '../model/views.ts';
import { parentFaults } from './route-notes.ts';
import { isShownBy } from './rule-status.ts';

/** The route's problems that concern this request, and that the answer does not show. */
export function degradations(model: Model, answer: Answer, hit: Hit, hostname: string): ReportedCondition[] {
  const status = model.statuses.peek(routeKey(hit.route));
  const problems = parentsLeadingTo(model, answer, hit)
    .flatMap(({ index }) => problemsOf(status, index))
    .filter((it) => it.condition.type === DEGRADED && concerns(it, answer, hit, hostname))
    .filter((it) => !isShownBy([hit.rule], it) && it.reason !== hit.rule.fault?.reason);
  const object = routeTitle(hit.route);
  return distinct(problems.map((it) => ({ object, reason: it.reason, message: describeProblem(it), fails: true })));
}

/** Only a problem's words tell which hosts or which listener it is about. */
function concerns({ field, cause, consequence = '' }: Problem, { listener }: Answer, hit: Hit, hostname: string) {
  if (field) return isWithin(field, ['rules', hit.rule.index]);
  const hosts = / for (.+)$/.exec(consequence)?.[1]?.split(', ');
  if (hosts) return hosts.some((host) => coversHostname(host, hostname));
  const named = /\blistener (\S+) of /.exec(cause)?.[1];
  return named === undefined || listener?.assumed === true || named === listener?.name;
}

/** A route's status names its policies even to a user who may not read them. `computed` is the uncorrected model. */
export function unreadPolicies(model: Model, computed: Model, answer: Answer, hit: Hit): ReportedCondition[] {
  const policiesIn = (from: Model): Condition[] =>
    parentsLeadingTo(from, answer, hit).flatMap(({ conditions }) =>
      conditions.filter(({ type }) => type === POLICY_AFFECTED),
    );
  const shown = new Set(policiesIn(computed).map(({ message }) => message));
  const object = routeTitle(hit.route);
  return distinct(
    policiesIn(model)
      .filter(({ message }) => !shown.has(message))
      .map(({ reason, message }) => ({ object, reason, message, fails: reason === 'InvalidPolicy' })),
  );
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

// Corrects a model by what the cluster's status says of its routes, where that status is current.
import { type Collection, Source } from '../../controller/engine/collection.ts';
import { selects } from '../../controller/reconciler/routes/attachment.ts';
import { type FieldPath, isWithin } from '../../controller/resources/field-path.ts';
import { describeProblem, type Problem } from '../../controller/resources/problem.ts';
import {
  type ConditionProblems,
  DEGRADED,
  type DesiredStatus,
  isHealthyCondition,
  OWNED_CONDITION_TYPES,
  ownerStatusKey,
  statusKey,
} from '../../controller/resources/status.ts';
import { parseListenerKey } from '../../table/keys.ts';
import type { Backend, Route, Rule } from '../../table/route.ts';
import type { Upstream } from '../../table/upstream.ts';
import type { Cluster } from '../load/from-cluster.ts';
import { problemsIn, type ReportedParent, type ReportedRoute } from '../load/reported-status.ts';
import { ASSUMED_HOST, type Model } from '../model/model.ts';
import { problemsOf, type ReportedProblem } from '../model/problems.ts';

export interface Corrected {
  model: Model;
  /** By `statusKey`: what follows from the objects, though the route's current status does not say so. */
  unconfirmed: Map<string, ReportedProblem[]>;
}

export function withReportedFaults(model: Model, { reported }: Cluster): Corrected {
  const routes = copyOf(model.table.routes);
  const upstreams = copyOf(model.table.upstreams);
  const scripts = copyOf(model.table.scripts);
  const statuses = copyOf(model.statuses);
  const unconfirmed = new Map<string, ReportedProblem[]>();

  for (const [key, script] of model.table.scripts.entries()) {
    const refusal = reported.current('Script', key).find((it) => it.type === 'Accepted' && it.status === 'False');
    if (refusal) scripts.set(key, { ...script, code: { state: 'invalid', reason: refusal.reason } });
  }
  for (const [key, route] of reported.routes) {
    const local = model.statuses.peek(key);
    if (!local || !route.parents.some(({ state }) => state === 'current')) continue;
    const known = problemsOf(local);
    const written = writtenProblems(route, known);
    const said = new Set(written.flatMap(({ problems }) => problems.map(fieldOf)));
    const unsaid = known.filter((it) => it.condition.type !== DEGRADED && !said.has(fieldOf(it)));
    if (unsaid.length > 0) unconfirmed.set(key, unsaid);
    const kept = unsaid.map((it) => ({ condition: it.condition, problems: [it] }));
    statuses.set(key, { ...local, owned: ownedBy(route), problems: [...written, ...kept] });

    const entry = model.table.routes.peek(key);
    if (!entry) continue;
    const attachments = entry.attachments.filter(({ listener }) => isAttached(model, listener, route.parents));
    const faults = written.flatMap(({ condition, problems }) =>
      problems.filter((it) => !known.includes(it as ReportedProblem)).map((it) => ({ ...it, condition })),
    );
    const rules = entry.rules.map((rule) => correctRule(rule, faults, upstreams));
    if (attachments.length > 0) routes.set(key, { ...entry, attachments, rules });
    else routes.delete(key);
  }
  return { model: { ...model, statuses, table: { ...model.table, routes, upstreams, scripts } }, unconfirmed };
}

export function copyOf<T>(collection: Collection<T>, keeps: (key: string) => boolean = () => true): Source<T> {
  const copy = new Source<T>();
  for (const [key, value] of collection.entries()) if (keeps(key)) copy.set(key, value);
  return copy;
}

function fieldOf({ field = [] }: Problem): string {
  return field.join('.');
}

function ownedBy({ parents }: ReportedRoute): DesiredStatus['owned'] {
  return { shape: 'parents', parents: parents.map(({ ref, conditions }) => ({ parentRef: ref, conditions })) };
}

/** Where one of `known` says the same, it is used, since it has a reason of its own. */
function writtenProblems({ parents }: ReportedRoute, known: readonly Problem[]): ConditionProblems[] {
  const byText = new Map(known.map((problem) => [describeProblem(problem), problem]));
  return parents.flatMap(({ state, conditions }, parent) =>
    conditions
      .filter((it) => state === 'current' && OWNED_CONDITION_TYPES.has(it.type) && !isHealthyCondition(it))
      .map((condition) => ({
        condition: { type: condition.type, reason: condition.reason },
        parent,
        problems: problemsIn(condition).map((problem) => byText.get(describeProblem(problem)) ?? problem),
      })),
  );
}

/** A route whose rules are all invalid is not accepted either, but stays attached to fail its traffic. */
function isAttached({ table }: Model, key: string, parents: readonly ReportedParent[]): boolean {
  const id = parseListenerKey(key);
  const listener = { name: id.name, port: table.listeners.peek(key)?.port ?? 0 };
  const naming = parents.filter(
    (parent) => statusKey(parent.kind, parent.key) === ownerStatusKey(id) && selects(parent.ref, listener),
  );
  const refuses = ({ state, conditions }: ReportedParent): boolean =>
    state === 'current' && conditions.some(({ type, reason }) => type === 'Accepted' && REFUSALS.has(reason));
  return naming.length === 0 || !naming.every(refuses);
}

const REFUSALS: ReadonlySet<string> = new Set([
  'NoMatchingParent',
  'NotAllowedByListeners',
  'NoMatchingListenerHostname',
]);

function correctRule(rule: Rule, faults: readonly ReportedProblem[], upstreams: Source<Upstream>): Route['rules'][0] {
  const own: FieldPath = ['rules', rule.index];
  const failing = faults.filter((it) => isWithin(it.field, own) && failsTraffic(it));
  const ofRule = failing.find(
    ({ field, condition }) => condition.type !== 'ResolvedRefs' || !isWithin(field, [...own, 'backendRefs']),
  );
  if (ofRule) return { ...rule, filters: [{ type: 'invalid', reason: ofRule.reason }], backends: [] };
  const backends = rule.backends.map((backend, place): Backend => {
    const isHere = ({ field }: Problem): boolean => isWithin(field, [...own, 'backendRefs', place]);
    const fault = failing.find(isHere);
    if (fault) return { state: 'invalid', name: backend.name, weight: backend.weight, reason: fault.reason };
    if (faults.some((it) => isHere(it) && lacksEndpoints(it))) dropAssumedEndpoints(backend, upstreams);
    return backend;
  });
  return { ...rule, backends };
}

/** A mirror that cannot be resolved is only skipped. */
function failsTraffic({ condition: { type }, field = [] }: ReportedProblem): boolean {
  if (type === 'ResolvedRefs') return !field.includes('requestMirror');
  return type === 'Accepted' || type === 'PartiallyInvalid';
}

function lacksEndpoints({ condition, cause }: ReportedProblem): boolean {
  return condition.type === DEGRADED && /^\w+ \S+ has no ready endpoint/.test(cause);
}

/** Endpoints that were read are newer than any status. */
function dropAssumedEndpoints(backend: Backend, upstreams: Source<Upstream>): void {
  const key = backend.state === 'resolved' ? backend.target.upstream : '';
  const upstream = upstreams.peek(key);
  if (upstream?.endpoints.some(({ host }) => host === ASSUMED_HOST)) upstreams.set(key, { ...upstream, endpoints: [] });
}

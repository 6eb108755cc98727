// Corrects a model by what the cluster's status says of its routes, where that status is current.
import { type Collection, Source } from '../../controller/engine/collection.ts';
import { selects } from '../../controller/reconciler/routes/attachment.ts';
import { type FieldPath, isWithin } from '../../controller/resources/field-path.ts';
import { describeProblem, type Problem } from '../../controller/resources/problem.ts';
import { DEGRADED, type DesiredStatus, ownerStatusKey, statusKey } from '../../controller/resources/status.ts';
import type { Filter } from '../../table/filter.ts';
import { parseListenerKey } from '../../table/keys.ts';
import type { Backend, Rule } from '../../table/route.ts';
import type { Upstream } from '../../table/upstream.ts';
import type { Cluster } from '../load/from-cluster.ts';
import type { ReportedParent, ReportedRoute } from '../load/reported-status.ts';
import { ASSUMED_HOST, type Model } from '../model/model.ts';
import { problemsOf, type ReportedProblem } from '../model/problems.ts';
import { refusalBy, writtenProblems } from './reported-problems.ts';

export interface Corrected {
  model: Model;
  /** By `statusKey`: what follows from the objects, though the route's current status does not say so. */
  unconfirmed: Map<string, ReportedProblem[]>;
  /** The `statusKey`s of the routes whose status had no room for all of their problems. */
  truncated: Set<string>;
}

/** Ends a rule without backends that the cluster does not report as failing. Its key completes the word "Script". */
const UNREAD_ANSWER: Filter = { type: 'script', key: 'or policy that you may not read' };

export function withReportedFaults(model: Model, { reported, covers }: Cluster): Corrected {
  const routes = copyOf(model.table.routes);
  const upstreams = copyOf(model.table.upstreams);
  const scripts = copyOf(model.table.scripts);
  const statuses = copyOf(model.statuses);
  const unconfirmed = new Map<string, ReportedProblem[]>();
  const truncated = new Set<string>();

  for (const [key, script] of model.table.scripts.entries()) {
    const refusal = reported.current('Script', key).find((it) => it.type === 'Accepted' && it.status === 'False');
    if (refusal) scripts.set(key, { ...script, code: { state: 'invalid', reason: refusal.reason } });
  }
  for (const [key, route] of reported.routes) {
    const local = model.statuses.peek(key);
    if (!local || !route.parents.some(({ state }) => state === 'current')) continue;
    const known = problemsOf(local);
    const written = writtenProblems(route.parents, local.problems ?? []);
    if (written.some(({ omitted }) => omitted > 0)) truncated.add(key);
    const said = new Set(written.flatMap(({ problems }) => problems.map(fieldOf)));
    const unsaid = known.filter((it) => it.condition.type !== DEGRADED && !said.has(fieldOf(it)));
    if (unsaid.length > 0 && !truncated.has(key)) unconfirmed.set(key, unsaid);
    const kept = unsaid.map((it) => ({ condition: it.condition, problems: [it] }));
    statuses.set(key, { ...local, owned: ownedBy(route), problems: [...written, ...kept] });

    const entry = model.table.routes.peek(key);
    if (!entry) continue;
    const attachments = entry.attachments.filter(({ listener }) => isAttached(model, listener, route.parents));
    const knownTexts = new Set(known.map(describeProblem));
    const faults = written.flatMap(({ condition, problems }) =>
      problems.filter((it) => !knownTexts.has(describeProblem(it))).map((it) => ({ ...it, condition })),
    );
    const mayMissAnswers = !truncated.has(key) && !(covers('Script', entry.namespace) && covers('TrafficPolicy'));
    const isAnswered = ({ index }: Rule): boolean =>
      mayMissAnswers &&
      known.some((it) => it.reason === 'NoBackend' && isWithin(it.field, ['rules', index]) && !said.has(fieldOf(it)));
    const rules = entry.rules.map((rule) =>
      correctRule(isAnswered(rule) ? { ...rule, filters: [...rule.filters, UNREAD_ANSWER] } : rule, faults, upstreams),
    );
    if (attachments.length > 0) routes.set(key, { ...entry, attachments, rules });
    else routes.delete(key);
  }
  return {
    model: { ...model, statuses, table: { ...model.table, routes, upstreams, scripts } },
    unconfirmed,
    truncated,
  };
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

function isAttached({ table }: Model, key: string, parents: readonly ReportedParent[]): boolean {
  const id = parseListenerKey(key);
  const listener = { name: id.name, port: table.listeners.peek(key)?.port ?? 0 };
  const naming = parents.filter(
    (parent) => statusKey(parent.kind, parent.key) === ownerStatusKey(id) && selects(parent.ref, listener),
  );
  return naming.length === 0 || !naming.every(refusalBy);
}

function correctRule(rule: Rule, faults: readonly ReportedProblem[], upstreams: Source<Upstream>): Rule {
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
    if (faults.some((it) => isHere(it) && it.condition.reason === 'NoEndpoints'))
      dropAssumedEndpoints(backend, upstreams);
    return backend;
  });
  return { ...rule, backends };
}

/** A mirror that cannot be resolved is only skipped. */
function failsTraffic({ condition: { type }, field = [] }: ReportedProblem): boolean {
  if (type === 'ResolvedRefs') return !field.includes('requestMirror');
  return type === 'Accepted' || type === 'PartiallyInvalid';
}

/** Endpoints that were read are newer than any status. With ExternalAuth, the problem may be that service's. */
function dropAssumedEndpoints(backend: Backend, upstreams: Source<Upstream>): void {
  if (backend.state === 'invalid' || backend.filters.some(({ type }) => type === 'externalAuth')) return;
  const key = backend.target.upstream;
  const upstream = upstreams.peek(key);
  if (upstream?.endpoints.some(({ host }) => host === ASSUMED_HOST)) upstreams.set(key, { ...upstream, endpoints: [] });
}

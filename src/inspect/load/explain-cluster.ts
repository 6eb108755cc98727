import {
  type Condition,
  type DesiredStatus,
  isHealthyCondition,
  OWNED_CONDITION_TYPES,
  POLICY_AFFECTED,
  parseStatusKey,
  type StatusAddress,
  statusKey,
} from '../../controller/resources/status.ts';
import { routeKey } from '../../table/keys.ts';
import { explain } from '../explain/explain.ts';
import { type Question, readQuestion } from '../explain/question.ts';
import { problemsOf } from '../model/problems.ts';
import type { Explanation } from '../model/views.ts';
import { type ClusterOptions, readCluster } from './from-cluster.ts';

/** The parts that are read of a Gateway's or a route's status. */
interface WrittenStatus {
  addresses?: StatusAddress[];
  conditions?: Condition[];
  parents?: { controllerName: string; conditions?: Condition[] }[];
}

/** These only point to the conditions of listeners. */
const SUMMARY_REASONS: ReadonlySet<string> = new Set(['ListenersNotValid', 'ListenersNotResolved']);

export async function explainCluster(question: Question, options: ClusterOptions): Promise<Explanation> {
  const { model, notes, statuses } = await readCluster(options, (cluster) => cluster.compile());
  const written = (key: string): WrittenStatus => statuses.get(key) ?? {};

  const host = readQuestion(question).serverName.replace(/^\[|\]$/g, '');
  const addressed = [...model.store.Gateway.entries()]
    .map(([key]) => key)
    .filter((key) => model.statuses.peek(statusKey('Gateway', key)))
    .filter((key) => written(statusKey('Gateway', key)).addresses?.some(({ value }) => value === host));
  const gateway = question.gateway ?? (addressed.length === 1 ? addressed[0] : undefined);
  const explanation = explain(model, { ...question, gateway });

  // The running controller has flags, plugins and a load balancer that are unknown here, so its status may differ.
  const keys = explanation.answers.flatMap(({ gateway, hit }) => [
    statusKey('Gateway', gateway),
    ...(hit ? [routeKey(hit.route)] : []),
  ]);
  for (const key of new Set(keys)) {
    const expected = new Set(problemsOf(model.statuses.peek(key)).map(({ condition }) => condition.reason));
    const { conditions = [], parents = [] } = written(key);
    const ours = parents.filter(({ controllerName }) => controllerName === options.controllerName);
    const all = [...conditions, ...ours.flatMap((parent) => parent.conditions ?? [])];
    const unexpected = all.find(
      (it) =>
        OWNED_CONDITION_TYPES.has(it.type) &&
        !isHealthyCondition(it) &&
        !expected.has(it.reason) &&
        !SUMMARY_REASONS.has(it.reason),
    );
    const object = parseStatusKey(key);
    for (const condition of [unexpectedPolicies(all, model.statuses.peek(key)), unexpected]) {
      if (!condition) continue;
      const { type, status, reason, message } = condition;
      notes.unshift(`the cluster says of ${object.kind} ${object.key}: ${type}=${status} (${reason}): ${message}`);
    }
  }
  if (!options.ingress && explanation.answers.some(({ gateway }) => gateway.endsWith('/ingress'))) {
    notes.push('Ingresses are left out; to include them, pass the --ingress-* flags that Headgate runs with');
  }
  explanation.notes.push(...notes);
  return explanation;
}

/** A route's status names its policies even to a user who may not read them. */
function unexpectedPolicies(written: readonly Condition[], desired: DesiredStatus | undefined): Condition | undefined {
  const parents = desired?.owned.shape === 'parents' ? desired.owned.parents : [];
  const expected = new Set(parents.flatMap(({ conditions }) => conditions.map(({ message }) => message)));
  return written.find(({ type, message }) => type === POLICY_AFFECTED && !expected.has(message));
}

import { KubeClient } from '../../controller/kube/client.ts';
import { Credentials } from '../../controller/kube/credentials.ts';
import { messageOf } from '../../controller/kube/errors.ts';
import { KINDS, type Kind } from '../../controller/resources/kinds.ts';
import { DEFAULT_GATEWAY_CLASS } from '../../controller/resources/names.ts';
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
import { fetchOne, type Snapshot, takeSnapshot } from '../../controller/sources/cluster/snapshot.ts';
import { routeKey } from '../../table/keys.ts';
import { explain } from '../explain/explain.ts';
import { type Question, readQuestion } from '../explain/question.ts';
import type { Model } from '../model/model.ts';
import { problemsOf } from '../model/problems.ts';
import type { Explanation } from '../model/views.ts';
import { type CompileOptions, Offline } from './offline.ts';

interface ClusterOptions extends CompileOptions {
  kubeconfig?: string;
}

interface FromCluster {
  model: Model;
  notes: string[];
  statuses: Snapshot['statuses'];
}

/** The parts that are read of a Gateway's or a route's status. */
interface WrittenStatus {
  addresses?: StatusAddress[];
  conditions?: Condition[];
  parents?: { controllerName: string; conditions?: Condition[] }[];
}

const ESSENTIAL: readonly Kind[] = ['Gateway', 'HTTPRoute', 'Service', 'Ingress'];
/** These only point to the conditions of listeners. */
const SUMMARY_REASONS: ReadonlySet<string> = new Set(['ListenersNotValid', 'ListenersNotResolved']);
const ASSUMPTIONS: Partial<Record<Kind, string>> = {
  GatewayClass: `the class ${DEFAULT_GATEWAY_CLASS} is assumed to be Headgate's`,
  GatewayParameters: 'they are assumed to be valid and empty',
  EndpointSlice: 'Services are assumed to be healthy',
  TrafficPolicy: 'their filters, which may refuse or change the request, are not shown',
  Namespace: 'listeners that select namespaces by label may admit more than is shown',
};

export async function explainCluster(question: Question, options: ClusterOptions): Promise<Explanation> {
  const { model, notes, statuses } = await compileCluster(options);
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

async function compileCluster(options: ClusterOptions): Promise<FromCluster> {
  const credentials = await Credentials.load(options).catch((error) => {
    throw new Error(`${messageOf(error)}. To explain manifests instead, pass -f PATH`);
  });
  const client = new KubeClient(credentials);
  try {
    return await read(client, options);
  } catch (error) {
    throw new Error(`cannot read the cluster at ${credentials.server.origin}: ${messageOf(error)}`);
  } finally {
    client.close();
  }
}

async function read(client: KubeClient, options: ClusterOptions): Promise<FromCluster> {
  const offline = new Offline(options);
  const { forbidden, statuses } = await takeSnapshot(client, offline.store, {
    ingresses: options.ingress !== undefined,
  });
  const missing = ESSENTIAL.filter((kind) => forbidden.has(kind)).map((kind) => KINDS[kind].plural);
  if (missing.length > 0) {
    throw new Error(`you may not list ${missing.join(', ')} in all namespaces; ask for that right, or pass -f PATH`);
  }
  offline.assumeClasses([...(forbidden.has('GatewayClass') ? [DEFAULT_GATEWAY_CLASS] : []), ...(options.class ?? [])]);
  if (forbidden.has('EndpointSlice')) offline.assumeEndpoints();
  if (forbidden.has('GatewayParameters')) offline.assumeParameters();

  // A first pass learns which Secrets and ConfigMaps matter, so that no other is ever read.
  const asked = new Set<string>();
  const hidden = new Set<string>();
  for (let again = true; again; ) {
    const wanted = new Map<string, ['Secret' | 'ConfigMap', string]>();
    await offline.compile((kind, key) => {
      if (kind !== 'ClusterTrustBundle' && !asked.has(`${kind} ${key}`)) wanted.set(`${kind} ${key}`, [kind, key]);
      return true;
    }, options.ingress);
    for (const [object, [kind, key]] of wanted) {
      asked.add(object);
      if (!(await fetchOne(client, offline.store, kind, key))) hidden.add(object);
    }
    // The Ingresses' ConfigMap may name others.
    again = wanted.has(`ConfigMap ${options.ingress?.configMap}`);
  }
  const model = await offline.compile(
    (kind, key) => forbidden.has(kind) || hidden.has(`${kind} ${key}`),
    options.ingress,
  );

  const notes = [...forbidden]
    .filter((kind) => kind !== 'ClusterTrustBundle')
    .sort()
    .map((kind) => `you may not list ${KINDS[kind].plural}, so ${ASSUMPTIONS[kind] ?? 'they are left out'}`);
  if (hidden.size > 0) notes.push('Secrets and ConfigMaps that you may not read are assumed to be valid');
  return { model, notes, statuses };
}

// The state of each route in a cluster, for its owner.
import type { Ingress } from '../../controller/resources/ingress.ts';
import { KINDS } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import {
  type Condition,
  DEGRADED,
  ownerStatusKey,
  POLICY_AFFECTED,
  statusKey,
} from '../../controller/resources/status.ts';
import { parseListenerKey } from '../../table/keys.ts';
import type { Route } from '../../table/route.ts';
import { type Cluster, type ClusterOptions, readCluster } from '../load/from-cluster.ts';
import type { ReportedParent, ReportedRoute } from '../load/reported-status.ts';
import { pathsOf } from '../model/ingress-paths.ts';
import type { Model } from '../model/model.ts';
import { type Corrected, withReportedFaults } from './reported-faults.ts';
import { describeLag, describeLeftOut, describeUnread, parentFaults, parentTitle, TRUNCATED } from './route-notes.ts';
import { type RouteProblem, type Traffic, trafficOf } from './rule-status.ts';

export interface RouteStatus extends Pick<Route, 'kind' | 'namespace' | 'name'>, Traffic {
  /** Empty for all of its listeners'. */
  hostnames: string[];
  /** An Ingress has no conditions in the cluster, so its own are `computed`. */
  parents: { parent: string; state: ReportedParent['state'] | 'computed'; conditions: Condition[] }[];
}

export interface ClusterStatus {
  /** Absent for all. */
  namespace?: string;
  /** Those with errors first. */
  routes: RouteStatus[];
  notes: string[];
}

/** `names` are `NAME` or `KIND/NAME`. With none, it covers every route. */
export function clusterStatus(names: readonly string[], options: ClusterOptions): Promise<ClusterStatus> {
  // A Script that fails a route is in the route's status.
  return readCluster({ ...options, optionalKinds: ['Script'] }, async (cluster) => {
    const compiled = await cluster.compile();
    const corrected = withReportedFaults(compiled.model, cluster);
    const { model } = corrected;
    const all = [
      ...[...cluster.reported.routes.values()].flatMap((route) =>
        route.parents.length > 0 ? ofRoute(cluster, corrected, route) : [],
      ),
      ...[...model.store.Ingress.entries()].flatMap(([, ingress]) => ofIngress(cluster, model, ingress) ?? []),
    ];
    const namespace = cluster.onlyNamespace;
    const unknown = names.find((name) => !all.some((route) => isNamed(route, name)));
    if (unknown !== undefined) {
      const where = namespace ? `in the namespace ${namespace}` : 'in any namespace';
      throw new Error([`Headgate has no route ${unknown} ${where}`, ...describeLeftOut(cluster)].join('; '));
    }
    const routes = all.filter((route) => names.length === 0 || names.some((name) => isNamed(route, name)));
    const notes = [...describeUnread(cluster, compiled, routes), ...describeLeftOut(cluster)];
    return { namespace, routes: routes.sort(worstFirst), notes };
  });
}

export function hasErrors({ problems }: RouteStatus): boolean {
  return problems.some(({ level }) => level === 'error');
}

function isNamed({ kind, name }: RouteStatus, wanted: string): boolean {
  return [name, `${kind.toLowerCase()}/${name}`, `${KINDS[kind].plural}/${name}`].includes(wanted.toLowerCase());
}

function worstFirst(a: RouteStatus, b: RouteStatus): number {
  const name = (route: RouteStatus): string => `${objectKey(route)} ${route.kind}`;
  return Number(hasErrors(b)) - Number(hasErrors(a)) || b.failing - a.failing || (name(a) < name(b) ? -1 : 1);
}

function ofRoute(cluster: Cluster, { model, unconfirmed, truncated }: Corrected, route: ReportedRoute): RouteStatus {
  const { kind, object, parents } = route;
  const { namespace, name } = object.metadata;
  const key = statusKey(kind, objectKey(object.metadata));
  const traffic = trafficOf(model, key, object.spec.parentRefs);
  const lags = parents.flatMap((parent): RouteProblem | [] => {
    const message = describeLag(cluster, parent);
    return message ? { level: 'error', reason: parent.state === 'stale' ? 'StaleStatus' : 'NoStatus', message } : [];
  });
  if (unconfirmed.has(key)) {
    const message = 'its status does not report all of this, so Headgate may not have seen it yet';
    lags.push({ level: 'warning', reason: 'Unconfirmed', message });
  }
  if (truncated.has(key)) lags.push({ level: 'warning', reason: 'Truncated', message: TRUNCATED });
  const problems = [...traffic.problems, ...lags, ...invalidPolicies(parents)];
  problems.push(...parents.flatMap((parent) => ofParent(cluster, model.table.routes.peek(key), parent)));
  return {
    kind,
    namespace,
    name,
    hostnames: object.spec.hostnames ?? [],
    parents: parents.map((it) => ({ parent: parentTitle(it), state: it.state, conditions: it.conditions })),
    ...traffic,
    problems: [...new Map(problems.map((it) => [`${it.field} ${it.message}`, it])).values()],
  };
}

/** A release from before `Degraded` reports an invalid policy only where it names the policies. */
function invalidPolicies(parents: readonly ReportedParent[]): RouteProblem[] {
  return parents
    .flatMap(({ state, conditions }) =>
      state === 'current' && !conditions.some(({ type }) => type === DEGRADED) ? conditions : [],
    )
    .filter(({ type, reason }) => type === POLICY_AFFECTED && reason === 'InvalidPolicy')
    .map(({ reason, message }) => ({ level: 'error', reason, message }));
}

function ofParent(cluster: Cluster, route: Route | undefined, parent: ReportedParent): RouteProblem[] {
  const listeners = (route?.attachments ?? [])
    .map(({ listener }) => parseListenerKey(listener))
    .filter((id) => ownerStatusKey(id) === statusKey(parent.kind, parent.key))
    .map(({ name }) => name);
  return parentFaults(cluster, parent, listeners)
    .filter(({ condition }) => condition.status !== 'True')
    .map(({ object, condition: { reason, message } }) => ({
      level: 'error',
      reason,
      message: `${object}: ${message}`,
    }));
}

/** Nothing for one that Headgate does not serve. */
function ofIngress({ options }: Cluster, model: Model, ingress: Ingress): RouteStatus | undefined {
  const { namespace, name } = ingress.metadata;
  const key = statusKey('Ingress', objectKey(ingress.metadata));
  const owned = model.statuses.peek(key)?.owned;
  if (owned?.shape !== 'ingress') return undefined;
  return {
    kind: 'Ingress',
    namespace,
    name,
    hostnames: [...new Set(pathsOf(ingress).flatMap(({ host }) => host || []))],
    parents: [{ parent: `Gateway ${options.ingress?.gateway}`, state: 'computed', conditions: owned.conditions }],
    ...trafficOf(model, key),
  };
}

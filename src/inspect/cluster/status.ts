// The state of each route in a cluster, for its owner.
import { formatPath } from '../../controller/resources/field-path.ts';
import type { Ingress } from '../../controller/resources/ingress.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { describeEffect } from '../../controller/resources/problem.ts';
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
import { problemsOf } from '../model/problems.ts';
import { problemsInViews, viewRules } from '../model/rule-view.ts';
import type { RuleView } from '../model/views.ts';
import { type Corrected, withReportedFaults } from './reported-faults.ts';
import { describeLag, describeLeftOut, describeUnread, parentFaults } from './route-notes.ts';
import { type BackendStatus, backendsOf, faultsOf, isShownBy, type RouteProblem } from './rule-status.ts';

export interface RouteStatus extends Pick<Route, 'kind' | 'namespace' | 'name'> {
  /** Empty for all of its listeners'. */
  hostnames: string[];
  /** An Ingress has no conditions in the cluster, so its own are `computed`. */
  parents: { parent: string; state: ReportedParent['state'] | 'computed'; conditions: Condition[] }[];
  /** The largest share that fails of any rule on any listener, from 0 to 1. */
  failing: number;
  backends: BackendStatus[];
  problems: RouteProblem[];
}

export interface ClusterStatus {
  /** Absent for all. */
  namespace?: string;
  /** Those with errors first. */
  routes: RouteStatus[];
  notes: string[];
}

const WARNING_TYPES: readonly string[] = ['headgate.dev/IgnoredFields'];

/** `names` are `NAME` or `KIND/NAME`. With none, it covers every route. */
export function clusterStatus(names: readonly string[], options: ClusterOptions): Promise<ClusterStatus> {
  return readCluster(options, async (cluster) => {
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
  return wanted === name || wanted.toLowerCase() === `${kind.toLowerCase()}/${name}`;
}

function worstFirst(a: RouteStatus, b: RouteStatus): number {
  const name = (route: RouteStatus): string => `${objectKey(route)} ${route.kind}`;
  return Number(hasErrors(b)) - Number(hasErrors(a)) || b.failing - a.failing || (name(a) < name(b) ? -1 : 1);
}

function ofRoute(cluster: Cluster, { model, unconfirmed }: Corrected, route: ReportedRoute): RouteStatus {
  const { kind, object, parents } = route;
  const { namespace, name } = object.metadata;
  const key = statusKey(kind, objectKey(object.metadata));
  const traffic = trafficOf(model, key);
  const lags = parents.flatMap((parent): RouteProblem | [] => {
    const message = describeLag(cluster, parent);
    return message ? { level: 'error', reason: parent.state === 'stale' ? 'StaleStatus' : 'NoStatus', message } : [];
  });
  if (unconfirmed.has(key)) {
    const message = 'its status does not report all of this, so Headgate may not have seen it yet';
    lags.push({ level: 'warning', reason: 'Unconfirmed', message });
  }
  const problems = [...traffic.problems, ...lags];
  // A release from before `Degraded` reports an invalid policy only where it names the policies.
  if (!problems.some(({ reason }) => reason === 'InvalidPolicy')) problems.push(...invalidPolicies(parents));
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

function parentTitle({ kind, key, ref: { sectionName, port } }: ReportedParent): string {
  return [`${kind} ${key}`, sectionName && `listener ${sectionName}`, port && `port ${port}`]
    .filter(Boolean)
    .join(', ');
}

function invalidPolicies(parents: readonly ReportedParent[]): RouteProblem[] {
  return parents
    .flatMap(({ state, conditions }) => (state === 'current' ? conditions : []))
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

function trafficOf(model: Model, key: string): Pick<RouteStatus, 'failing' | 'backends' | 'problems'> {
  const route = model.table.routes.peek(key);
  const isIngress = route?.kind === 'Ingress';
  const views = route ? viewRules(model, route) : [];
  const all = problemsOf(model.statuses.peek(key));
  const shown = new Set(route && problemsInViews(model, route, views, all));
  const rest = all.filter((it) => {
    const isRepeated = isIngress ? it.reason === 'NoEndpoints' && views.some(fails) : isShownBy(views, it);
    return !shown.has(it) && !(isRepeated && (it.condition.type === DEGRADED || it.condition.type === 'ResolvedRefs'));
  });
  const degraded = rest.filter(({ condition }) => condition.type === DEGRADED);
  return {
    failing: Math.max(0, ...views.map(({ failing }) => failing), ...degraded.map(shareOf)),
    backends: backendsOf(model, views),
    problems: [
      ...views.flatMap((view) => faultsOf(model, view)),
      ...rest.map(
        (problem): RouteProblem => ({
          level: WARNING_TYPES.includes(problem.condition.type) ? 'warning' : 'error',
          reason: problem.reason,
          field: problem.field && formatPath(problem.field),
          message: describeEffect(problem),
        }),
      ),
    ],
  };
}

function fails({ failing }: RuleView): boolean {
  return failing > 0;
}

/** A cluster's status gives the share only in words. Without one, all traffic is meant. */
function shareOf({ consequence = '' }: { consequence?: string }): number {
  if (consequence.includes('default-backend')) return 0;
  return Number(/^([\d.]+)% /.exec(consequence)?.[1] ?? 100) / 100;
}

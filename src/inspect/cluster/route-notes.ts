// What `explain` and `status` both say of a route's status, and of the routes that they leave out.
import { classOf } from '../../controller/resources/ingress.ts';
import { type Condition, isHealthyCondition, OWNED_CONDITION_TYPES } from '../../controller/resources/status.ts';
import { routeKey } from '../../table/keys.ts';
import type { Route } from '../../table/route.ts';
import { referencesOf } from '../check/references.ts';
import type { Cluster, FromCluster } from '../load/from-cluster.ts';
import type { ReportedParent } from '../load/reported-status.ts';
import { counted, someOf } from '../model/labels.ts';

type RouteId = Pick<Route, 'kind' | 'namespace' | 'name'>;

/** These only point to the conditions of listeners. */
const SUMMARY_REASONS: ReadonlySet<string> = new Set(['ListenersNotValid', 'ListenersNotResolved']);

export const TRUNCATED = 'its status has no room for all of its problems, so more may fail than is shown';

export function parentTitle({ kind, key, ref: { sectionName, port } }: ReportedParent): string {
  return [`${kind} ${key}`, sectionName && `listener ${sectionName}`, port && `port ${port}`]
    .filter(Boolean)
    .join(', ');
}

/** Nothing if the status for this parent is current. */
export function describeLag({ covers, objects }: Cluster, parent: ReportedParent): string | undefined {
  const { kind, key, namespace, state } = parent;
  if (state === 'current') return undefined;
  const title = `${kind} ${key}`;
  if (state === 'stale') {
    return `its status for ${title} is from before its last change; if that lasts, ask whether Headgate is running`;
  }
  if (objects[kind].peek(key)) {
    return `it has no status for ${title}; ask whether Headgate is running, and watches this namespace`;
  }
  if (covers(kind, namespace)) return `${title} does not exist; create it or correct the parentRef`;
  return `it has no status for ${title}, which may not exist or not be Headgate's; check the parentRef, and that Headgate watches this namespace`;
}

/** The current conditions of a Gateway or a ListenerSet, and of these listeners, that need attention. */
export function parentFaults(
  { reported }: Cluster,
  { kind, key }: Pick<ReportedParent, 'kind' | 'key'>,
  listeners: readonly string[],
): { object: string; condition: Condition }[] {
  return [undefined, ...listeners].flatMap((listener) => {
    const object = `${listener ? `listener ${listener} of ` : ''}${kind} ${key}`;
    const unhealthy = reported
      .current(kind, key, listener)
      .filter((it) => OWNED_CONDITION_TYPES.has(it.type) && !isHealthyCondition(it) && !SUMMARY_REASONS.has(it.reason));
    // Programmed repeats the problem of another condition.
    const condition = unhealthy.find(({ type }) => type !== 'Programmed') ?? unhealthy[0];
    return condition ? { object, condition } : [];
  });
}

/** What could not be read. It lists the objects that the `shown` routes name, or with no route, the Gateways. */
export function describeUnread(
  { reported, options }: Cluster,
  { unread, notes }: FromCluster,
  shown: readonly RouteId[],
): string[] {
  const named = new Set(
    shown
      .flatMap((route) => reported.routes.get(routeKey(route)) ?? [])
      .flatMap((route) => [...route.parents, ...referencesOf(route)])
      .map(({ kind, key }) => `${kind} ${key}`),
  );
  if (shown.some(({ kind }) => kind === 'Ingress')) named.add(`Gateway ${options.ingress?.gateway}`);
  const isParent = (object: string): boolean => /^(Gateway|ListenerSet) /.test(object);
  const listed = unread.filter((object) => (named.size > 0 ? named.has(object) : isParent(object)));
  return listed.length > 0
    ? [`you may not read ${someOf(listed)}, so this goes by the routes' status`, ...notes]
    : notes;
}

export function describeLeftOut({ reported, objects, options, onlyNamespace, covers }: Cluster): string[] {
  const { controllers, foreign, routes } = reported;
  const others = [...routes.values()].filter(({ parents }) => parents.length === 0).length;
  const ingresses = [...objects.Ingress.entries()].map(([, ingress]) => ingress);
  const classes = [...new Set(ingresses.flatMap((it) => classOf(it) ?? []))].sort();
  const notes = [
    foreign.size > 0 &&
      others === routes.size &&
      `the routes have status from ${someOf([...foreign])}, and none from ${[...controllers][0]}; if that is Headgate, pass --controller-name`,
    !options.ingress &&
      ingresses.length > 0 &&
      `${counted(ingresses.length, 'Ingress is', 'Ingresses are')} left out; if Headgate serves them, pass --ingress-class ${classes[0] ?? 'NAME'} and its other --ingress-* flags`,
    !options.ingress &&
      !covers('Ingress', onlyNamespace) &&
      [...objects.Gateway.entries()].some(([key]) => key.endsWith('/ingress')) &&
      'Ingresses are left out, as you may not list them',
  ];
  return notes.flatMap((note) => note || []);
}

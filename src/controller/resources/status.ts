// The part of each object's status that Headgate owns. It has no timestamps and no entries of other controllers.
import type { ListenerId } from '../../table/keys.ts';
import type { Kind } from './kinds.ts';
import type { Problem } from './problem.ts';
import type { ParentRef } from './routes.ts';

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  observedGeneration: number;
}

export interface ListenerStatus<C = Condition> {
  name: string;
  supportedKinds: { group: string; kind: string }[];
  attachedRoutes: number;
  conditions: C[];
}

export interface StatusAddress {
  type: string;
  value: string;
  routability?: string;
}

/** Every field but `shape` is named as in the object's status. An absent optional field is removed from the object. */
export type OwnedStatus<C = Condition> =
  | { shape: 'conditions'; conditions: C[]; supportedFeatures?: { name: string }[] }
  | {
      shape: 'listeners';
      conditions: C[];
      listeners: ListenerStatus<C>[];
      addresses?: StatusAddress[];
      attachedListenerSets?: number;
    }
  | { shape: 'parents'; parents: { parentRef: ParentRef; conditions: C[] }[] }
  | { shape: 'ancestors'; ancestors: { ancestorRef: ParentRef; conditions: C[] }[] }
  /** An Ingress has no conditions, so these become Events. Without `addresses`, its status is left alone. */
  | { shape: 'ingress'; conditions: C[]; addresses?: StatusAddress[] };

/** The problems behind one unhealthy condition. */
export interface ConditionProblems {
  condition: Pick<Condition, 'type' | 'reason'>;
  /** The name of the listener that has the condition. */
  listener?: string;
  /** The index of the entry of `parents` that has the condition. */
  parent?: number;
  problems: readonly Problem[];
}

/** A route or policy with no desired status has no entry of ours: the writer removes any that it finds. */
export interface DesiredStatus {
  kind: Kind;
  namespace?: string;
  name: string;
  /** Distinguishes the compiled object from a later one of the same name. */
  uid?: string;
  generation: number;
  owned: OwnedStatus;
  /** For `check`, `explain` and the page. They are outside `owned`, so that they are never written. Absent if none. */
  problems?: ConditionProblems[];
}

/** The key of a desired status, from the object's key in the store. */
export function statusKey(kind: Kind, key: string): string {
  return `${kind}/${key}`;
}

/** The `statusKey` of the ListenerSet or the Gateway that declares a listener. */
export function ownerStatusKey({ gateway, listenerSet }: ListenerId): string {
  return listenerSet ? statusKey('ListenerSet', listenerSet) : statusKey('Gateway', gateway);
}

export function parseStatusKey(id: string): { kind: string; key: string } {
  const slash = id.indexOf('/');
  return { kind: id.slice(0, slash), key: id.slice(slash + 1) };
}

/** GEP-713: on a route, it names the policies that apply to it. */
export const POLICY_AFFECTED = 'headgate.dev/TrafficPolicyAffected';

/** On a route or an Ingress, while traffic fails for a reason that `Accepted` and `ResolvedRefs` may not report. */
export const DEGRADED = 'headgate.dev/Degraded';

/** On a BackendPolicy, for a target that gets no traffic. */
export const UNUSED = 'headgate.dev/Unused';

/** The condition types that we write, and so may remove. All others belong to somebody else. */
export const OWNED_CONDITION_TYPES: ReadonlySet<string> = new Set([
  'Accepted',
  'Programmed',
  'ResolvedRefs',
  'SupportedVersion',
  'AddressesAssigned',
  'InsecureFrontendValidationMode',
  'Conflicted',
  'headgate.dev/IgnoredFields',
  'OverlappingTLSConfig',
  'headgate.dev/IgnoredTLSOptions',
  'PartiallyInvalid',
  POLICY_AFFECTED,
  DEGRADED,
  UNUSED,
]);

/** The condition types with negative polarity: `True` means that something needs attention. */
const WARNING_TYPES: ReadonlySet<string> = new Set([
  'Conflicted',
  'headgate.dev/IgnoredFields',
  'InsecureFrontendValidationMode',
  'OverlappingTLSConfig',
  'headgate.dev/IgnoredTLSOptions',
  'PartiallyInvalid',
  DEGRADED,
  UNUSED,
]);

export function isHealthyCondition({ type, status }: Pick<Condition, 'type' | 'status'>): boolean {
  return status === (WARNING_TYPES.has(type) ? 'False' : 'True');
}

/** Whether a route's condition says that some of its traffic is not served as it asks. */
export function isRouteFault({ type, status }: Condition): boolean {
  if (type === 'PartiallyInvalid') return status === 'True';
  return (type === 'Accepted' || type === 'ResolvedRefs') && status === 'False';
}

/** The status as the object's own spec and references make it. */
export function withoutDegraded(status: DesiredStatus): DesiredStatus {
  const { owned, problems: all = [] } = status;
  const problems = all.filter(({ condition }) => condition.type !== DEGRADED);
  if (problems.length === all.length) return status;
  const strip = <T extends { conditions: Condition[] }>(holder: T): T => ({
    ...holder,
    conditions: holder.conditions.filter(({ type }) => type !== DEGRADED),
  });
  const rest = { ...status, problems: problems.length > 0 ? problems : undefined };
  if (owned.shape === 'parents') return { ...rest, owned: { ...owned, parents: owned.parents.map(strip) } };
  return owned.shape === 'ingress' ? { ...rest, owned: strip(owned) } : rest;
}

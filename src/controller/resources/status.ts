// Our part of each object's status, as the reconciler states it: no timestamps, nothing of other controllers'.
import type { Kind } from './kinds.ts';
import type { ParentRef } from './routes.ts';

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  observedGeneration: number;
}

export interface ListenerStatus {
  name: string;
  supportedKinds: { group: string; kind: string }[];
  attachedRoutes: number;
  conditions: Condition[];
}

export interface StatusAddress {
  type: string;
  value: string;
  routability?: string;
}

/** Fields beside `shape` are spelt as in the object's status. An absent optional field is to be removed there. */
export type OwnedStatus =
  | { shape: 'conditions'; conditions: Condition[]; supportedFeatures?: { name: string }[] }
  | {
      shape: 'listeners';
      conditions: Condition[];
      listeners: ListenerStatus[];
      addresses?: StatusAddress[];
      attachedListenerSets?: number;
    }
  | { shape: 'parents'; parents: { parentRef: ParentRef; conditions: Condition[] }[] }
  | { shape: 'ancestors'; ancestors: { ancestorRef: ParentRef; conditions: Condition[] }[] };

/** A route or policy with no desired status has no entry of ours: the writer removes any that it finds. */
export interface DesiredStatus {
  kind: Kind;
  namespace?: string;
  name: string;
  /** Tells the compiled object from a later one of the same name. */
  uid?: string;
  generation: number;
  owned: OwnedStatus;
}

/** The key of a desired status, from the object's key in the store. */
export function statusKey(kind: Kind, key: string): string {
  return `${kind}/${key}`;
}

export function parseStatusKey(id: string): { kind: string; key: string } {
  const slash = id.indexOf('/');
  return { kind: id.slice(0, slash), key: id.slice(slash + 1) };
}

/** The condition types that we write, and so may remove. All others belong to somebody else. */
export const OWNED_CONDITION_TYPES: ReadonlySet<string> = new Set([
  'Accepted',
  'Programmed',
  'ResolvedRefs',
  'SupportedVersion',
  'AddressesAssigned',
  'InsecureFrontendValidationMode',
  'Conflicted',
  'OverlappingTLSConfig',
  'PartiallyInvalid',
]);

/** The condition types with negative polarity: `True` means that something needs attention. */
const WARNING_TYPES: ReadonlySet<string> = new Set([
  'Conflicted',
  'InsecureFrontendValidationMode',
  'OverlappingTLSConfig',
  'PartiallyInvalid',
]);

export function isHealthyCondition({ type, status }: Pick<Condition, 'type' | 'status'>): boolean {
  return status === (WARNING_TYPES.has(type) ? 'False' : 'True');
}

/** Whether a route's condition says that some of its traffic is not served as it asks. */
export function isRouteFault({ type, status }: Condition): boolean {
  if (type === 'PartiallyInvalid') return status === 'True';
  return (type === 'Accepted' || type === 'ResolvedRefs') && status === 'False';
}

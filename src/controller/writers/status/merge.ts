// Merges our part into an object's status. Pure: the time is passed in.
import type { ParentRef } from '../../resources/routes.ts';
import { type Condition, OWNED_CONDITION_TYPES, type OwnedStatus, type StatusAddress } from '../../resources/status.ts';

interface StoredCondition extends Omit<Condition, 'observedGeneration'> {
  observedGeneration?: number;
  lastTransitionTime: string;
}

interface Entry {
  name?: string;
  controllerName?: string;
  parentRef?: ParentRef;
  ancestorRef?: ParentRef;
  conditions?: StoredCondition[];
}

/** A status as the API server holds it, with everybody's part. */
export interface StoredStatus {
  conditions?: StoredCondition[];
  listeners?: Entry[];
  parents?: Entry[];
  ancestors?: Entry[];
  [field: string]: unknown;
}

interface ListRule<Stored, Desired> {
  keyOf(item: Stored | Desired): string | undefined;
  ours(item: Stored): boolean;
  merge(desired: Desired, stored: Stored | undefined): Stored;
  /** The CRDs' cap. One item too many would have the whole write refused. */
  max: number;
}

type DesiredEntry = Omit<Entry, 'conditions'> & { conditions: Condition[] };

export interface Author {
  controllerName: string;
  /** Goes before our condition types, on a kind whose plain ones are another install's. */
  prefix?: string;
}

/** A field of ours that is to be removed comes back as `undefined`. */
export function mergeStatus(stored: StoredStatus, owned: OwnedStatus, now: string, author: Author): StoredStatus {
  const { controllerName, prefix } = author;
  switch (owned.shape) {
    case 'conditions':
      return {
        ...stored,
        conditions: mergeConditions(stored.conditions, owned.conditions, now, prefix),
        supportedFeatures: listOrAbsent(owned.supportedFeatures, stored.supportedFeatures),
      };
    case 'listeners':
      return {
        ...stored,
        conditions: mergeConditions(stored.conditions, owned.conditions, now),
        listeners: listOrAbsent(mergeList(stored.listeners, owned.listeners, listenerRule(now)), stored.listeners),
        addresses: listOrAbsent(owned.addresses?.slice(0, 16), stored.addresses),
        attachedListenerSets: owned.attachedListenerSets,
      };
    case 'parents':
      return { ...stored, parents: mergeEntries(stored.parents, owned.parents, 32, now, controllerName) };
    case 'ancestors':
      return { ...stored, ancestors: mergeEntries(stored.ancestors, owned.ancestors, 16, now, controllerName) };
    case 'ingress': {
      const ingress = owned.addresses?.flatMap(loadBalancerEntry) ?? [];
      return ingress.length > 0 ? { ...stored, loadBalancer: { ingress } } : stored;
    }
  }
}

function loadBalancerEntry({ type, value }: StatusAddress): { ip: string } | { hostname: string } | [] {
  if (type === 'IPAddress') return { ip: value };
  return type === 'Hostname' ? { hostname: value } : [];
}

/** Replaces our items in place, deletes our stale ones, and appends new ones while there is room. */
function mergeList<S, D>(stored: readonly S[] | undefined, desired: readonly D[], rule: ListRule<S, D>): S[] {
  const unplaced = new Map(desired.map((item) => [rule.keyOf(item), item]));
  const merged = (stored ?? []).flatMap((item) => {
    if (!rule.ours(item)) return [item];
    const key = rule.keyOf(item);
    const replacement = unplaced.get(key);
    unplaced.delete(key);
    return replacement ? [rule.merge(replacement, item)] : [];
  });
  for (const item of unplaced.values()) if (merged.length < rule.max) merged.push(rule.merge(item, undefined));
  return merged;
}

function mergeConditions(
  stored: StoredCondition[] | undefined,
  desired: Condition[],
  now: string,
  prefix = '',
): StoredCondition[] {
  const isOwned = (type: string): boolean =>
    type.startsWith(prefix) && OWNED_CONDITION_TYPES.has(type.slice(prefix.length));
  return mergeList<StoredCondition, Condition>(stored, desired, {
    keyOf: ({ type }) => type,
    ours: ({ type }) => isOwned(type) || desired.some((condition) => condition.type === type),
    merge: (condition, before) => ({
      ...condition,
      lastTransitionTime: before?.status === condition.status ? before.lastTransitionTime : now,
    }),
    max: 8,
  });
}

function listenerRule(now: string): ListRule<Entry, DesiredEntry> {
  return {
    keyOf: ({ name }) => name,
    ours: () => true,
    merge: (entry, before) => ({
      ...before,
      ...entry,
      conditions: mergeConditions(before?.conditions, entry.conditions, now),
    }),
    max: 64,
  };
}

function mergeEntries(
  stored: Entry[] | undefined,
  desired: DesiredEntry[],
  max: number,
  now: string,
  controllerName: string,
): Entry[] | undefined {
  const { merge } = listenerRule(now);
  const merged = mergeList<Entry, DesiredEntry>(stored, desired, {
    keyOf: ({ parentRef, ancestorRef }) => referenceKey(parentRef ?? ancestorRef),
    ours: (entry) => entry.controllerName === controllerName,
    merge: (entry, before) => ({ ...merge(entry, before), controllerName }),
    max,
  });
  // The field is required, so a list that we emptied stays.
  return merged.length > 0 || stored ? merged : undefined;
}

function referenceKey(ref: ParentRef | undefined): string {
  return JSON.stringify([ref?.group, ref?.kind, ref?.namespace, ref?.name, ref?.sectionName, ref?.port]);
}

/** Go clients drop an empty optional list whenever they write, so an empty list and none must count as the same. */
function listOrAbsent<T>(list: T[] | undefined, stored: unknown): T[] | undefined {
  if (list?.length) return list;
  return Array.isArray(stored) && stored.length === 0 ? [] : undefined;
}

// The reconciler ignores classes and parents that are not Headgate's. `check` reports them, or a mistyped name would pass.
import type { Sources } from '../../controller/engine/collection.ts';
import { type PolicyTarget, targetsOf } from '../../controller/reconciler/policies/attached.ts';
import type { FieldPath } from '../../controller/resources/field-path.ts';
import type { ListenerSpec } from '../../controller/resources/gateway.ts';
import type { Kind, Resources } from '../../controller/resources/kinds.ts';
import { GATEWAY_GROUP } from '../../controller/resources/names.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { type ParentId, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import type { ParentRef } from '../../controller/resources/routes.ts';
import type { TrafficPolicy } from '../../controller/resources/traffic-policy.ts';
import { textAt } from '../../controller/schemas/fields.ts';
import { nearest } from '../../controller/schemas/spelling.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import { parseNamespacedKey } from '../../table/keys.ts';
import { ROUTE_KINDS } from '../model/model.ts';
import { doubtAboutField } from './doubts.ts';
import { type Finding, placeOf } from './finding.ts';
import type { Unseen } from './unseen.ts';

type Store = Sources<Resources>;

/** A reference to a parent, or to a TrafficPolicy's target, that is not in the store. */
interface MissingParent {
  kind: Kind;
  key: string;
  path: FieldPath;
  ref: Omit<ParentId, 'kind'> & Pick<PolicyTarget, 'kind'> & Pick<ParentRef, 'sectionName' | 'port'>;
}

/** Enough to suggest a name with two letters swapped, even a short one. */
const MAX_EDITS = 2;

/** The class of placeholders. No object's name has a colon, so no manifest can give it to another controller. */
export const PLACEHOLDER_CLASS = 'for:placeholders';

const PROTOCOLS: Partial<Record<Kind, Pick<ListenerSpec, 'protocol' | 'tls'>>> = {
  HTTPRoute: { protocol: 'HTTP' },
  GRPCRoute: { protocol: 'HTTP' },
  TLSRoute: { protocol: 'TLS', tls: { mode: 'Passthrough' } },
  TCPRoute: { protocol: 'TCP' },
  UDPRoute: { protocol: 'UDP' },
};

export function checkClasses(store: Store, manifests: ManifestSet, controllerName: string): Finding[] {
  const classes = [...store.GatewayClass.entries()];
  const ours = classes.filter(([, { spec }]) => spec.controllerName === controllerName).map(([name]) => name);
  const foreign = [...store.Gateway.entries()].filter(([, { spec }]) => !ours.includes(spec.gatewayClassName));
  return foreign.flatMap(([key, { spec }]): Finding | [] => {
    const manifest = manifests.find('Gateway', key);
    if (!manifest) return [];
    const name = spec.gatewayClassName;
    const path = ['spec', 'gatewayClassName'];
    const suggested = store.GatewayClass.peek(name) ? undefined : nearest(name, ours);
    const hint = suggested ? `did you mean ${suggested}?` : `if it is, pass --class ${name}`;
    // With no Gateway of ours at all, the check would pass without having checked any route.
    const isMistake = suggested || foreign.length === store.Gateway.size;
    return {
      level: isMistake && !doubtAboutField(manifest, path) ? 'error' : 'note',
      reason: 'OtherClass',
      ...placeOf(manifest, path),
      message: `class ${name} is not Headgate's, so the Gateway and its routes are not checked; ${hint}`,
    };
  });
}

/**
 * Reports parents and targets that the manifests lack. Each parent gets a placeholder that accepts every route, so that
 * the rules of its routes are still checked. `refused` holds the objects that are there but invalid, as `Kind key`.
 */
export function addMissingParents(
  store: Store,
  manifests: ManifestSet,
  refused: ReadonlySet<string>,
  unseen: Unseen,
): Finding[] {
  const missing = [...findMissingTargets(store), ...findMissingParents(store)];
  // An application's repository holds only routes.
  const hasGateways = store.Gateway.size > 0;
  const noted = new Set<string>();
  const findings = missing.flatMap(({ kind, key, path, ref }): Finding | [] => {
    const manifest = manifests.find(kind, key);
    const parent = `${ref.kind} ${ref.key}`;
    const [reason, assumption] =
      kind === 'TrafficPolicy' ? ['TargetNotFound', 'to exist'] : ['ParentNotFound', 'to accept its routes'];
    if (!manifest || refused.has(parent) || noted.has(`${reason} ${parent}`)) return [];
    const about = { reason, ...placeOf(manifest, path) };
    const namesNamespace = textAt(manifest.object, ...path, 'namespace') !== undefined;
    const cause = doubtAboutField(manifest, path) ?? unseen.whyItMayExist(manifest, { ...ref, namesNamespace });
    if (hasGateways && !cause)
      return {
        level: 'error',
        ...about,
        message: `${parent} is not in the manifests; ${suggestion(store, kind, ref)}`,
      };
    noted.add(`${reason} ${parent}`);
    const meant = hasGateways ? similarName(store, ref) : undefined;
    const why = `${hasGateways ? `: ${cause}` : ''}${meant ? `; or did you mean ${meant}?` : ''}`;
    return {
      level: 'note',
      ...about,
      message: `${parent} is not in the manifests, and is assumed ${assumption}${why}`,
    };
  });
  addPlaceholders(
    store,
    missing.filter(({ ref }) => ref.kind === 'Gateway' || ref.kind === 'ListenerSet'),
  );
  return findings;
}

/** Whether `field` is one of a TrafficPolicy's targets, and names an object that the manifests lack. */
export function lacksTarget(manifests: ManifestSet, { kind, object }: Manifest, field: FieldPath = []): boolean {
  if (kind !== 'TrafficPolicy' || field[0] !== 'targetRefs') return false;
  return targetsOf(object as TrafficPolicy).some((it) => it.index === field[1] && !manifests.find(it.kind, it.object));
}

function findMissingTargets(store: Store): MissingParent[] {
  return [...store.TrafficPolicy.entries()].flatMap(([key, policy]) =>
    targetsOf(policy)
      .filter(({ kind, object }) => !store[kind].peek(object))
      .map(({ index, kind, object, section }): MissingParent => {
        const ref = { kind, key: object, ...parseNamespacedKey(object), sectionName: section };
        return { kind: 'TrafficPolicy', key, path: ['spec', 'targetRefs', index], ref };
      }),
  );
}

function findMissingParents(store: Store): MissingParent[] {
  const missing: MissingParent[] = [];
  const visit = (kind: Kind, key: string, namespace: string, path: FieldPath, ref: ParentRef): void => {
    const parent = resolveParentRef(ref, namespace);
    if (parent && !store[parent.kind].peek(parent.key)) missing.push({ kind, key, path, ref: { ...ref, ...parent } });
  };
  for (const kind of ROUTE_KINDS) {
    for (const [key, { metadata, spec }] of store[kind].entries()) {
      for (const [index, ref] of (spec.parentRefs ?? []).entries()) {
        visit(kind, key, metadata.namespace, ['spec', 'parentRefs', index], ref);
      }
    }
  }
  for (const [key, { metadata, spec }] of store.ListenerSet.entries()) {
    visit('ListenerSet', key, metadata.namespace, ['spec', 'parentRef'], spec.parentRef);
  }
  return missing;
}

function suggestion(store: Store, referrer: Kind, ref: MissingParent['ref']): string {
  const sameName = [...store[ref.kind].entries()].find(([, { metadata }]) => metadata.name === ref.name)?.[1].metadata;
  if (sameName) {
    const fix = referrer === 'TrafficPolicy' ? 'move the policy there' : `set namespace: ${sameName.namespace}`;
    return `did you mean the one in ${sameName.namespace}? Then ${fix}`;
  }
  const suggested = similarName(store, ref);
  return suggested ? `did you mean ${suggested}?` : 'correct the name, or pass its manifest too';
}

function similarName(store: Store, { kind, namespace, name }: MissingParent['ref']): string | undefined {
  const names = [...store[kind].entries()].flatMap(([, { metadata }]) =>
    metadata.namespace === namespace ? metadata.name : [],
  );
  return nearest(name, names, MAX_EDITS);
}

/** Each placeholder gets the listeners that its routes ask for. Ports that no route names are made up, and distinct. */
function addPlaceholders(store: Store, missing: readonly MissingParent[]): void {
  const parents = new Map<string, { ref: MissingParent['ref']; listeners: Map<string, ListenerSpec> }>();
  for (const { kind, ref } of missing) {
    const id = `${ref.kind} ${ref.key}`;
    const parent = parents.get(id) ?? { ref, listeners: new Map<string, ListenerSpec>() };
    parents.set(id, parent);
    const { protocol = 'HTTP', tls } = PROTOCOLS[kind] ?? {};
    const name = ref.sectionName ?? `${protocol}:${ref.port ?? 'any'}`;
    const port = ref.port ?? parent.listeners.get(name)?.port ?? 65535 - parent.listeners.size;
    parent.listeners.set(name, { name, port, protocol, tls, allowedRoutes: { namespaces: { from: 'All' } } });
  }
  for (const { ref, listeners: byName } of parents.values()) {
    const { kind, namespace, name } = ref;
    const listeners = [...byName.values()];
    // No object's name has a colon, so this one is free.
    const gateway = { namespace, name: kind === 'Gateway' ? name : `for:${name}` };
    const allowedListeners = { namespaces: { from: 'All' } };
    const spec = {
      gatewayClassName: PLACEHOLDER_CLASS,
      allowedListeners,
      listeners: kind === 'Gateway' ? listeners : [],
    };
    store.Gateway.set(objectKey(gateway), { metadata: gateway, spec });
    if (kind === 'ListenerSet') {
      const parentRef = { group: GATEWAY_GROUP, kind: 'Gateway', ...gateway };
      store.ListenerSet.set(ref.key, { metadata: { namespace, name }, spec: { parentRef, listeners } });
    }
  }
}

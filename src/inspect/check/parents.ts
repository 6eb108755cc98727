// The reconciler is silent about whatever is not Headgate's. A check must not be, or a mistyped name would pass.
import type { Sources } from '../../controller/engine/collection.ts';
import type { FieldPath } from '../../controller/resources/field-path.ts';
import type { ListenerSpec } from '../../controller/resources/gateway.ts';
import type { Kind, Resources } from '../../controller/resources/kinds.ts';
import { CONTROLLER_NAME, DEFAULT_GATEWAY_CLASS, GATEWAY_GROUP } from '../../controller/resources/names.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { type ParentId, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import type { ParentRef } from '../../controller/resources/routes.ts';
import { nearest } from '../../controller/schemas/spelling.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import { ROUTE_KINDS } from '../model/model.ts';
import { type Finding, placeOf } from './finding.ts';

type Store = Sources<Resources>;

/** A reference to a Gateway or ListenerSet that is not in the store. */
interface Orphan {
  kind: Kind;
  key: string;
  path: FieldPath;
  ref: ParentId & Pick<ParentRef, 'sectionName' | 'port'>;
}

/** Two letters swapped, even in a short name. */
const MAX_EDITS = 2;

const PROTOCOLS: Partial<Record<Kind, Pick<ListenerSpec, 'protocol' | 'tls'>>> = {
  HTTPRoute: { protocol: 'HTTP' },
  GRPCRoute: { protocol: 'HTTP' },
  TLSRoute: { protocol: 'TLS', tls: { mode: 'Passthrough' } },
  TCPRoute: { protocol: 'TCP' },
  UDPRoute: { protocol: 'UDP' },
};

export function checkClasses(store: Store, manifests: ManifestSet): Finding[] {
  const classes = [...store.GatewayClass.entries()];
  const ours = classes.filter(([, { spec }]) => spec.controllerName === CONTROLLER_NAME).map(([name]) => name);
  const foreign = [...store.Gateway.entries()].filter(([, { spec }]) => !ours.includes(spec.gatewayClassName));
  return foreign.flatMap(([key, { spec }]): Finding | [] => {
    const manifest = manifests.find('Gateway', key);
    if (!manifest) return [];
    const name = spec.gatewayClassName;
    const meant = store.GatewayClass.peek(name) ? undefined : nearest(name, ours);
    const hint = meant ? `did you mean ${meant}?` : `if it is, pass --class ${name}`;
    return {
      // With no Gateway of ours at all, passing would vouch for routes that nobody looked at.
      level: meant || foreign.length === store.Gateway.size ? 'error' : 'note',
      reason: 'OtherClass',
      ...placeOf(manifest, ['spec', 'gatewayClassName']),
      message: `class ${name} is not Headgate's, so the Gateway and its routes are not checked; ${hint}`,
    };
  });
}

/**
 * Reports parents that the manifests lack, and puts a Gateway that admits everything in the place of each, so that the
 * rules of its routes are still checked. `refused` holds the objects that are there but invalid, as `Kind key`.
 */
export function standInForParents(store: Store, manifests: ManifestSet, refused: ReadonlySet<string>): Finding[] {
  const orphans = findOrphans(store);
  // An application's repository holds routes alone. One that holds Gateways is taken to hold them all.
  const complete = store.Gateway.size > 0;
  const noted = new Set<string>();
  const findings = orphans.flatMap(({ kind, key, path, ref }): Finding | [] => {
    const manifest = manifests.find(kind, key);
    const parent = `${ref.kind} ${ref.key}`;
    if (!manifest || refused.has(parent) || noted.has(parent)) return [];
    const about = { reason: 'ParentNotFound', ...placeOf(manifest, path) };
    if (complete)
      return { level: 'error', ...about, message: `${parent} is not in the manifests; ${mend(store, ref)}` };
    noted.add(parent);
    return {
      level: 'note',
      ...about,
      message: `${parent} is not in the manifests, and is assumed to accept its routes`,
    };
  });
  addStandIns(store, orphans);
  return findings;
}

function findOrphans(store: Store): Orphan[] {
  const orphans: Orphan[] = [];
  const visit = (kind: Kind, key: string, home: string, path: FieldPath, ref: ParentRef): void => {
    const parent = resolveParentRef(ref, home);
    if (parent && !store[parent.kind].peek(parent.key)) orphans.push({ kind, key, path, ref: { ...ref, ...parent } });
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
  return orphans;
}

function mend(store: Store, { kind, namespace, name }: Orphan['ref']): string {
  const known = [...store[kind].entries()].map(([, { metadata }]) => metadata);
  const namesake = known.find((it) => it.name === name);
  if (namesake) return `did you mean the one in ${namesake.namespace}? Then set namespace: ${namesake.namespace}`;
  const meant = nearest(
    name,
    known.filter((it) => it.namespace === namespace).map((it) => it.name),
    MAX_EDITS,
  );
  return meant ? `did you mean ${meant}?` : 'correct the name, or pass its manifest too';
}

/** Each gets the listeners that its routes ask for. Ports that nobody names are made up, and differ. */
function addStandIns(store: Store, orphans: readonly Orphan[]): void {
  const parents = new Map<string, { ref: Orphan['ref']; listeners: Map<string, ListenerSpec> }>();
  for (const { kind, ref } of orphans) {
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
      gatewayClassName: DEFAULT_GATEWAY_CLASS,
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

// Makes up the Gateways and ListenerSets that could not be read, from what their routes say of them.
import type { Sources } from '../../controller/engine/collection.ts';
import type { ListenerSpec } from '../../controller/resources/gateway.ts';
import type { IngressOptions } from '../../controller/resources/ingress.ts';
import type { Resources } from '../../controller/resources/kinds.ts';
import { GATEWAY_GROUP } from '../../controller/resources/names.ts';
import { objectKey, splitKey } from '../../controller/resources/object.ts';
import { type ParentId, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import type { ParentRef } from '../../controller/resources/routes.ts';
import { statusKey } from '../../controller/resources/status.ts';
import type { Snapshot } from '../../controller/sources/cluster/snapshot.ts';
import { PLACEHOLDER_CLASS } from '../check/parents.ts';
import type { ROUTE_KINDS } from '../model/model.ts';
import { assumeGateway } from './ingress-assumptions.ts';
import type { ReportedStatus } from './reported-status.ts';

type Store = Sources<Resources>;

export interface UnreadParent extends ParentId {
  /** By name. A listener's hostname is unknown, and so is its port unless a parentRef gives it. */
  listeners: Map<string, { spec: ListenerSpec; sectionName?: string; port?: number }>;
  isDefault?: boolean;
}

const ALL = { namespaces: { from: 'All' } };
const PROTOCOLS: Readonly<Record<(typeof ROUTE_KINDS)[number], Pick<ListenerSpec, 'protocol' | 'tls'>>> = {
  HTTPRoute: { protocol: 'HTTP' },
  GRPCRoute: { protocol: 'HTTP' },
  TLSRoute: { protocol: 'TLS', tls: { mode: 'Passthrough' } },
  TCPRoute: { protocol: 'TCP' },
  UDPRoute: { protocol: 'UDP' },
};

/** Each takes every route that names it. Returns them by `statusKey`. */
export function addUnreadParents(
  store: Store,
  covers: Snapshot['covers'],
  reported: ReportedStatus,
  ingress: IngressOptions | undefined,
): Map<string, UnreadParent> {
  const found = new Map<string, UnreadParent>();
  const unread = (id: ParentId | undefined): UnreadParent | undefined => {
    if (!id || covers(id.kind, id.namespace) || store[id.kind].peek(id.key)) return undefined;
    const { kind, namespace, name, key } = id;
    const parent = found.get(statusKey(kind, key)) ?? { kind, namespace, name, key, listeners: new Map() };
    found.set(statusKey(kind, key), parent);
    return parent;
  };

  const ofIngresses = ingress && unread(resolveParentRef(splitKey(ingress.gateway), ''));
  if (ofIngresses) {
    assumeGateway(store, ofIngresses.key);
    for (const spec of store.Gateway.peek(ofIngresses.key)?.spec.listeners ?? []) {
      ofIngresses.listeners.set(spec.name, { spec, sectionName: spec.name });
    }
    store.Gateway.delete(ofIngresses.key);
  }
  for (const { kind, object, parents } of reported.routes.values()) {
    // Headgate has looked at such a route, and has not found the parents that it left out.
    const isJudged = parents.some(({ state }) => state === 'current');
    for (const each of parents) {
      if (each.state === 'absent' && isJudged) continue;
      const set = each.kind === 'ListenerSet' ? store.ListenerSet.peek(each.key) : undefined;
      if (set) unread(resolveParentRef(set.spec.parentRef, each.namespace));
      const parent = unread(each);
      if (parent) addListener(parent, PROTOCOLS[kind], each.ref);
      if (parent && !object.spec.parentRefs?.includes(each.ref)) parent.isDefault = true;
    }
  }
  for (const parent of found.values()) storeParent(store, parent);
  addOtherGateways(store, covers, reported);
  return found;
}

function addListener({ listeners }: UnreadParent, kind: Pick<ListenerSpec, 'protocol' | 'tls'>, ref: ParentRef): void {
  const { sectionName } = ref;
  const name = sectionName ?? `${kind.protocol}:${ref.port ?? 'any'}`;
  const known = listeners.get(name);
  const port = ref.port ?? known?.port;
  const spec = { name, ...kind, allowedRoutes: ALL, port: 65535 - listeners.size, ...known?.spec };
  // Listeners that share a port must differ in their hostnames, so one that has been named takes the place of the other.
  const twin = [...listeners].find(([other, it]) => port !== undefined && other !== name && it.port === port);
  if (twin && !sectionName) return;
  if (twin && !twin[1].sectionName) listeners.delete(twin[0]);
  listeners.set(name, { spec: { ...spec, port: port ?? spec.port }, sectionName, port });
}

/** No object's name has a colon, so this one is free. */
export function gatewayOfUnread({ kind, namespace, name }: ParentId): string {
  return objectKey({ namespace, name: kind === 'Gateway' ? name : `of:${name}` });
}

function storeParent(store: Store, parent: UnreadParent): void {
  const { kind, namespace, name, key, isDefault } = parent;
  const listeners = [...parent.listeners.values()].map(({ spec }) => spec);
  const gateway = { namespace, name: splitKey(gatewayOfUnread(parent)).name };
  const spec = {
    gatewayClassName: PLACEHOLDER_CLASS,
    allowedListeners: ALL,
    listeners: kind === 'Gateway' ? listeners : [],
    defaultScope: isDefault ? 'All' : undefined,
  };
  store.Gateway.set(objectKey(gateway), { metadata: gateway, spec });
  if (kind === 'Gateway') return;
  const parentRef = { group: GATEWAY_GROUP, kind: 'Gateway', ...gateway };
  store.ListenerSet.set(key, { metadata: { namespace, name }, spec: { parentRef, listeners } });
}

/** Those of other controllers, which must not be reported as missing. */
function addOtherGateways(store: Store, covers: Snapshot['covers'], reported: ReportedStatus): void {
  for (const { object } of reported.routes.values()) {
    for (const ref of object.spec.parentRefs ?? []) {
      const id = resolveParentRef(ref, object.metadata.namespace);
      if (id?.kind !== 'Gateway' || covers('Gateway', id.namespace) || store.Gateway.peek(id.key)) continue;
      const { namespace, name } = id;
      store.Gateway.set(id.key, { metadata: { namespace, name }, spec: { gatewayClassName: '', listeners: [] } });
    }
  }
}

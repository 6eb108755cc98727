// Makes up a working object for each one that is named and could not be read, so that no fault follows from its lack.
// Whether it does work is for the routes' status to say.
import type { Sources } from '../../controller/engine/collection.ts';
import type { ListenerSpec } from '../../controller/resources/gateway.ts';
import type { IngressOptions } from '../../controller/resources/ingress.ts';
import { KINDS, type Kind, type Resources } from '../../controller/resources/kinds.ts';
import { splitKey } from '../../controller/resources/object.ts';
import type { Snapshot } from '../../controller/sources/cluster/snapshot.ts';
import { storeObject } from '../../controller/sources/files/manifest.ts';
import type { ObjectReference } from '../check/references.ts';
import { addPort } from '../check/stand-ins.ts';
import { ASSUMED_HOST } from '../model/model.ts';
import { assumeServices } from './ingress-assumptions.ts';
import { allReferences, REFERRING_KINDS } from './named-objects.ts';
import { UNREAD_PLUGIN } from './reported-settings.ts';

type Store = Sources<Resources>;
type Covers = Snapshot['covers'];

const SPECS: { [K in Kind]?: Resources[K] extends { spec: infer Spec } ? Spec : never } = {
  Service: { type: 'ClusterIP', ports: [] },
  XBackend: { type: 'EndpointSelector', port: { number: 80 }, endpointSelector: { matchLabels: { assumed: '' } } },
  Upstream: {
    servers: [{ host: ASSUMED_HOST, port: 80, weight: 1, maxFails: 1, failTimeout: '10s', backup: false }],
    balancer: { type: 'LeastRequest' },
    healthCheck: {
      enabled: false,
      type: 'TCP',
      interval: '10s',
      timeout: '1s',
      unhealthyThreshold: 1,
      healthyThreshold: 1,
    },
  },
  Filter: { plugin: UNREAD_PLUGIN },
  Script: { source: '' },
  GatewayParameters: {},
};

const GRANTED: readonly Kind[] = ['Service', 'Upstream', 'XBackend', 'Secret', 'ConfigMap'];

/** Returns what it made up, each as `Kind key`. */
export function addUnreadObjects(store: Store, covers: Covers, ingress: IngressOptions | undefined): string[] {
  const references = allReferences(store);
  const unread = references.filter(
    ({ kind, namespace, key }) => SPECS[kind] && !covers(kind, namespace) && !store[kind].peek(key),
  );
  if (ingress) assumeUnreadServices(store, covers, ingress);
  for (const ref of unread) {
    const { kind, namespace, name, key, port } = ref;
    const object = { metadata: { namespace, name }, spec: SPECS[kind] };
    if (!store[kind].peek(key)) storeObject(store, { kind, key, object });
    if (kind !== 'Service' || !port) continue;
    for (const protocol of ['TCP', 'UDP'] as const)
      addPort(store, ref, { name: `${port}:${protocol}`, port, protocol });
  }
  assumeGrants(store, covers, references);
  for (const [key, { metadata }] of [...store.EndpointSlice.entries()]) {
    // Its ports are named as those of the real Service.
    if (!covers('Service', metadata.namespace)) store.EndpointSlice.delete(key);
  }
  for (const [key, { metadata, spec }] of [...store.Service.entries()]) {
    if (covers('BackendTLSPolicy', metadata.namespace)) continue;
    // An appProtocol such as https needs a policy.
    const ports = spec.ports?.map((port) => ({ ...port, appProtocol: undefined }));
    store.Service.set(key, { metadata, spec: { ...spec, ports } });
  }
  if (!covers('Namespace')) admitUnreadNamespaces(store);
  return [...new Set(unread.map(({ kind, key }) => `${kind} ${key}`))];
}

function assumeUnreadServices(store: Store, covers: Covers, ingress: IngressOptions): void {
  const known = new Set([...store.Service.entries()].map(([key]) => key));
  assumeServices(store, ingress);
  for (const [key] of [...store.Service.entries()]) {
    if (!known.has(key) && covers('Service', splitKey(key).namespace)) store.Service.delete(key);
  }
}

function assumeGrants(store: Store, covers: Covers, references: readonly ObjectReference[]): void {
  const from = REFERRING_KINDS.flatMap((kind) => {
    const namespaces = new Set([...store[kind].entries()].flatMap(([, { metadata }]) => metadata.namespace ?? []));
    return [...namespaces].map((namespace) => ({ group: KINDS[kind].group, kind, namespace }));
  });
  const to = GRANTED.map((kind) => ({ group: KINDS[kind].group, kind }));
  for (const namespace of new Set(references.map((it) => it.namespace))) {
    if (covers('ReferenceGrant', namespace)) continue;
    store.ReferenceGrant.set(`${namespace}/:assumed`, {
      metadata: { namespace, name: ':assumed' },
      spec: { from, to },
    });
  }
}

/** Without a namespace's labels, a selector is taken to match it. */
function admitUnreadNamespaces(store: Store): void {
  const namespaces = REFERRING_KINDS.flatMap((kind) =>
    [...store[kind].entries()].map(([, it]) => it.metadata.namespace),
  );
  const attaching = new Set([...namespaces, ...[...store.Ingress.entries()].map(([, it]) => it.metadata.namespace)]);
  if ([...attaching].every((name) => !name || store.Namespace.peek(name))) return;
  const all = { namespaces: { from: 'All' } };
  const open = (listener: ListenerSpec): ListenerSpec =>
    listener.allowedRoutes?.namespaces?.from === 'Selector'
      ? { ...listener, allowedRoutes: { ...listener.allowedRoutes, ...all } }
      : listener;
  for (const [key, { metadata, spec }] of [...store.Gateway.entries()]) {
    const allowedListeners = spec.allowedListeners?.namespaces?.from === 'Selector' ? all : spec.allowedListeners;
    store.Gateway.set(key, { metadata, spec: { ...spec, allowedListeners, listeners: spec.listeners.map(open) } });
  }
  for (const [key, { metadata, spec }] of [...store.ListenerSet.entries()]) {
    store.ListenerSet.set(key, { metadata, spec: { ...spec, listeners: spec.listeners.map(open) } });
  }
}

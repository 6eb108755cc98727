// Routes and Ingresses are often kept apart from their Services. Were those taken as missing, no change would show.
import { createSources, type Sources } from '../../controller/engine/collection.ts';
import type { IngressOptions } from '../../controller/resources/ingress.ts';
import { KIND_NAMES, type Resources } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { type Manifest, storeObject } from '../../controller/sources/files/manifest.ts';
import { assumeServices } from '../load/ingress-assumptions.ts';
import { ROUTE_KINDS } from '../model/model.ts';

type Store = Sources<Resources>;

interface ServiceUse {
  namespace: string;
  name: string;
  port: number;
  protocol: 'TCP' | 'UDP';
}

export function storeOf(manifests: readonly Manifest[]): Store {
  const store = createSources<Resources>(KIND_NAMES);
  // Of two with one name, the first is in use.
  for (const manifest of manifests.toReversed()) storeObject(store, manifest);
  return store;
}

/**
 * For both sides, in the namespaces of which neither has a Service. Those of routes count only where the base already
 * does without, so that a new route's missing Service is still a mistake.
 */
export function assumedServices(before: Store, after: Store, ingress: IngressOptions | undefined): Manifest[] {
  const both = storeOf([]);
  for (const [side, store] of [before, after].entries()) {
    for (const [key, it] of store.Service.entries()) both.Service.set(key, it);
    for (const [key, it] of store.Ingress.entries()) both.Ingress.set(`${side} ${key}`, it);
  }
  const complete = new Set([...both.Service.entries()].map(([, { metadata }]) => metadata.namespace));
  if (ingress) assumeServices(both, ingress);
  const ofIngresses = [...both.Service.entries()].map(([, { metadata }]) => metadata);
  const elsewhere = new Set([...usesOf(before), ...ofIngresses].map(({ namespace }) => namespace));

  for (const { namespace, name, port, protocol } of [before, after].flatMap(usesOf)) {
    if (complete.has(namespace) || !elsewhere.has(namespace)) continue;
    const key = objectKey({ namespace, name });
    const others =
      both.Service.peek(key)?.spec.ports?.filter((it) => it.port !== port || it.protocol !== protocol) ?? [];
    const ports = [...others, { name: `${protocol}:${port}`, port, protocol }];
    both.Service.set(key, { metadata: { namespace, name }, spec: { type: 'ClusterIP', ports } });
  }
  const nowhere = { file: '', line: 0, root: [], document: { text: '', entries: [] }, documentLine: 0 };
  return [...both.Service.entries()].flatMap(([key, object]) =>
    complete.has(object.metadata.namespace) ? [] : { kind: 'Service', key, object, ...nowhere },
  );
}

function usesOf(store: Store): ServiceUse[] {
  return ROUTE_KINDS.flatMap((routeKind) =>
    [...store[routeKind].entries()].flatMap(([, { metadata, spec }]) =>
      (spec.rules ?? [])
        .flatMap(({ backendRefs = [] }) => backendRefs)
        .flatMap(({ group, kind, namespace = metadata.namespace, name, port }): ServiceUse | [] =>
          !group && kind === 'Service' && port
            ? { namespace, name, port, protocol: routeKind === 'UDPRoute' ? 'UDP' : 'TCP' }
            : [],
        ),
    ),
  );
}

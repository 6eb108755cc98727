// What Ingresses need, and what their manifests rarely include.
import type { Sources } from '../../controller/engine/collection.ts';
import type { ListenerSpec } from '../../controller/resources/gateway.ts';
import { ANNOTATION_PREFIX, type Ingress, type IngressOptions, isServed } from '../../controller/resources/ingress.ts';
import type { Resources } from '../../controller/resources/kinds.ts';
import { splitKey } from '../../controller/resources/object.ts';
import { PLACEHOLDER_CLASS } from '../check/parents.ts';
import { UNKNOWN_PORT } from '../model/model.ts';

type Store = Sources<Resources>;
type PortRef = string | number | undefined;

export function servedIngresses(store: Store, options: IngressOptions): Ingress[] {
  return [...store.Ingress.entries()].flatMap(([, ingress]) => (isServed(ingress, options) ? ingress : []));
}

/** Adds a Gateway like the chart's. */
export function assumeGateway(store: Store, key: string): void {
  const { namespace = '', name } = splitKey(key);
  const allowedRoutes = { namespaces: { from: 'All' } } as const;
  const certificateRefs = [{ group: '', kind: 'Secret', name: `${name}:assumed` }];
  const listeners: ListenerSpec[] = [
    { name: 'http', protocol: 'HTTP', port: 80, allowedRoutes },
    { name: 'https', protocol: 'HTTPS', port: 443, allowedRoutes, tls: { mode: 'Terminate', certificateRefs } },
  ];
  const spec = { gatewayClassName: PLACEHOLDER_CLASS, allowedListeners: allowedRoutes, listeners };
  store.Gateway.set(key, { metadata: { namespace, name }, spec });
}

/** Adds the Services that Ingresses name. Manifests with any Service of a namespace are taken to include all of them. */
export function assumeServices(store: Store, options: IngressOptions): void {
  const complete = new Set([...store.Service.entries()].map(([, { metadata }]) => metadata.namespace));
  const wanted = new Map<string, Set<PortRef>>();
  const want = (key: string, port?: PortRef) => wanted.set(key, (wanted.get(key) ?? new Set<PortRef>()).add(port));
  for (const { metadata, spec } of servedIngresses(store, options)) {
    const paths = (spec.rules ?? []).flatMap(({ http }) => http?.paths ?? []);
    for (const { service } of [...paths.map(({ backend }) => backend), spec.defaultBackend ?? {}]) {
      if (service) want(`${metadata.namespace}/${service.name}`, service.port?.name || service.port?.number);
    }
    const standIn = metadata.annotations?.[`${ANNOTATION_PREFIX}default-backend`];
    if (standIn) want(`${metadata.namespace}/${standIn}`);
  }
  if (options.defaultBackend) want(options.defaultBackend);

  for (const [key, refs] of wanted) {
    const { namespace = '', name } = splitKey(key);
    if (complete.has(namespace)) continue;
    const ports = [...refs].map((ref) => ({
      name: String(ref ?? ''),
      port: typeof ref === 'number' ? ref : UNKNOWN_PORT,
      protocol: 'TCP' as const,
    }));
    store.Service.set(key, { metadata: { namespace, name }, spec: { type: 'ClusterIP', ports } });
  }
}

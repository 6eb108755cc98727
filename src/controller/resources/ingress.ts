import type { NamespacedObject } from './object.ts';

export interface IngressBackend {
  service?: { name: string; port?: { name?: string; number?: number } };
  resource?: { apiGroup?: string; kind: string; name: string };
}

export interface IngressPath {
  path?: string;
  pathType: string;
  backend: IngressBackend;
}

export interface Ingress extends NamespacedObject {
  spec: {
    ingressClassName?: string;
    defaultBackend?: IngressBackend;
    tls?: { hosts?: string[]; secretName?: string }[];
    rules?: { host?: string; http?: { paths: IngressPath[] } }[];
  };
}

export const ANNOTATION_PREFIX = 'nginx.ingress.kubernetes.io/';
export const CLASS_ANNOTATION = 'kubernetes.io/ingress.class';

/** Which Ingresses are served, and how. Objects are named `namespace/name`. */
export interface IngressOptions {
  classes: readonly string[];
  /** Also serves those that name no class. */
  withoutClass?: boolean;
  gateway: string;
  snippets?: boolean;
  sslPassthrough?: boolean;
  /** ingress-nginx's ConfigMap. */
  configMap?: string;
  /** The Service whose first port gets the requests that no path takes. */
  defaultBackend?: string;
  /** Gives each host to the namespace of its oldest Ingress. */
  hostOwnership?: boolean;
  /** Writes the Gateway's addresses to `status.loadBalancer`. */
  publishStatus?: boolean;
}

/** Of the table's route for `/healthz` and the default backend, in the Gateway's namespace. No object can have it. */
export const DEFAULT_ROUTE_NAME = '(default)';

/** The reason of a problem that makes an Ingress behave otherwise than under ingress-nginx. */
export const DIFFERS = 'DiffersFromIngressNginx';

export function classOf({ metadata, spec }: Ingress): string | undefined {
  return spec.ingressClassName ?? metadata.annotations?.[CLASS_ANNOTATION];
}

export function isServed(ingress: Ingress, { classes, withoutClass = false }: IngressOptions): boolean {
  const name = classOf(ingress);
  return name === undefined ? withoutClass : classes.includes(name);
}

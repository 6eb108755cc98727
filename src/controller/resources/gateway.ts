// Objects as the API server stores them, with the CRDs' defaults applied. Enumerations are plain strings,
// because a newer CRD may admit values that we do not know, and those must be reported.
import type { ClusterObject, LabelSelector, LocalReference, NamespacedObject, Reference } from './object.ts';
import type { RouteFilter } from './routes.ts';

export interface GatewayClass extends ClusterObject {
  spec: { controllerName: string; parametersRef?: Reference; description?: string };
}

export interface NamespaceRule {
  from?: string;
  selector?: LabelSelector;
}

export interface ListenerSpec {
  name: string;
  hostname?: string;
  port: number;
  protocol: string;
  tls?: { mode?: string; certificateRefs?: Reference[]; options?: Record<string, string> };
  allowedRoutes?: { namespaces?: NamespaceRule; kinds?: { group: string; kind: string }[] };
  filters?: { requests?: RouteFilter[] };
}

export interface FrontendTls {
  validation?: { caCertificateRefs: Reference[]; mode?: string };
}

export interface Gateway extends NamespacedObject {
  spec: {
    gatewayClassName: string;
    listeners: ListenerSpec[];
    addresses?: { type: string; value?: string; routability?: string }[];
    infrastructure?: {
      labels?: Record<string, string>;
      annotations?: Record<string, string>;
      parametersRef?: LocalReference;
    };
    allowedListeners?: { namespaces?: NamespaceRule };
    tls?: {
      backend?: { clientCertificateRef?: Reference };
      frontend?: { default: FrontendTls; perPort?: { port: number; tls: FrontendTls }[] };
    };
    defaultScope?: string;
  };
}

export interface ListenerSet extends NamespacedObject {
  spec: { parentRef: Reference; listeners: ListenerSpec[] };
}

export interface ReferenceGrant extends NamespacedObject {
  spec: {
    from: { group: string; kind: string; namespace: string }[];
    to: { group: string; kind: string; name?: string }[];
  };
}

export interface BackendTLSPolicy extends NamespacedObject {
  spec: {
    targetRefs: (LocalReference & { sectionName?: string })[];
    validation: {
      caCertificateRefs?: LocalReference[];
      wellKnownCACertificates?: string;
      hostname: string;
      subjectAltNames?: { type: string; hostname?: string; uri?: string }[];
    };
    options?: Record<string, string>;
  };
}

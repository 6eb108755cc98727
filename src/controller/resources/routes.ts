// Routes as the API server stores them; see the note in gateway.ts.
import type { LocalReference, NamespacedObject, Reference } from './object.ts';

export interface ParentRef extends Reference {
  sectionName?: string;
  port?: number;
}

export interface BackendObjectRef extends Reference {
  port?: number;
}

export interface BackendRef extends BackendObjectRef {
  weight: number;
  filters?: RouteFilter[];
}

export interface HeaderFilter {
  set?: { name: string; value: string }[];
  add?: { name: string; value: string }[];
  remove?: string[];
}

export interface PathModifier {
  type: string;
  replaceFullPath?: string;
  replacePrefixMatch?: string;
}

export interface ExternalAuthFilter {
  protocol?: string;
  backendRef: BackendObjectRef;
  grpc?: { allowedHeaders?: string[] };
  http?: { path?: string; allowedHeaders?: string[]; allowedResponseHeaders?: string[] };
  forwardBody?: { maxSize?: number };
}

export interface RouteFilter {
  type: string;
  requestHeaderModifier?: HeaderFilter;
  responseHeaderModifier?: HeaderFilter;
  requestMirror?: {
    backendRef: BackendObjectRef;
    percent?: number;
    fraction?: { numerator: number; denominator: number };
  };
  requestRedirect?: { scheme?: string; hostname?: string; path?: PathModifier; port?: number; statusCode: number };
  urlRewrite?: { hostname?: string; path?: PathModifier };
  cors?: {
    allowOrigins?: string[];
    allowCredentials?: boolean;
    allowMethods?: string[];
    allowHeaders?: string[];
    exposeHeaders?: string[];
    maxAge: number;
  };
  externalAuth?: ExternalAuthFilter;
  extensionRef?: LocalReference;
}

export interface SessionPersistence {
  type: string;
  absoluteTimeout?: string;
  cookie?: { name?: string; path?: string; lifetimeType?: string };
  header?: { name: string };
  /** The next three are the field names of bundles before v1.7. */
  sessionName?: string;
  idleTimeout?: string;
  cookieConfig?: { lifetimeType?: string };
}

export interface NamedMatch {
  type: string;
  name: string;
  value: string;
}

export interface RouteRule {
  name?: string;
  backendRefs?: BackendRef[];
}

export interface HTTPRouteMatch {
  path?: { type: string; value: string };
  headers?: NamedMatch[];
  queryParams?: NamedMatch[];
  method?: string;
}

export interface HTTPRouteRule extends RouteRule {
  matches?: HTTPRouteMatch[];
  filters?: RouteFilter[];
  timeouts?: { request?: string; backendRequest?: string };
  retry?: { codes?: number[]; attempts?: number; backoff?: string };
  sessionPersistence?: SessionPersistence;
}

export interface GRPCRouteMatch {
  method?: { type: string; service?: string; method?: string };
  headers?: NamedMatch[];
}

export interface GRPCRouteRule extends RouteRule {
  matches?: GRPCRouteMatch[];
  filters?: RouteFilter[];
  sessionPersistence?: SessionPersistence;
}

export interface RouteObject<Rule extends RouteRule = RouteRule> extends NamespacedObject {
  spec: { parentRefs?: ParentRef[]; useDefaultGateways?: string; hostnames?: string[]; rules?: Rule[] };
}

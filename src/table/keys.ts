// The keys of the table's sections. Only this file knows their format.
import type { Route } from './route.ts';
import { ANY_HOST } from './upstream.ts';

const CLOSED_SUFFIX = '#closed';

export interface NamespacedName {
  namespace: string;
  name: string;
}

/** `namespace/name`: the key of a Filter or a Script, and how other keys name a Gateway, ListenerSet or backend. */
export function namespacedKey({ namespace, name }: NamespacedName): string {
  return `${namespace}/${name}`;
}

/** The name may hold a slash, because a reference can name an object that could never exist. */
export function parseNamespacedKey(key: string): NamespacedName {
  const [namespace = '', ...rest] = key.split('/');
  return { namespace, name: rest.join('/') };
}

export interface ListenerId {
  /** A `namespacedKey`. */
  gateway: string;
  /** The `namespacedKey` of the ListenerSet that declares the listener. Absent for a Gateway's own listener. */
  listenerSet?: string;
  name: string;
}

/** Such as `infra/public/https`, or `infra/public/shop/extra/https` for a listener of the ListenerSet `shop/extra`. */
export function listenerKey({ gateway, listenerSet, name }: ListenerId): string {
  return listenerSet ? `${gateway}/${listenerSet}/${name}` : `${gateway}/${name}`;
}

/** It accepts a `closedListenerKey` too. */
export function parseListenerKey(key: string): ListenerId {
  const parts = (isClosedListenerKey(key) ? key.slice(0, -CLOSED_SUFFIX.length) : key).split('/');
  return {
    gateway: parts.slice(0, 2).join('/'),
    listenerSet: parts.slice(2, -1).join('/') || undefined,
    name: parts.at(-1) ?? '',
  };
}

/** Whether a listener key is one of `gateway`'s. Unlike parsing, it allocates nothing. */
export function isListenerOf(key: string, gateway: string): boolean {
  return key[gateway.length] === '/' && key.startsWith(gateway);
}

/** The key of an invalid HTTP listener. No route attaches to it, so it keeps its hostname and answers 404. */
export function closedListenerKey(key: string): string {
  return key + CLOSED_SUFFIX;
}

export function isClosedListenerKey(key: string): boolean {
  return key.endsWith(CLOSED_SUFFIX);
}

/** Names a listener within its Gateway, for metrics and the page: `https`, or `shop/extra/https`. */
export function listenerLabel(key: string): string {
  const { listenerSet, name } = parseListenerKey(key);
  return listenerSet ? `${listenerSet}/${name}` : name;
}

/** A route has the same key in the table and among the statuses. */
export function routeKey({ kind, namespace, name }: Pick<Route, 'kind' | 'namespace' | 'name'>): string {
  return `${kind}/${namespace}/${name}`;
}

/** Routes name an upstream by key alone, so a key holds everything needed to build the upstream. */
export interface UpstreamId {
  kind: 'Service' | 'Upstream' | 'XBackend';
  /** The object's `namespacedKey`, which is also its key in the store. */
  object: string;
  /** Only a Service has one. */
  port?: number;
  /** An Upstream has one only for the UDP side of a wrapped port that also serves TCP. */
  transport?: string;
  /** Tells apart the upstreams of one Service port whose settings come from Ingresses. */
  variant?: string;
}

/** Such as `Service/shop/cart/80/TCP`, `Upstream/shop/legacy` or `XBackend/shop/payments`. */
export function upstreamKey({ kind, object, port, transport, variant }: UpstreamId): string {
  return [kind, object, port, transport, variant].filter((part) => part !== undefined).join('/');
}

/** No namespace has a capital letter, so no listener's key starts with a kind. */
export function isUpstreamKey(key: string): boolean {
  return /^(?:Service|Upstream|XBackend)\//.test(key);
}

export function parseUpstreamKey(key: string): UpstreamId {
  const [kind, namespace, name, ...rest] = key.split('/');
  const object = `${namespace}/${name}`;
  if (kind === 'Upstream' || kind === 'XBackend') return { kind, object, transport: rest[0] };
  return { kind: 'Service', object, port: Number(rest[0]), transport: rest[1], variant: rest[2] };
}

/** The key that all variants of one Service port have in common. Any other key stays as it is. */
export function withoutVariant(key: string): string {
  const { variant } = parseUpstreamKey(key);
  return variant === undefined ? key : key.slice(0, -variant.length - 1);
}

export function upstreamNamespace(key: string): string {
  return parseNamespacedKey(parseUpstreamKey(key).object).namespace;
}

/** The key of a namespace's Upstream `*`, which stands for the Upstream named after the request's host. */
export function anyHostKey(namespace: string): string {
  return upstreamKey({ kind: 'Upstream', object: namespacedKey({ namespace, name: ANY_HOST }) });
}

export function isAnyHostKey(key: string): boolean {
  return key.endsWith(`/${ANY_HOST}`);
}

/** The upstream that an `anyHostKey` leads to for `host`. */
export function upstreamKeyForHost(anyHostKey: string, host: string): string {
  return anyHostKey.slice(0, -ANY_HOST.length) + host;
}

/** Names a backend in logs, metrics and explanations, such as `shop/cart:80`. */
export function backendLabel({ namespace, name, port }: NamespacedName & { port?: number }): string {
  return `${namespace}/${name}${port === undefined ? '' : `:${port}`}`;
}

/** What a Gateway has to send to a backend. A BackendTLSPolicy can encrypt only `plaintext`. */
export type Payload = 'plaintext' | 'passthrough' | 'udp';

/** Records that a Gateway sends traffic to an upstream. */
export function backendUse(upstream: string, gateway: string, payload: Payload): string {
  return `${upstream} ${gateway} ${payload}`;
}

/** `backend` is an upstream key without port and transport. */
export function parseBackendUse(use: string): { backend: string; gateway: string; payload: Payload } {
  const [upstream = '', gateway = '', payload] = use.split(' ');
  const { kind, object } = parseUpstreamKey(upstream);
  return { backend: upstreamKey({ kind, object }), gateway, payload: payload as Payload };
}

// The keys of the table's sections. Only this file knows their format.
import type { Route } from './route.ts';
import { ANY_HOST } from './upstream.ts';

/** A route has the same key in the table and among the statuses. */
export function routeKey({ kind, namespace, name }: Pick<Route, 'kind' | 'namespace' | 'name'>): string {
  return `${kind}/${namespace}/${name}`;
}

/** Routes name an upstream by key alone, so a key says all that is needed to build it. */
export interface UpstreamId {
  kind: 'Service' | 'Upstream';
  /** The object's key in the store. */
  object: string;
  /** Of a Service. */
  port?: number;
  /** An Upstream has one only for the UDP side of a wrapped port that also serves TCP. */
  transport?: string;
}

/** Such as `Service/shop/cart/80/TCP` or `Upstream/shop/legacy`. */
export function upstreamKey({ kind, object, port, transport }: UpstreamId): string {
  return [kind, object, port, transport].filter((part) => part !== undefined).join('/');
}

export function parseUpstreamKey(key: string): UpstreamId {
  const [kind, namespace, name, ...rest] = key.split('/');
  const object = `${namespace}/${name}`;
  if (kind === 'Upstream') return { kind, object, transport: rest[0] };
  return { kind: 'Service', object, port: Number(rest[0]), transport: rest[1] };
}

/** Whether this is the key of the Upstream `*`, which stands for the Upstream named after the request's host. */
export function isAnyHostKey(key: string): boolean {
  return key.endsWith(`/${ANY_HOST}`);
}

/** The upstream that `anyHostKey` leads to for `host`. */
export function upstreamKeyForHost(anyHostKey: string, host: string): string {
  return anyHostKey.slice(0, -ANY_HOST.length) + host;
}

/** Says that a Gateway sends traffic to an upstream. */
export function backendUse(upstream: string, gateway: string): string {
  return `${upstream} ${gateway}`;
}

/** `backend` is a key without port and transport. */
export function parseBackendUse(use: string): { backend: string; gateway: string } {
  const [upstream = '', gateway = ''] = use.split(' ');
  const { kind, object } = parseUpstreamKey(upstream);
  return { backend: upstreamKey({ kind, object }), gateway };
}

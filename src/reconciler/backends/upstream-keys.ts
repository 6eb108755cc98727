// Routes name an upstream by key alone, so a key says all that is needed to build it. It starts with the backend's kind.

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

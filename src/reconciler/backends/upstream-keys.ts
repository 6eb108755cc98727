// Routes name an upstream by key alone, so a key says all that is needed to build it. It starts with the backend's kind.

export interface ServicePortId {
  /** The Service's key in the store. */
  service: string;
  port: number;
  transport: string;
}

/** Such as `Service/shop/cart/80/TCP`. */
export function upstreamKey({ service, port, transport }: ServicePortId): string {
  return `Service/${service}/${port}/${transport}`;
}

export function parseUpstreamKey(key: string): ServicePortId {
  const [, namespace, name, port, transport = ''] = key.split('/');
  return { service: `${namespace}/${name}`, port: Number(port), transport };
}

/** Says that a Gateway sends traffic to an upstream. */
export function backendUse(upstream: string, gateway: string): string {
  return `${upstream} ${gateway}`;
}

export function parseBackendUse(use: string): { service: string; gateway: string } {
  const [upstream = '', gateway = ''] = use.split(' ');
  return { service: parseUpstreamKey(upstream).service, gateway };
}

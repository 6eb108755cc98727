import type { Endpoint } from '../../../table/upstream.ts';
import type { EndpointSlice, Service, ServicePort, SliceEndpoint } from '../../resources/core.ts';

/**
 * The endpoints that may take new traffic. They come from one address family, so that a dual-stack Pod counts once:
 * the first, in the Service's order, that has any. Terminating endpoints are used only while none is ready.
 */
export function selectEndpoints(
  service: Service,
  port: ServicePort,
  slices: readonly EndpointSlice[],
  allowNames: boolean,
): Endpoint[] {
  const families = new Set([...(service.spec.ipFamilies ?? []), 'IPv4', 'IPv6', ...(allowNames ? ['FQDN'] : [])]);
  for (const usable of [isReady, isDraining]) {
    for (const family of families) {
      const ofFamily = slices.filter(({ addressType }) => addressType === family);
      const endpoints = collect(ofFamily, port, usable);
      if (endpoints.length > 0) return endpoints;
    }
  }
  return [];
}

function isReady({ conditions }: SliceEndpoint): boolean {
  return conditions?.ready !== false;
}

function isDraining({ conditions }: SliceEndpoint): boolean {
  return conditions?.terminating === true && conditions.serving !== false;
}

/** An endpoint can be in two slices while it moves between them. */
function collect(slices: EndpointSlice[], wanted: ServicePort, usable: (each: SliceEndpoint) => boolean): Endpoint[] {
  const found = new Map<string, Endpoint>();
  for (const slice of slices) {
    const port = slice.ports?.find(
      ({ name = '', protocol = 'TCP' }) => name === (wanted.name ?? '') && protocol === wanted.protocol,
    )?.port;
    if (!port) continue;
    for (const endpoint of slice.endpoints ?? []) {
      // Kubernetes defines no meaning for an endpoint's addresses after the first.
      const [host] = endpoint.addresses;
      if (host && usable(endpoint)) found.set(`${host} ${port}`, { host, port });
    }
  }
  return [...found].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, endpoint]) => endpoint);
}

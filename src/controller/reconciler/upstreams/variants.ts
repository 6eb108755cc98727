import type { Endpoint, Upstream } from '../../../table/upstream.ts';
import type { Service } from '../../resources/core.ts';

/** What an upstream key's `variant` stands for. The Service's policies go over it. */
export interface UpstreamVariant extends Pick<Upstream, 'balancing' | 'tls' | 'connectTimeout'> {
  /** Leaves the choice of a Pod to kube-proxy. */
  viaClusterIp?: true;
}

/** Its endpoints are never ejected. */
export function applyVariant(
  upstream: Upstream,
  { viaClusterIp, ...settings }: UpstreamVariant,
  service: Service | undefined,
  port: number,
): Upstream {
  const host = viaClusterIp && service?.spec.clusterIPs?.find((address) => address !== 'None');
  const kept = (endpoint: Endpoint): Endpoint => ({ ...endpoint, maxFails: 0 });
  const { endpoints, terminating } = host ? { endpoints: [{ host, port }], terminating: undefined } : upstream;
  return {
    ...settings,
    endpoints: endpoints.map(kept),
    terminating: terminating?.map(kept),
    tls: upstream.tls ?? settings.tls,
  };
}

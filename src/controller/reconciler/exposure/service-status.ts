// What a generated Service says about its Gateway's addresses and ports.
import type { Service } from '../../resources/core.ts';
import { quote } from '../../resources/problem.ts';
import type { PlannedPort } from '../gateways/plans.ts';
import { type AvailableAddresses, CLUSTER_SCOPE, statusAddress } from './addresses.ts';

/** `hostAddresses` are those of the nodes, and are absent unless the Gateway's proxies have host ports. */
export function availableAddresses(
  key: string,
  service: Service | undefined,
  type: string,
  hostAddresses: readonly string[] | undefined,
): AvailableAddresses {
  const cluster = (service?.spec.clusterIPs ?? [])
    .filter((ip) => ip !== 'None')
    .map((ip) => statusAddress(ip, CLUSTER_SCOPE));
  if (type !== 'LoadBalancer') {
    if (!hostAddresses) return { usual: cluster, cluster, advice: `see Service ${key} and the leader's log` };
    const usual = hostAddresses.map((ip) => statusAddress(ip));
    return { usual, cluster, advice: `see on which nodes DaemonSet ${key} has ready Pods` };
  }

  const ingress = service?.status?.loadBalancer?.ingress ?? [];
  const values = new Set(ingress.flatMap(({ ip, hostname }) => [ip || [], hostname || []].flat()));
  return {
    usual: [...values].map((value) => statusAddress(value)),
    cluster,
    advice: `see the events of Service ${key}, and check that the cluster has a load balancer that can provide it`,
  };
}

export function loadBalancerError(key: string, service: Service | undefined, wanted: PlannedPort): string | undefined {
  const error = (service?.status?.loadBalancer?.ingress ?? [])
    .flatMap(({ ports }) => ports ?? [])
    .find(({ port, protocol, error }) => port === wanted.port && protocol === wanted.transport && error)?.error;
  return error && `the load balancer reports ${quote(error)} for port ${wanted.port}; see the events of Service ${key}`;
}

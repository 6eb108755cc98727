import { isIP } from 'node:net';
import { shortHash } from '../../../base/short-hash.ts';
import type { Service } from '../../resources/core.ts';
import {
  type DesiredService,
  GATEWAY_ANNOTATION,
  MANAGED_BY,
  MANAGED_BY_LABEL,
} from '../../resources/gateway-service.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import { objectKey } from '../../resources/object.ts';
import type { Plan } from '../gateways/plans.ts';
import { type AddressRequest, CLUSTER_SCOPE, takesUsualAddress } from './addresses.ts';

const GATEWAY_NAME_LABEL = `${GATEWAY_GROUP}/gateway-name`;
/** The limit of both a Service's name and a label's value. */
const MAX_NAME_LENGTH = 63;

/** Always hashed: `a-b/c` and `a/b-c` would otherwise give the same name. */
export function serviceName(gatewayKey: string): string {
  return truncateWithHash(`headgate-${gatewayKey.replace(/[^a-z0-9]/g, '-')}`, gatewayKey);
}

/** A Gateway that asks only for cluster addresses must not be exposed outside the cluster. */
export function serviceTypeFor(
  requests: readonly AddressRequest[],
  usualType: DesiredService['type'],
): DesiredService['type'] {
  return wantsUsual(requests) ? usualType : 'ClusterIP';
}

/**
 * A Gateway that cannot be served gets no Service, but keeps the one that it has, so that a temporary mistake does not
 * release its load balancer's address.
 */
export function desiredService(
  { gateway, ports }: Plan,
  usualType: DesiredService['type'],
  existing: Service | undefined,
): DesiredService | undefined {
  const { metadata, spec, gatewayClass, rejections } = gateway;
  const requests = spec.addresses ?? [];
  const wantsCluster = requests.some(({ routability }) => routability === CLUSTER_SCOPE);
  if (!existing && (rejections.length > 0 || ports.length === 0 || !(wantsUsual(requests) || wantsCluster)))
    return undefined;

  const key = objectKey(metadata);
  const type = serviceTypeFor(requests, usualType);
  const balanced = type === 'LoadBalancer';
  const wantedPorts = ports.map(({ transport, port }) => ({ protocol: transport, port }));
  return {
    name: serviceName(key),
    type,
    labels: {
      ...spec.infrastructure?.labels,
      [MANAGED_BY_LABEL]: MANAGED_BY,
      [GATEWAY_NAME_LABEL]: labelValue(metadata.name),
    },
    annotations: { ...spec.infrastructure?.annotations, [GATEWAY_ANNOTATION]: key },
    ports: (wantedPorts.length > 0 ? wantedPorts : (existing?.spec.ports ?? []))
      .map(servicePort)
      .sort((a, b) => a.port - b.port || a.protocol.localeCompare(b.protocol)),
    loadBalancerIP: balanced ? firstIp(requests.filter(takesUsualAddress)) : undefined,
    clusterIP: firstIp(
      requests.filter((request) => request.routability === CLUSTER_SCOPE || (!balanced && takesUsualAddress(request))),
    ),
    gatewayClass,
  };
}

function wantsUsual(requests: readonly AddressRequest[]): boolean {
  return requests.length === 0 || requests.some(takesUsualAddress);
}

function servicePort({ protocol, port }: { protocol: string; port: number }): DesiredService['ports'][number] {
  return { name: `${protocol.toLowerCase()}-${port}`, port, protocol: protocol === 'UDP' ? 'UDP' : 'TCP' };
}

/** A Service can ask for one address of each kind. */
function firstIp(requests: readonly AddressRequest[]): string | undefined {
  return requests.find(({ type, value = '' }) => type === 'IPAddress' && isIP(value))?.value;
}

function labelValue(name: string): string {
  return name.length > MAX_NAME_LENGTH ? truncateWithHash(name, name) : name;
}

function truncateWithHash(readable: string, identity: string): string {
  const suffix = `-${shortHash(identity)}`;
  return readable.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
}

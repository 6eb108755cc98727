import { isIP } from 'node:net';
import type { Service } from '../../resources/core.ts';
import { PROXY_METRICS_PORT } from '../../resources/dedicated-proxy.ts';
import type { ParametersSpec, ServiceType } from '../../resources/gateway-parameters.ts';
import type { DesiredPort, DesiredService } from '../../resources/gateway-service.ts';
import { ANNOTATIONS } from '../../resources/generated.ts';
import { splitKey } from '../../resources/object.ts';
import type { Problem } from '../../resources/problem.ts';
import type { Plan } from '../gateways/plans.ts';
import { type AddressRequest, CLUSTER_SCOPE, hasSupportedRoutability, takesUsualAddress } from './addresses.ts';
import { dedicatedMarks, generatedMarks, ownedBy, proxySelector } from './generated-metadata.ts';
import { hostPortsOf } from './pod-template.ts';
import { cannotChange, optionalFields } from './service-fields.ts';

export interface ServiceContext {
  /** The Service's `objectKey`. */
  key: string;
  existing: Service | undefined;
  /** If the parameters name no type. */
  usualType: ServiceType;
  controllerName: string;
}

/** A dedicated proxy serves its metrics on this port, which must not be opened to clients. */
export function isMetricsPort(protocol: string, port: number): boolean {
  return protocol === 'TCP' && port === PROXY_METRICS_PORT;
}

/**
 * A Gateway that cannot be served gets no Service, but keeps the one that it has, so that a temporary mistake does not
 * release its load balancer's address. The problems are changes that the Service cannot take.
 */
export function desiredService(
  { gateway, ports }: Plan,
  parameters: ParametersSpec,
  { key, existing, usualType, controllerName }: ServiceContext,
): { service: DesiredService; problems: Problem[] } | undefined {
  const { service: wanted = {}, clients, tls, accessLog } = parameters;
  const dedicated = parameters.proxy?.mode === 'Dedicated';
  const requests = gateway.spec.addresses ?? [];
  const listening = ports
    .map(({ transport, port }) => ({ protocol: transport, port }))
    .filter(({ protocol, port }) => !(dedicated && isMetricsPort(protocol, port)));
  const servable = gateway.rejections.length === 0 && listening.length > 0;
  if (!hasSupportedRoutability(requests) || (!existing && !servable)) return undefined;

  // A Gateway that asks only for cluster addresses must not be exposed outside the cluster.
  const wantsUsual = requests.length === 0 || requests.some(takesUsualAddress);
  const type = wantsUsual ? (wanted.type ?? usualType) : 'ClusterIP';
  const balanced = type === 'LoadBalancer';
  const { fields, problems } = optionalFields(wanted, type, requests, existing);

  const usualIsCluster = !balanced && !(dedicated && hostPortsOf(parameters.proxy).length > 0);
  const clusterIP = firstIp(
    requests.filter(
      (request) => request.routability === CLUSTER_SCOPE || (usualIsCluster && takesUsualAddress(request)),
    ),
  );
  const current = existing?.spec.clusterIPs?.[0];
  const pinned = balanced && existing?.spec.type === 'LoadBalancer';
  if (pinned && clusterIP && clusterIP !== current)
    problems.push(cannotChange(existing, 'clusterIP', current, clusterIP));

  const { labels, annotations } = (dedicated ? dedicatedMarks : generatedMarks)(gateway, controllerName, wanted);
  if (gateway.settings) annotations[ANNOTATIONS.listenerParameters] = JSON.stringify({ clients, tls, accessLog });
  const { namespace = '', name } = splitKey(key);
  const service: DesiredService = {
    namespace,
    name,
    type,
    labels,
    annotations,
    ports: (listening.length > 0 ? listening : (existing?.spec.ports ?? []))
      .map((port) => servicePort(port, type === 'ClusterIP' ? [] : wanted.ports))
      .sort((a, b) => a.port - b.port || a.protocol.localeCompare(b.protocol)),
    optional: fields,
    loadBalancerIP: balanced ? firstIp(requests.filter(takesUsualAddress)) : undefined,
    clusterIP: pinned ? undefined : clusterIP,
    dedicated: dedicated ? { selector: proxySelector(gateway), owner: ownedBy(gateway) } : undefined,
  };
  return { service, problems };
}

function servicePort(
  { protocol, port }: { protocol: string; port: number },
  fixed: NonNullable<ParametersSpec['service']>['ports'] = [],
): DesiredPort {
  return {
    name: `${protocol.toLowerCase()}-${port}`,
    port,
    protocol: protocol === 'UDP' ? 'UDP' : 'TCP',
    nodePort: fixed.find((each) => each.port === port && (each.protocol ?? 'TCP') === protocol)?.nodePort,
  };
}

/** A Service can ask for one address of each kind. */
function firstIp(requests: readonly AddressRequest[]): string | undefined {
  return requests.find(({ type, value = '' }) => type === 'IPAddress' && isIP(value))?.value;
}

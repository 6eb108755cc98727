// The optional fields of a Gateway's Service. One that cannot change keeps its value, and the difference is reported:
// only a new Service could have the other value, and that would release the address.
import { isIP } from 'node:net';
import type { Service } from '../../resources/core.ts';
import type { IpFamily, ServiceParameters, ServiceType } from '../../resources/gateway-parameters.ts';
import type { OptionalServiceFields } from '../../resources/gateway-service.ts';
import { ANNOTATIONS } from '../../resources/generated.ts';
import { objectKey } from '../../resources/object.ts';
import { type Problem, quote } from '../../resources/problem.ts';
import type { AddressRequest } from './addresses.ts';

interface Fields {
  fields: OptionalServiceFields;
  problem?: Problem;
}

/** Fields that do not apply to `type` are left out, so that a class can set them for its load balancers alone. */
export function optionalFields(
  wanted: ServiceParameters,
  type: ServiceType,
  requests: readonly AddressRequest[],
  existing: Service | undefined,
): { fields: OptionalServiceFields | undefined; problems: Problem[] } {
  const parts = [familyFields(wanted, requests, existing)];
  if (type !== 'ClusterIP') parts.push({ fields: { externalTrafficPolicy: wanted.externalTrafficPolicy } });
  if (type === 'LoadBalancer') parts.push(loadBalancerFields(wanted, existing));
  const entries = parts.flatMap(({ fields }) => Object.entries(fields)).filter(([, value]) => value !== undefined);
  return {
    fields: entries.length > 0 ? Object.fromEntries(entries) : undefined,
    problems: parts.flatMap(({ problem }) => problem ?? []),
  };
}

export function cannotChange({ metadata }: Service, field: string, from?: string, to?: string): Problem {
  const [before, after] = [from, to].map((value) => (value === undefined ? 'none' : quote(value)));
  return {
    reason: 'Invalid',
    cause: `${field} of Service ${objectKey(metadata)} cannot change from ${before} to ${after}; undo the change, or delete that Service to get a new one with another address`,
    consequence: 'the Gateway keeps its address',
  };
}

function loadBalancerFields(wanted: ServiceParameters, existing: Service | undefined): Fields {
  const { loadBalancerClass, loadBalancerSourceRanges, allocateLoadBalancerNodePorts } = wanted;
  const fields = { loadBalancerClass, loadBalancerSourceRanges, allocateLoadBalancerNodePorts };
  if (existing?.spec.type !== 'LoadBalancer') return { fields };
  const current = existing.spec.loadBalancerClass;
  const managed = existing.metadata.annotations?.[ANNOTATIONS.managedFields]?.split(',').includes('loadBalancerClass');
  // Some clouds set a class by admission webhook on every Service that has none.
  if (loadBalancerClass === current || (!loadBalancerClass && !managed)) return { fields };
  return {
    fields: { ...fields, loadBalancerClass: managed ? current : undefined },
    problem: cannotChange(existing, 'loadBalancerClass', current, loadBalancerClass),
  };
}

function familyFields(
  { ipFamilies, ipFamilyPolicy }: ServiceParameters,
  requests: readonly AddressRequest[],
  existing: Service | undefined,
): Fields {
  const current = existing?.spec.ipFamilies;
  if (ipFamilies && existing && current && ipFamilies[0] !== current[0]) {
    return { fields: {}, problem: cannotChange(existing, 'The first of ipFamilies', current[0], ipFamilies[0]) };
  }
  const asked = ipFamilies ?? familiesOf(requests);
  if (ipFamilies || (!existing && asked.length > 0)) {
    const policy = ipFamilyPolicy ?? (asked.length > 1 ? 'RequireDualStack' : 'SingleStack');
    // Under a dual-stack policy the API server adds the second family, and refuses to have it taken away.
    const added = policy !== 'SingleStack' && current && current.length > asked.length;
    return { fields: { ipFamilies: added ? current : asked, ipFamilyPolicy: policy } };
  }
  // Unlike RequireDualStack, this is never refused, so the Service's other changes still go through.
  const lacksOne = current && asked.some((family) => !current.includes(family));
  return { fields: { ipFamilyPolicy: ipFamilyPolicy ?? (lacksOne ? 'PreferDualStack' : undefined) } };
}

function familiesOf(requests: readonly AddressRequest[]): IpFamily[] {
  const versions = requests.flatMap(({ type, value = '' }) => (type === 'IPAddress' && isIP(value)) || []);
  return [...new Set(versions)].map((version) => (version === 6 ? 'IPv6' : 'IPv4'));
}

import type { Collection } from '../../collections/collection.ts';
import { Index } from '../../collections/collection-index.ts';
import type { Fetch } from '../../collections/derived.ts';
import type { ServicePort } from '../../resources/core.ts';
import type { BackendTLSPolicy } from '../../resources/gateway.ts';
import { compareAge, objectKey } from '../../resources/object.ts';

export interface PolicyTarget {
  /** Its place in `targetRefs`. */
  index: number;
  key: string;
  /** The Service's key in the store. */
  service: string;
  portName?: string;
}

export function indexPolicyTargets(policies: Collection<BackendTLSPolicy>): Index<BackendTLSPolicy> {
  return new Index(policies, (policy) => targetsOf(policy).map(({ key }) => key));
}

/** Targets of other kinds are for other controllers: no route of ours can use one. */
export function targetsOf({ metadata, spec }: BackendTLSPolicy): PolicyTarget[] {
  return spec.targetRefs.flatMap(({ group, kind, name, sectionName: portName }, index) => {
    if (group !== '' || kind !== 'Service') return [];
    const service = objectKey({ namespace: metadata.namespace, name });
    return [{ index, key: targetKey(service, portName), service, portName }];
  });
}

/** The targets that cover a port, the more specific first. */
export function targetKeysOfPort(service: string, { name }: ServicePort): string[] {
  return name ? [targetKey(service, name), service] : [service];
}

/** The key of a target's oldest policy. It wins even if it is invalid, so a mistake never hands over to another. */
export function winningPolicy(byTarget: Index<BackendTLSPolicy>, target: string, fetch: Fetch): string | undefined {
  const [oldest] = fetch.lookup(byTarget, target).sort(compareAge);
  return oldest && objectKey(oldest.metadata);
}

function targetKey(service: string, portName: string | undefined): string {
  return portName ? `${service}#${portName}` : service;
}

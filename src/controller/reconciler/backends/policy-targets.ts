import { type UpstreamId, upstreamKey } from '../../../table/keys.ts';
import type { Collection } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { ServicePort } from '../../resources/core.ts';
import type { BackendTLSPolicy } from '../../resources/gateway.ts';
import { HEADGATE_GROUP } from '../../resources/names.ts';
import { compareAge, objectKey } from '../../resources/object.ts';

export interface PolicyTarget {
  /** Its index in `targetRefs`. */
  index: number;
  key: string;
  kind: UpstreamId['kind'];
  /** The object's key in the store. */
  object: string;
  portName?: string;
}

export function indexPolicyTargets(policies: Collection<BackendTLSPolicy>): Index<BackendTLSPolicy> {
  return new Index(policies, (policy) => targetsOf(policy).map(({ key }) => key));
}

/** Targets of other kinds are for other controllers: no route of ours can use one. */
export function targetsOf({ metadata, spec }: BackendTLSPolicy): PolicyTarget[] {
  return spec.targetRefs.flatMap(({ group, kind, name, sectionName: portName }, index): PolicyTarget[] => {
    const ours = (group === '' && kind === 'Service') || (group === HEADGATE_GROUP && kind === 'Upstream');
    if (!ours) return [];
    const object = objectKey({ namespace: metadata.namespace, name });
    return [{ index, key: targetKey(kind, object, portName), kind, object, portName }];
  });
}

/** The targets that cover a port, the more specific first. */
export function targetKeysOfPort(service: string, { name }: ServicePort): string[] {
  return (name ? [name, undefined] : [undefined]).map((portName) => targetKey('Service', service, portName));
}

/** The key of a target's oldest policy. It wins even if it is invalid, so a mistake never activates another policy. */
export function winningPolicy(byTarget: Index<BackendTLSPolicy>, target: string, fetch: Fetch): string | undefined {
  const [oldest] = fetch.lookup(byTarget, target).sort(compareAge);
  return oldest && objectKey(oldest.metadata);
}

function targetKey(kind: UpstreamId['kind'], object: string, portName: string | undefined): string {
  return `${upstreamKey({ kind, object })}${portName ? `#${portName}` : ''}`;
}

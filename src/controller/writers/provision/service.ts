// Computes a generated Service from the desired state and the live object. Pure.
import type { ApiObject } from '../../kube/api.ts';
import {
  type DesiredService,
  GATEWAY_ANNOTATION,
  MANAGED_BY,
  MANAGED_BY_LABEL,
} from '../../resources/gateway-service.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';

export interface LivePort {
  name?: string;
  port: number;
  protocol: string;
  targetPort?: number | string;
  nodePort?: number;
}

interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

/** The fields of a Service that we set or read. A patch leaves the rest alone. */
export interface ServiceFields {
  metadata: {
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    ownerReferences?: OwnerReference[];
  };
  spec: {
    type?: string;
    selector?: Record<string, string>;
    ports?: LivePort[];
    loadBalancerIP?: string;
    clusterIP?: string;
  };
}

export type LiveService = ApiObject & ServiceFields;

/** These annotations list the keys that we set, so that we can remove ours without touching another tool's. */
const OWN_LABELS = 'headgate.dev/managed-labels';
const OWN_ANNOTATIONS = 'headgate.dev/managed-annotations';

export function isGenerated({ metadata }: ServiceFields): boolean {
  return metadata.labels?.[MANAGED_BY_LABEL] === MANAGED_BY && metadata.annotations?.[GATEWAY_ANNOTATION] !== undefined;
}

export function samePort(a: Pick<LivePort, 'port' | 'protocol'>, b: Pick<LivePort, 'port' | 'protocol'>): boolean {
  return a.port === b.port && a.protocol === b.protocol;
}

/** `targetPorts` runs parallel to `desired.ports`. */
export function mergeService(
  live: ServiceFields | undefined,
  desired: DesiredService,
  selector: Record<string, string>,
  targetPorts: readonly number[],
): ServiceFields {
  const { labels, annotations, ownerReferences } = live?.metadata ?? {};
  const record = { [OWN_LABELS]: keyList(desired.labels), [OWN_ANNOTATIONS]: keyList(desired.annotations) };
  return {
    metadata: {
      ...live?.metadata,
      labels: { ...without(labels, annotations?.[OWN_LABELS]), ...desired.labels },
      annotations: { ...without(annotations, annotations?.[OWN_ANNOTATIONS]), ...desired.annotations, ...record },
      ownerReferences: mergeOwners(ownerReferences ?? [], desired.gatewayClass),
    },
    spec: {
      ...live?.spec,
      type: desired.type,
      selector,
      loadBalancerIP: desired.loadBalancerIP,
      clusterIP: live ? live.spec.clusterIP : desired.clusterIP,
      ports: desired.ports.map((port, i) => {
        const before = live?.spec.ports?.find((candidate) => samePort(candidate, port));
        const nodePort = desired.type === 'ClusterIP' ? undefined : before?.nodePort;
        return { ...before, ...port, targetPort: targetPorts[i], nodePort };
      }),
    },
  };
}

function keyList(map: Record<string, string>): string {
  return Object.keys(map).sort().join(',');
}

function without(map: Record<string, string> = {}, keys = ''): Record<string, string> {
  const dropped = new Set(keys.split(','));
  return Object.fromEntries(Object.entries(map).filter(([key]) => !dropped.has(key)));
}

function mergeOwners(
  owners: OwnerReference[],
  { name, uid }: DesiredService['gatewayClass'],
): OwnerReference[] | undefined {
  const merged = owners.filter((owner) => owner.kind !== 'GatewayClass' || owner.uid === uid);
  if (uid && !merged.some((owner) => owner.uid === uid)) {
    merged.push({ apiVersion: `${GATEWAY_GROUP}/v1`, kind: 'GatewayClass', name, uid });
  }
  return merged.length > 0 ? merged : undefined;
}

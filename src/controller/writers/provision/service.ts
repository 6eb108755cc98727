// Computes a generated Service from the desired state and the live object. Pure.
import type { ApiObject } from '../../kube/api.ts';
import type { Service } from '../../resources/core.ts';
import type { DesiredService, OptionalServiceFields } from '../../resources/gateway-service.ts';
import { ANNOTATIONS, type OwnerReference } from '../../resources/generated.ts';

export interface LivePort {
  name?: string;
  port: number;
  protocol: string;
  targetPort?: number | string;
  nodePort?: number;
}

/** The fields of a Service that we set or read. A patch leaves the rest alone. */
export interface ServiceFields {
  metadata: {
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    ownerReferences?: OwnerReference[];
  };
  spec: OptionalServiceFields & {
    type?: string;
    selector?: Record<string, string>;
    ports?: LivePort[];
    loadBalancerIP?: string;
    clusterIP?: string;
    clusterIPs?: string[];
  };
}

export type LiveService = ApiObject & ServiceFields & Pick<Service, 'status'>;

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
  const { labels, annotations = {} } = live?.metadata ?? {};
  const record = {
    [ANNOTATIONS.managedLabels]: keyList(desired.labels),
    [ANNOTATIONS.managedAnnotations]: keyList(desired.annotations),
    ...(desired.optional && { [ANNOTATIONS.managedFields]: keyList(desired.optional) }),
  };
  const stale = [annotations[ANNOTATIONS.managedAnnotations], ANNOTATIONS.managedFields, ANNOTATIONS.retireAfter];
  const owners = [
    ...(otherOwners(live) ?? []).filter(({ kind }) => kind !== 'Gateway'),
    desired.dedicated?.owner ?? [],
  ].flat();
  return {
    metadata: {
      ...live?.metadata,
      labels: { ...without(labels, annotations[ANNOTATIONS.managedLabels]), ...desired.labels },
      annotations: { ...without(annotations, stale.join(',')), ...desired.annotations, ...record },
      ownerReferences: owners.length > 0 ? owners : undefined,
    },
    spec: {
      // The API server keeps the IP families of a Service that stops naming them, so no address goes this way.
      ...without(live?.spec, annotations[ANNOTATIONS.managedFields]),
      ...desired.optional,
      type: desired.type,
      selector,
      loadBalancerIP: desired.loadBalancerIP,
      clusterIP: live ? live.spec.clusterIP : desired.clusterIP,
      ports: desired.ports.map((port, i) => {
        const before = live?.spec.ports?.find((candidate) => samePort(candidate, port));
        const nodePort = desired.type === 'ClusterIP' ? undefined : (port.nodePort ?? before?.nodePort);
        return { ...before, ...port, targetPort: targetPorts[i], nodePort };
      }),
    },
  };
}

/** A Service that goes on as it is, apart from the time at which it will be deleted. */
export function retainService(live: ServiceFields, retireAfter: string | undefined): ServiceFields {
  const annotations = {
    ...without(live.metadata.annotations, ANNOTATIONS.retireAfter),
    ...(retireAfter && { [ANNOTATIONS.retireAfter]: retireAfter }),
  };
  return { metadata: { ...live.metadata, annotations, ownerReferences: otherOwners(live) }, spec: live.spec };
}

/** In format version 1 the GatewayClass is an owner, so Kubernetes would delete every load balancer with it. */
function otherOwners(live: ServiceFields | undefined): OwnerReference[] | undefined {
  const owners = live?.metadata.ownerReferences?.filter(({ kind }) => kind !== 'GatewayClass');
  return owners?.length ? owners : undefined;
}

function keyList(map: object): string {
  return Object.keys(map).sort().join(',');
}

function without<T>(map: { [key: string]: T } | undefined, keys?: string): Record<string, T>;
function without<T extends object>(map: T | undefined, keys?: string): Partial<T>;
function without(map: object = {}, keys = ''): object {
  const dropped = new Set(keys.split(','));
  return Object.fromEntries(Object.entries(map).filter(([key]) => !dropped.has(key)));
}

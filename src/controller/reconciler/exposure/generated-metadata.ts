import { PROXY_NAME, PROXY_NAME_LABEL } from '../../resources/dedicated-proxy.ts';
import type { Gateway } from '../../resources/gateway.ts';
import {
  ANNOTATIONS,
  CLASS_NAME_LABEL,
  GATEWAY_NAME_LABEL,
  labelValue,
  MANAGED_BY,
  MANAGED_BY_LABEL,
  type OwnerReference,
} from '../../resources/generated.ts';
import { CONTROLLER_NAME, GATEWAY_GROUP } from '../../resources/names.ts';
import { objectKey } from '../../resources/object.ts';

export type Marks = Record<'labels' | 'annotations', Record<string, string>>;

const RESERVED: ReadonlySet<string> = new Set(Object.values(ANNOTATIONS));

/** The Gateway's `infrastructure` goes over `under`, and what marks the object as ours goes over both. */
export function generatedMarks({ metadata, spec }: Gateway, controllerName: string, under: Partial<Marks> = {}): Marks {
  const annotations = Object.entries({ ...under.annotations, ...spec.infrastructure?.annotations });
  return {
    labels: {
      ...under.labels,
      ...spec.infrastructure?.labels,
      [MANAGED_BY_LABEL]: MANAGED_BY,
      [GATEWAY_NAME_LABEL]: labelValue(metadata.name),
    },
    annotations: {
      ...Object.fromEntries(annotations.filter(([key]) => !RESERVED.has(key))),
      [ANNOTATIONS.gateway]: objectKey(metadata),
      ...(controllerName !== CONTROLLER_NAME && { [ANNOTATIONS.controller]: controllerName }),
    },
  };
}

/** For the objects in the Gateway's own namespace, as GEP-1762 asks. */
export function dedicatedMarks(gateway: Gateway, controllerName: string, under?: Partial<Marks>): Marks {
  const { labels, annotations } = generatedMarks(gateway, controllerName, under);
  const className = labelValue(gateway.spec.gatewayClassName);
  return { labels: { ...labels, ...proxySelector(gateway), [CLASS_NAME_LABEL]: className }, annotations };
}

export function proxySelector({ metadata }: Gateway): Record<string, string> {
  return { [PROXY_NAME_LABEL]: PROXY_NAME, [GATEWAY_NAME_LABEL]: labelValue(metadata.name) };
}

export function ownedBy({ metadata: { name, uid } }: Gateway): OwnerReference | undefined {
  return uid ? { apiVersion: `${GATEWAY_GROUP}/v1`, kind: 'Gateway', name, uid, controller: true } : undefined;
}

// How the objects that Headgate generates for a Gateway are named and recognised.
import { shortHash } from '../../base/short-hash.ts';
import { CONTROLLER_NAME, GATEWAY_GROUP } from './names.ts';
import { type Metadata, objectKey, splitKey } from './object.ts';

export const MANAGED_BY_LABEL = 'app.kubernetes.io/managed-by';
export const MANAGED_BY = 'headgate';
export const GATEWAY_NAME_LABEL = `${GATEWAY_GROUP}/gateway-name`;
export const CLASS_NAME_LABEL = `${GATEWAY_GROUP}/gateway-class-name`;

/** Headgate reads these back, so a Gateway's own annotations may not set them. */
export const ANNOTATIONS = {
  /** The Gateway's `namespace/name`, which may be too long for a label. */
  gateway: 'headgate.dev/gateway',
  /** The `controllerName` of the install. Absent for the default one. */
  controller: 'headgate.dev/controller',
  /** The last valid `ListenerParameters` as JSON, so that a replica that starts later can serve with them. */
  listenerParameters: 'headgate.dev/listener-parameters',
  /** When a Service that a change of mode has replaced will be deleted. */
  retireAfter: 'headgate.dev/retire-after',
  /** These list what we set, so that we can remove it without touching what another tool set. */
  managedLabels: 'headgate.dev/managed-labels',
  managedAnnotations: 'headgate.dev/managed-annotations',
  managedFields: 'headgate.dev/managed-fields',
} as const;

/** The limit of both a Service's name and a label's value. */
const MAX_NAME_LENGTH = 63;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

/** The key of the Gateway that this install generated the object for. It counts only where that object belongs. */
export function generatedFor(
  { labels, annotations = {} }: Pick<Metadata, 'labels' | 'annotations'>,
  controllerName: string,
): string | undefined {
  if (labels?.[MANAGED_BY_LABEL] !== MANAGED_BY) return undefined;
  const ours = (annotations[ANNOTATIONS.controller] ?? CONTROLLER_NAME) === controllerName;
  return ours ? annotations[ANNOTATIONS.gateway] : undefined;
}

/** In Headgate's namespace. Always hashed: `a-b/c` and `a/b-c` would otherwise give the same name. */
export function sharedServiceName(gatewayKey: string): string {
  return truncateWithHash(`headgate-${hyphenate(gatewayKey)}`, gatewayKey);
}

/** Of every object of a Gateway's own proxies. It must be valid for a Service, which allows less than a Gateway. */
export function dedicatedName(gatewayName: string): string {
  const plain = `${gatewayName}-headgate`;
  if (/^[a-z][a-z0-9-]*$/.test(plain) && plain.length <= MAX_NAME_LENGTH) return plain;
  return truncateWithHash(`headgate-${hyphenate(gatewayName)}`, gatewayName);
}

export function dedicatedKey(gatewayKey: string): string {
  const { namespace, name } = splitKey(gatewayKey);
  return objectKey({ namespace, name: dedicatedName(name) });
}

export function labelValue(name: string): string {
  return name.length > MAX_NAME_LENGTH ? truncateWithHash(name, name) : name;
}

function hyphenate(text: string): string {
  return text.replace(/[^a-z0-9]/g, '-');
}

function truncateWithHash(readable: string, identity: string): string {
  const suffix = `-${shortHash(identity)}`;
  return readable.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
}

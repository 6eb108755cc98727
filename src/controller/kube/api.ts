import { KINDS, type Kind } from '../resources/kinds.ts';
import type { Metadata } from '../resources/object.ts';

/** An object as the API server sends it. */
export interface ApiObject {
  metadata: Metadata & { resourceVersion: string; deletionTimestamp?: string };
  status?: unknown;
}

export interface ApiResource {
  group: string;
  version: string;
  plural: string;
}

/** The target of a call: enough to build its path, and to name the RBAC rule that it needs. */
export interface Target extends ApiResource {
  namespace?: string;
  name?: string;
  subresource?: string;
}

export type Verb = 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete';

export function resourceOf(kind: Kind, version = 'v1'): ApiResource {
  return { group: KINDS[kind].group, version, plural: KINDS[kind].plural };
}

export function crdName(kind: Kind): string {
  return `${KINDS[kind].plural}.${KINDS[kind].group}`;
}

export function pathOf({ group, version, namespace, plural, name, subresource }: Target): string {
  const root = group ? ['apis', group, version] : ['api', version];
  const segments = [...root, ...(namespace ? ['namespaces', namespace] : []), plural, name, subresource];
  return segments.map((segment) => (segment ? `/${encodeURIComponent(segment)}` : '')).join('');
}

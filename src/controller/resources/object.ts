/** The part of an object's metadata that decides results. `resourceVersion` is left out, as a status write changes it. */
export interface Metadata {
  name: string;
  /** Absent on cluster-scoped kinds. */
  namespace?: string;
  uid?: string;
  generation?: number;
  creationTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface ClusterObject {
  metadata: Metadata;
}

export interface NamespacedObject {
  metadata: Metadata & { namespace: string };
}

export interface LocalReference {
  group: string;
  kind: string;
  name: string;
}

export interface Reference extends LocalReference {
  namespace?: string;
}

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** An object's key in the store: `namespace/name`, or `name` for a cluster-scoped kind. */
export function objectKey({ namespace, name }: { namespace?: string; name: string }): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The inverse of `objectKey`. */
export function splitKey(key: string): { namespace?: string; name: string } {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** The Gateway API's tie-breaker: the oldest object first, then by `namespace/name`. */
export function compareAge(a: ClusterObject, b: ClusterObject): number {
  const left = `${a.metadata.creationTimestamp ?? ''} ${objectKey(a.metadata)}`;
  const right = `${b.metadata.creationTimestamp ?? ''} ${objectKey(b.metadata)}`;
  return left < right ? -1 : Number(left > right);
}

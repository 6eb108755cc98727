// The objects that a manifest names, apart from its parents.
import type { FieldPath } from '../../controller/resources/field-path.ts';
import { KIND_NAMES, KINDS, type Kind } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { fieldsOf, isMapping, textAt, valueAt } from '../../controller/schemas/fields.ts';
import { nearest } from '../../controller/schemas/spelling.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';

export interface ObjectReference {
  path: FieldPath;
  kind: Kind;
  key: string;
  name: string;
  namespace: string;
  /** Otherwise it is the referrer's own. */
  namesNamespace: boolean;
  port?: number;
  sectionName?: string;
}

/** `service` is an Upstream's. */
const REFERENCE_FIELDS: ReadonlySet<unknown> = new Set([
  ...['backendRef', 'backendRefs', 'service', 'extensionRef', 'targetRefs', 'parametersRef'],
  ...['certificateRefs', 'caCertificateRefs', 'clientCertificateRef'],
]);

export function referencesOf({ kind: referrer, object }: Pick<Manifest, 'kind' | 'object'>): ObjectReference[] {
  if (referrer === 'Ingress' || referrer === 'Filter') return [];
  return [...fieldsOf(valueAt(object, 'spec'), ['spec'])].flatMap(([path, ref]): ObjectReference | [] => {
    if (!isMapping(ref) || !REFERENCE_FIELDS.has(path.findLast((step) => typeof step === 'string'))) return [];
    const kind = KIND_NAMES.find((it) => it === (ref.kind ?? 'Service') && KINDS[it].group === (ref.group ?? ''));
    const [name, written] = [textAt(ref, 'name'), textAt(ref, 'namespace')];
    const namespace = written ?? object.metadata.namespace;
    if (!kind || !name || !namespace || !KINDS[kind].namespaced) return [];
    const port = typeof ref.port === 'number' ? ref.port : undefined;
    const sectionName = textAt(ref, 'sectionName');
    const key = objectKey({ namespace, name });
    return { path, kind, key, name, namespace, namesNamespace: written !== undefined, port, sectionName };
  });
}

/** The end of a note on a missing object, if its namespace has one with a similar name. */
export function orDidYouMean(manifests: ManifestSet, { kind, namespace, name }: ObjectReference): string {
  const names = manifests
    .inUse(kind)
    .flatMap(({ object: { metadata } }) => (metadata.namespace === namespace ? metadata.name : []));
  const meant = nearest(name, names);
  return meant ? `; or did you mean ${meant}?` : '';
}

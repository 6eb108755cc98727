import type { FieldPath } from '../../resources/field-path.ts';
import { KIND_NAMES, KINDS, type Kind } from '../../resources/kinds.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import { objectKey } from '../../resources/object.ts';
import { type FieldError, isMapping, type Mapping } from '../../schemas/fields.ts';
import { nearest } from '../../schemas/spelling.ts';
import type { KindVersion } from '../../schemas/validator.ts';

export const NOT_AN_OBJECT = 'expected an object with apiVersion and kind';

const GROUPS = [...new Set(KIND_NAMES.map((kind) => KINDS[kind].group))];

function wrongVersion(kind: Kind): FieldError {
  const { group, versions } = KINDS[kind];
  const choices = versions.map((version) => (group ? `${group}/${version}` : version));
  return { path: ['apiVersion'], message: `must be ${choices.join(' or ')} for kind ${kind}` };
}

/**
 * Returns a document's kind, or `undefined` if it is not one that we read, such as a Deployment, another project's
 * Gateway or a chart's values. A likely typo is an error, because ignoring it would silently drop a route.
 */
export function identify(document: Mapping, kinds: readonly Kind[]): KindVersion | FieldError | undefined {
  const { apiVersion, kind } = document;
  if (typeof kind !== 'string' || typeof apiVersion !== 'string') {
    const meant = ('metadata' in document && (apiVersion ?? kind ?? document.spec)) || isOneOf(kinds, kind);
    const field = typeof kind === 'string' ? 'apiVersion' : 'kind';
    return meant ? { path: [field], message: field in document ? 'must be a string' : 'is required' } : undefined;
  }
  if (isForeignDefinition(document)) return undefined;
  const { group, version } = splitApiVersion(apiVersion);
  if (isOneOf(kinds, kind)) {
    const info = KINDS[kind];
    if (group === info.group && info.versions.includes(version)) return { kind, version };
    const retired = kind === 'Ingress' && group === 'extensions';
    const meant = retired || GROUPS.includes(group) || nearest(group, [info.group || 'core']);
    return meant ? wrongVersion(kind) : undefined;
  }
  const siblings = kinds.filter((name) => KINDS[name].group === group);
  const meant = nearest(kind, siblings);
  if (meant) return { path: ['kind'], message: `there is no kind ${JSON.stringify(kind)}; did you mean ${meant}?` };
  if (group !== GATEWAY_GROUP) return undefined;
  return { path: ['kind'], message: `must be one of ${siblings.join(', ')}` };
}

function isOneOf(kinds: readonly Kind[], kind: unknown): kind is Kind {
  return kinds.some((it) => it === kind);
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.lastIndexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

function isForeignDefinition({ kind, metadata }: Mapping): boolean {
  return (
    kind === 'CustomResourceDefinition' &&
    !(isMapping(metadata) && typeof metadata.name === 'string' && metadata.name.endsWith(GATEWAY_GROUP))
  );
}

/** Unwraps a bare list, a `List`, and the API's typed lists, whose items leave out their kind. */
export function* objectsIn(value: unknown, path: FieldPath): Generator<[unknown, FieldPath]> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      if (isMapping(item)) yield* objectsIn(item, [...path, index]);
    }
  } else if (
    isMapping(value) &&
    typeof value.kind === 'string' &&
    value.kind.endsWith('List') &&
    Array.isArray(value.items)
  ) {
    const kind = value.kind.slice(0, -'List'.length);
    for (const [index, item] of value.items.entries()) {
      const typed = kind && isMapping(item) ? { apiVersion: value.apiVersion, kind, ...item } : item;
      yield* objectsIn(typed, [...path, 'items', index]);
    }
  } else if (value !== undefined && value !== null) {
    yield [value, path];
  }
}

export function describeObject({ kind, metadata }: Mapping, identity: KindVersion | FieldError): string | undefined {
  if (typeof kind !== 'string') return undefined;
  if (!isMapping(metadata) || typeof metadata.name !== 'string') return kind;
  const namespaced = 'kind' in identity && KINDS[identity.kind].namespaced;
  const written = typeof metadata.namespace === 'string' ? metadata.namespace : '';
  return `${kind} ${objectKey({ name: metadata.name, namespace: namespaced ? written || 'default' : undefined })}`;
}

import { KIND_NAMES, KINDS, type Kind } from '../../resources/kinds.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import type { FieldError, Mapping } from '../../schemas/fields.ts';
import { nearest } from '../../schemas/spelling.ts';
import type { KindVersion } from '../../schemas/validator.ts';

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
  const slash = apiVersion.lastIndexOf('/');
  const version = apiVersion.slice(slash + 1);
  const group = apiVersion.slice(0, Math.max(slash, 0));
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

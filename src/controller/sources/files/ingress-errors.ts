// What an API server checks in an Ingress, beyond what a schema can say.
import { isIP } from 'node:net';
import type { FieldPath } from '../../resources/field-path.ts';
import type { Ingress, IngressBackend, IngressPath } from '../../resources/ingress.ts';
import type { FieldError } from '../../schemas/fields.ts';

const NOT_NORMALISED = /\/\/|\/\.\.?(\/|$)|%2f/i;

export function ingressErrors({ spec: { defaultBackend, rules = [] } }: Ingress): FieldError[] {
  if (!defaultBackend && rules.length === 0) return [{ path: ['spec'], message: 'needs rules or a defaultBackend' }];
  const errors = defaultBackend ? backendErrors(defaultBackend, ['spec', 'defaultBackend']) : [];
  for (const [i, { host = '', http }] of rules.entries()) {
    if (isIP(host)) errors.push({ path: ['spec', 'rules', i, 'host'], message: 'must be a name, not an IP address' });
    for (const [j, entry] of http?.paths.entries() ?? []) {
      const at = ['spec', 'rules', i, 'http', 'paths', j];
      errors.push(...pathErrors(entry, [...at, 'path']), ...backendErrors(entry.backend, [...at, 'backend']));
    }
  }
  return errors;
}

function pathErrors({ path = '', pathType }: IngressPath, at: FieldPath): FieldError[] {
  const free = pathType === 'ImplementationSpecific';
  if (!path.startsWith('/') && !(free && path === '')) return [{ path: at, message: 'must start with "/"' }];
  if (free || !NOT_NORMALISED.test(path)) return [];
  return [{ path: at, message: `must not have "//", "%2F" or a dot segment, as pathType is ${pathType}` }];
}

function backendErrors({ service, resource }: IngressBackend, at: FieldPath): FieldError[] {
  if (!service === !resource) return [{ path: at, message: 'must have either a service or a resource' }];
  if (!service || !service.port?.name !== !service.port?.number) return [];
  return [{ path: [...at, 'service', 'port'], message: 'must have either a name or a number' }];
}

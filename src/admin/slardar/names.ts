import { Refusal } from '../../controller/resources/editor.ts';
import type { AdminRequest } from '../router.ts';

const LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;

/** Whether `name` is a valid Kubernetes object name, which also makes it safe as a file name. */
export function isObjectName(name: string): boolean {
  return name.length <= 253 && name.split('.').every((label) => LABEL.test(label));
}

export function namespaceOf({ query }: AdminRequest): string {
  // A misspelled parameter would send a write to the default namespace.
  const unknown = [...query.keys()].find((name) => name !== 'namespace');
  if (unknown !== undefined) throw new Refusal(400, `unknown parameter "${unknown}"; the only one is namespace`);
  const [namespace = 'default', ...more] = query.getAll('namespace');
  if (more.length === 0 && namespace.length <= 63 && LABEL.test(namespace)) return namespace;
  throw new Refusal(400, 'give one namespace, of at most 63 lower-case letters, digits and "-"');
}

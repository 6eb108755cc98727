import { type FieldPath, formatPath } from '../../controller/resources/field-path.ts';
import { fieldLines, type Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestProblem } from '../../controller/sources/files/problem.ts';

export interface Finding {
  /**
   * A note is about something that may be intended, or that cannot be decided from the manifests alone. A warning is
   * about an Ingress that behaves otherwise than under ingress-nginx.
   */
  level: 'error' | 'warning' | 'note';
  /** A condition's reason, or one of check's own. */
  reason: string;
  file?: string;
  line?: number;
  /** Such as `HTTPRoute shop/cart`. */
  object?: string;
  /** Such as `spec.rules[0].backendRefs[1]`. */
  field?: string;
  message: string;
}

/** From the gravest. */
export const LEVELS: readonly Finding['level'][] = ['error', 'warning', 'note'];

const REASONS: Readonly<Record<ManifestProblem['type'], string>> = {
  unreadable: 'Unreadable',
  invalid: 'InvalidManifest',
  duplicate: 'Duplicate',
};

export function asFinding({ type, ...problem }: ManifestProblem): Finding {
  return { level: 'error', reason: REASONS[type], ...problem };
}

/** The location of a finding about a field. */
export function placeOf(manifest: Manifest, path: FieldPath): Pick<Finding, 'file' | 'line' | 'object' | 'field'> {
  const { file, kind, key } = manifest;
  return { file, line: fieldLines(manifest)(path), object: `${kind} ${key}`, field: formatPath(path) || undefined };
}

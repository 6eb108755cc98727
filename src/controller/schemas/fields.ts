import type { FieldPath } from '../resources/field-path.ts';

/** An error in one field. The message is shown after the field's path, as in `spec.port: is required`. */
export interface FieldError {
  path: FieldPath;
  message: string;
  /** The JSON Schema keyword that failed, such as `type`. Absent for a rule that spans fields. */
  keyword?: string;
}

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** These read a document that no schema has checked. What is absent or of another type counts as empty. */
export function valueAt(value: unknown, ...path: FieldPath): unknown {
  return path.reduce((at, step) => (typeof at === 'object' && at !== null ? (at as Mapping)[step] : undefined), value);
}

export function textAt(value: unknown, ...path: FieldPath): string | undefined {
  const found = valueAt(value, ...path);
  return typeof found === 'string' && found !== '' ? found : undefined;
}

export function listAt(value: unknown, ...path: FieldPath): unknown[] {
  const found = valueAt(value, ...path);
  return Array.isArray(found) ? found : [];
}

/** Every value under `value`, itself included, with its path. */
export function* fieldsOf(value: unknown, path: FieldPath = []): Generator<[path: FieldPath, value: unknown]> {
  yield [path, value];
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* fieldsOf(item, [...path, index]);
  else if (isMapping(value)) for (const name in value) yield* fieldsOf(value[name], [...path, name]);
}

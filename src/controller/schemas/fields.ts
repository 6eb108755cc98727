import type { FieldPath } from '../resources/field-path.ts';

/** An error in one field. The message is shown after the field's path, as in `spec.port: is required`. */
export interface FieldError {
  path: FieldPath;
  message: string;
}

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

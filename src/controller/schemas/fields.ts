/** The path from an object's root to one of its fields, such as `['spec', 'rules', 0]`. */
export type FieldPath = readonly (string | number)[];

/** An error in one field. The message is shown after the field's path, as in `spec.port: is required`. */
export interface FieldError {
  path: FieldPath;
  message: string;
}

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function formatPath(path: FieldPath): string {
  const steps = path.map((step) =>
    typeof step === 'string' && /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`,
  );
  return steps.join('').replace(/^\./, '');
}

/** The path to one of an object's fields, such as `['spec', 'rules', 0]`. */
export type FieldPath = readonly (string | number)[];

const STEP = /\[(\d+)\]|\["([^"\\]*)"\]|[^.[]+/g;

/** Such as `spec.rules[0]` or `labels["example.com/team"]`. */
export function formatPath(path: FieldPath): string {
  const steps = path.map((step) =>
    typeof step === 'string' && /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`,
  );
  return steps.join('').replace(/^\./, '');
}

/** For a path that arrives as text, as the plugin API's do. */
export function parsePath(text: string): FieldPath {
  return [...text.matchAll(STEP)].map(([name, index, quoted]) => (index ? Number(index) : (quoted ?? name)));
}

/** Whether `path` is `ancestor` or a field inside it. */
export function isWithin(path: FieldPath | undefined, ancestor: FieldPath): boolean {
  return path !== undefined && ancestor.every((step, index) => path[index] === step);
}

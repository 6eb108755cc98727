// Text that a tool replaces before the manifests are applied.
import { type FieldPath, formatPath, isWithin } from '../../resources/field-path.ts';
import { type FieldError, fieldsOf, type Mapping, valueAt } from '../../schemas/fields.ts';

export interface Placeholder {
  path: FieldPath;
  /** Such as `${DOMAIN}`. */
  text: string;
}

export const HOW_TO_SUBSTITUTE = 'substitute it first, as with envsubst or flux envsubst';

/** Those of Flux and envsubst, of Kustomize's vars, of Argo CD's Vault plugin, of 1Password and of vals. */
const PLACEHOLDER =
  /\$\{[A-Za-z_][^{}\s]*\}|\$[A-Z_][A-Z\d_]+\b|\$\([A-Z_][A-Z\d_]*\)|<path:[^<>\s]+>|\b(op|ref\+\w+):\/\/\S+/;

/** By the end of a field's path. They let an object with `port: ${PORT}` be compiled; port 0 is shown as not known. */
const STAND_INS: readonly (readonly [RegExp, number | string])[] = [
  [/\.port$/, 0],
  [/\.(number|weight)$/, 1],
  [/^spec\.addresses\[\d+\]\.value$/, '192.0.2.1'],
];

/** Settings have variables of their own, such as nginx's. There, only a name in capitals counts. */
const WITH_VARIABLES: readonly FieldPath[] = [['metadata', 'annotations'], ['data'], ['spec', 'config']];

const LUA_STRING_OR_COMMENT = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\[\[[\s\S]*?\]\]|--.*/g;

export function placeholderIn(value: unknown): string | undefined {
  return typeof value === 'string' ? PLACEHOLDER.exec(value)?.[0] : undefined;
}

export function findPlaceholders(document: Mapping): Placeholder[] {
  const found: Placeholder[] = [];
  for (const [path, value] of fieldsOf(document)) {
    // In a string or a comment, no value could make a script compile.
    const isLua = document.kind === 'Script' && path[0] === 'spec' && typeof value === 'string';
    const text = placeholderIn(isLua ? value.replace(LUA_STRING_OR_COMMENT, '') : value);
    if (!text || path[0] === 'status') continue;
    const isVariable = /^\$\{[a-z]/.test(text) && WITH_VARIABLES.some((field) => isWithin(path, field));
    if (!isVariable || document.kind === 'Secret') found.push({ path, text });
  }
  return found;
}

export function writeStandIns(document: Mapping, placeholders: readonly Placeholder[]): void {
  for (const { path } of placeholders) {
    const standIn = STAND_INS.find(([field]) => field.test(formatPath(path)));
    if (standIn) (valueAt(document, ...path.slice(0, -1)) as Mapping)[String(path.at(-1))] = standIn[1];
  }
}

/** Whether substituting the placeholder could remove the error. A rule that spans fields is reported on their parent. */
export function mayCause({ path }: Placeholder, error: FieldError): boolean {
  if (error.keyword === 'additionalProperties' || !isWithin(path, error.path)) return false;
  return path.length - error.path.length <= (error.keyword ? 0 : 1);
}

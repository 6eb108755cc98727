import { formatPath } from '../../resources/field-path.ts';
import type { FieldError } from '../../schemas/fields.ts';
import type { KindVersion } from '../../schemas/validator.ts';
import { describeObject } from './identify.ts';
import { fieldLines } from './manifest.ts';
import type { ManifestProblem } from './problem.ts';
import type { Written } from './written.ts';

/** Something that could not be checked, or that only some clusters take. */
export interface Remark extends Omit<ManifestProblem, 'type'> {
  reason: 'Placeholder' | 'NotRendered' | 'Encrypted' | 'ExperimentalField';
}

export class Remarks {
  readonly all: Remark[] = [];
  readonly #subjects = new Set<string>();

  /** Of those with the same `subject`, such as a chart or a placeholder, only the first is kept. */
  add(remark: Remark, subject?: string): void {
    if (subject === undefined || !this.#subjects.has(subject)) this.all.push(remark);
    if (subject !== undefined) this.#subjects.add(subject);
  }
}

/** The place and the message of a remark or a problem. */
export function about(
  written: Written,
  identity: KindVersion | FieldError,
  { path, message }: FieldError,
): Omit<ManifestProblem, 'type'> {
  const line = path.length > 0 ? fieldLines(written)(path) : written.line;
  return {
    file: written.file,
    line,
    object: describeObject(written.value, identity),
    field: formatPath(path),
    message,
  };
}

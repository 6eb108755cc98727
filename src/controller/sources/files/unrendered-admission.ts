// Admits an object whose fields a placeholder, a patch or SOPS may still change.
import { formatPath, isWithin } from '../../resources/field-path.ts';
import { KINDS } from '../../resources/kinds.ts';
import { EXPERIMENTAL_GROUP } from '../../resources/names.ts';
import type { FieldError } from '../../schemas/fields.ts';
import type { Channel, Excuse, KindVersion } from '../../schemas/validator.ts';
import { type Admission, type Admitted, isEncrypted } from './admission.ts';
import { describeObject } from './identify.ts';
import type { OpenField } from './manifest.ts';
import { findPlaceholders, HOW_TO_SUBSTITUTE, mayCause, writeStandIns } from './placeholders.ts';
import type { ManifestProblem } from './problem.ts';
import { about, type Remarks } from './remarks.ts';
import type { Written } from './written.ts';

type Result = (Admitted & { openFields: OpenField[] }) | { leftOut: string } | { invalid: ManifestProblem[] };

export class UnrenderedAdmission {
  constructor(
    private readonly admission: Admission,
    private readonly remarks: Remarks,
    private readonly options: { channel?: Channel; rendered?: boolean },
  ) {}

  admit(written: Written, identity: KindVersion, patched: OpenField[]): Result {
    const { value } = written;
    const { kind } = identity;
    const { rendered, channel } = this.options;
    const placeholders = rendered ? [] : findPlaceholders(value);
    if (!rendered && isEncrypted(value)) return this.#leaveEncrypted(written, identity);
    if (kind === 'Secret' && placeholders.some(({ path }) => path[0] !== 'metadata')) {
      return { leftOut: 'it has a placeholder' };
    }
    const excuse: Excuse = (error) => {
      const placeholder = isFatal(error) ? undefined : placeholders.find((it) => mayCause(it, error));
      if (placeholder) {
        const message = `${placeholder.text} is a placeholder, so no field that has it is checked; ${HOW_TO_SUBSTITUTE}`;
        this.remarks.add(
          { reason: 'Placeholder', ...about(written, identity, { path: placeholder.path, message }) },
          placeholder.text,
        );
      }
      return placeholder !== undefined;
    };
    writeStandIns(value, placeholders);
    const admitted = this.admission.admit(identity, value, excuse);
    const open = placeholders.map(
      ({ path, text }): OpenField => ({
        path,
        decidedBy: 'placeholder',
        cause: `${formatPath(path)} of ${describeObject(value, identity)} has the placeholder ${text}; ${HOW_TO_SUBSTITUTE}`,
      }),
    );
    if (Array.isArray(admitted)) return this.#refuse(written, identity, admitted, rendered ? [] : patched, open);

    // The name of an X kind says that it is experimental, and no cluster drops it silently.
    if (channel === 'standard' || (!channel && KINDS[kind].group !== EXPERIMENTAL_GROUP)) {
      for (const error of this.admission.validator.beyondStandard(identity, value, excuse)) {
        this.remarks.add({ reason: 'ExperimentalField', ...about(written, identity, error) });
      }
    }
    return { ...admitted, openFields: [...open, ...patched] };
  }

  /** An absent Secret or ConfigMap gets its note when something uses it. */
  #leaveEncrypted(written: Written, identity: KindVersion): Result {
    const message = 'it is encrypted by SOPS, so it is not checked; decrypt it first';
    if (identity.kind !== 'Secret' && identity.kind !== 'ConfigMap') {
      this.remarks.add({ reason: 'Encrypted', ...about(written, identity, { path: [], message }) });
    }
    return { leftOut: 'it is encrypted by SOPS' };
  }

  /** An error is certain unless a patch or a placeholder decides its field. Neither can fix a field's name. */
  #refuse(
    written: Written,
    identity: KindVersion,
    errors: FieldError[],
    patched: OpenField[],
    open: OpenField[],
  ): Result {
    const invalid: ManifestProblem[] = [];
    for (const error of errors) {
      const { path, keyword } = error;
      const patch = patched.find((it) => isWithin(path, it.path) || (!keyword && isWithin(it.path, path)));
      const field = patch ?? open.find((it) => formatPath(it.path) === formatPath(path));
      if (field && keyword !== 'additionalProperties') {
        const message = `the object is not checked, because ${field.cause}`;
        this.remarks.add({
          reason: patch ? 'NotRendered' : 'Placeholder',
          ...about(written, identity, { path, message }),
        });
      } else invalid.push({ type: 'invalid', ...about(written, identity, error) });
    }
    return invalid.length > 0 ? { invalid } : { leftOut: 'it is not complete until it is rendered' };
  }
}

/** The reconciler copes with any text in a field, but not with text where it expects a list, a number or a time. */
function isFatal({ keyword, path }: FieldError): boolean {
  return keyword === 'type' || path.at(-1) === 'creationTimestamp';
}

// What an API server does with a new object: it fills in defaults, and then stores or refuses it.
import { createHash } from 'node:crypto';
import type { Kind } from '../../resources/kinds.ts';
import { objectKey } from '../../resources/object.ts';
import { type FieldError, isMapping, listAt, type Mapping, textAt, valueAt } from '../../schemas/fields.ts';
import { type Channel, type Excuse, type KindVersion, Validator } from '../../schemas/validator.ts';
import type { Entry } from './manifest.ts';
import { HOW_TO_SUBSTITUTE, placeholderIn } from './placeholders.ts';
import { coreErrors, storedForm } from './stored-form.ts';

export interface AdmissionOptions {
  /** Only applies defaults, and so lets through what a cluster with other CRDs might have stored. */
  lenient?: boolean;
  channel?: Channel;
}

export type Admitted = Pick<Entry, 'kind' | 'key' | 'object'>;

/** An API server cuts `generateName` to this length, and adds five characters. */
const MAX_NAME_PREFIX = 58;

/** Reuse an instance, because it compiles each schema once. */
export class Admission {
  readonly validator: Validator;
  readonly #lenient: boolean;

  constructor({ lenient = false, channel }: AdmissionOptions) {
    this.validator = new Validator(channel);
    this.#lenient = lenient;
  }

  /** It writes defaults into `value`. */
  admit(identity: KindVersion, value: Mapping, excuse?: Excuse): Admitted | FieldError[] {
    const { kind } = identity;
    if (isEncrypted(value) && !this.#lenient) {
      return [{ path: ['sops'], message: 'the object is encrypted by SOPS; decrypt it first' }];
    }
    generateName(value);
    dropEmptyChoices(kind, value);
    const errors = this.validator.check(identity, value, excuse);
    if (errors.length > 0 && !this.#lenient) return errors.map((error) => withPlaceholder(error, kind, value));
    const object = storedForm(kind, value);
    const more = this.#lenient ? [] : coreErrors(kind, object).filter((error) => !excuse?.(error));
    return more.length > 0 ? more : { kind, key: objectKey(object.metadata), object };
  }
}

export function isEncrypted(value: Mapping): boolean {
  return valueAt(value, 'sops', 'mac') !== undefined;
}

/** The name comes from the content and not from chance, so that reading a file again changes nothing. */
function generateName(value: Mapping): void {
  const { metadata } = value;
  const prefix = textAt(metadata, 'generateName');
  if (!prefix || !isMapping(metadata) || metadata.name) return;
  const suffix = createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 5);
  metadata.name = prefix.slice(0, MAX_NAME_PREFIX) + suffix;
}

/** Kubernetes' own kinds cannot tell an empty string from an absent field. Charts often render one. */
function dropEmptyChoices(kind: Kind, value: Mapping): void {
  const drop = (holder: unknown, field: string): void => {
    if (isMapping(holder) && holder[field] === '') delete holder[field];
  };
  if (kind === 'Secret') drop(value, 'type');
  if (kind !== 'Service') return;
  drop(value.spec, 'type');
  for (const port of listAt(value, 'spec', 'ports')) drop(port, 'protocol');
}

/** A Secret's text is never quoted, not even a part that looks like a placeholder. */
function withPlaceholder(error: FieldError, kind: Kind, value: Mapping): FieldError {
  const placeholder = placeholderIn(valueAt(value, ...error.path));
  if (!placeholder || kind === 'Secret' || error.keyword === 'additionalProperties') return error;
  return { ...error, message: `has the placeholder ${placeholder}; ${HOW_TO_SUBSTITUTE}` };
}

import { isIPv4, isIPv6 } from 'node:net';
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { RE2JS } from 're2js';
import { formatPath } from '../resources/field-path.ts';
import { KINDS, type Kind } from '../resources/kinds.ts';
import { EXPERIMENTAL_GROUP } from '../resources/names.ts';
import { CORE_SCHEMAS, METADATA } from './core.ts';
import { CrdRules } from './crd-rules.ts';
import generated from './crds.generated.json' with { type: 'json' };
import { describeErrors } from './error-messages.ts';
import type { FieldError, Mapping } from './fields.ts';
import type { Schema, VersionedSchemas } from './schema.ts';
import standard from './standard.generated.json' with { type: 'json' };

export interface KindVersion {
  kind: Kind;
  version: string;
}

/** The Gateway API's two sets of CRDs. Each takes some objects that the other refuses. */
export type Channel = 'standard' | 'experimental';

/** Whether an error is to be overlooked, because the field's final value is not known yet. */
export type Excuse = (error: FieldError) => boolean;

const CRD_SCHEMAS: Readonly<Record<string, VersionedSchemas>> = generated;
const STANDARD: Readonly<Record<string, { served: string[]; schemas: VersionedSchemas }>> = standard;

const NO_EXCUSE: Excuse = () => false;
const EXPERIMENTAL_ONLY = "needs the Gateway API's experimental CRDs; the standard ones drop it or refuse the object";

/** The CRDs' patterns are written for RE2. Some of them take exponential time in a backtracking engine. */
function linearRegExp(source: string) {
  const pattern = RE2JS.compile(source);
  // Ajv tells patterns apart by their string form.
  return { test: (text: string) => pattern.test(text), toString: () => source };
}

function schemaOf({ kind, version }: KindVersion, channel: Channel): Schema {
  const versions = (channel === 'standard' ? STANDARD[kind]?.schemas : CRD_SCHEMAS[kind]) ?? {};
  const own = CORE_SCHEMAS[kind] ?? versions[version] ?? Object.values(versions)[0];
  if (!own) throw new Error(`there is no schema for ${kind}; run "npm run schemas"`);
  return {
    ...own,
    properties: { apiVersion: {}, kind: {}, metadata: METADATA, status: {}, ...own.properties },
    required: ['metadata', ...(own.required ?? [])],
  };
}

/** Validates objects as an API server does. Each kind's schema is compiled on first use. */
export class Validator {
  readonly #compiled = new Map<string, { schema: Schema; validate: ValidateFunction }>();
  readonly #rules = new CrdRules();
  readonly #ajv = new Ajv({
    allErrors: true,
    useDefaults: true,
    verbose: true,
    strict: false,
    meta: false,
    validateSchema: false,
    code: { optimize: false, regExp: Object.assign(linearRegExp, { code: 'linearRegExp' }) },
    formats: {
      ipv4: isIPv4,
      ipv6: isIPv6,
      base64: (text) => /^[A-Za-z0-9+/\r\n]*[=\r\n]*$/.test(text) && text.replace(/[\r\n]/g, '').length % 4 === 0,
      'date-time': (text) => /^\d{4}-\d\d-\d\dT.+(Z|[-+]\d\d:\d\d)$/.test(text) && !Number.isNaN(Date.parse(text)),
    },
  });

  /** Unless `channel` is the experimental one, an object passes if the CRDs of either channel take it. */
  constructor(private readonly channel?: Channel) {}

  /** Writes the schema's defaults into `document`, and returns what is wrong with it. */
  check(identity: KindVersion, document: Mapping, excuse = NO_EXCUSE): FieldError[] {
    const errors = this.#checkIn('experimental', identity, document, excuse);
    const isStandard = STANDARD[identity.kind]?.served.includes(identity.version);
    if (errors.length === 0 || this.channel === 'experimental' || !isStandard) return errors;
    const refused = new Set(this.#checkIn('standard', identity, document, excuse).map(({ path }) => formatPath(path)));
    const inBoth = errors.filter(({ path }) => refused.has(formatPath(path)));
    return inBoth.length > 0 || refused.size === 0 ? inBoth : errors;
  }

  /** What the standard CRDs would drop or refuse, of a document that has passed `check`. */
  beyondStandard(identity: KindVersion, document: Mapping, excuse = NO_EXCUSE): FieldError[] {
    const { kind, version } = identity;
    if (KINDS[kind].group === EXPERIMENTAL_GROUP) return [{ path: ['kind'], message: EXPERIMENTAL_ONLY }];
    const served = STANDARD[kind]?.served;
    if (!served) return [];
    if (!served.includes(version)) {
      return [{ path: ['apiVersion'], message: `the standard CRDs do not serve ${version}; use ${served[0]}` }];
    }
    // A filter's type and its settings are one finding.
    return this.#checkIn('standard', identity, document, excuse)
      .filter(({ keyword }) => keyword !== 'enum')
      .map(({ path, keyword, message }) => ({
        path,
        message: keyword ? EXPERIMENTAL_ONLY : `in the standard CRDs, ${message}`,
      }));
  }

  #checkIn(channel: Channel, identity: KindVersion, document: Mapping, excuse: Excuse): FieldError[] {
    const { schema, validate } = this.#compile(identity, channel);
    const found = validate(document) ? [] : describeErrors(validate.errors as ErrorObject[], document);
    const errors = found.filter((error) => !excuse(error));
    return errors.length > 0 ? errors : this.#rules.check(schema, document).filter((error) => !excuse(error));
  }

  #compile(identity: KindVersion, channel: Channel) {
    const key = `${channel} ${identity.kind}/${identity.version}`;
    let compiled = this.#compiled.get(key);
    if (!compiled) {
      const schema = schemaOf(identity, channel);
      compiled = { schema, validate: this.#ajv.compile(schema) };
      this.#compiled.set(key, compiled);
    }
    return compiled;
  }
}

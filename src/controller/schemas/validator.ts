import { isIPv4, isIPv6 } from 'node:net';
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { RE2JS } from 're2js';
import type { Kind } from '../resources/kinds.ts';
import { CORE_SCHEMAS, METADATA } from './core.ts';
import { CrdRules } from './crd-rules.ts';
import generated from './crds.generated.json' with { type: 'json' };
import { describeErrors } from './error-messages.ts';
import type { FieldError, Mapping } from './fields.ts';
import type { Schema, VersionedSchemas } from './schema.ts';

export interface KindVersion {
  kind: Kind;
  version: string;
}

const CRD_SCHEMAS: Readonly<Record<string, VersionedSchemas>> = generated;

/** The CRDs' patterns are written for RE2. Some of them take exponential time in a backtracking engine. */
function linearRegExp(source: string) {
  const pattern = RE2JS.compile(source);
  // Ajv tells patterns apart by their string form.
  return { test: (text: string) => pattern.test(text), toString: () => source };
}

function schemaOf({ kind, version }: KindVersion): Schema {
  const versions = CRD_SCHEMAS[kind] ?? {};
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

  /** Writes the schema's defaults into `document`, and returns what is wrong with it. */
  check(identity: KindVersion, document: Mapping): FieldError[] {
    const { schema, validate } = this.#compile(identity);
    if (!validate(document)) return describeErrors(validate.errors as ErrorObject[], document);
    return this.#rules.check(schema, document);
  }

  #compile(identity: KindVersion) {
    const key = `${identity.kind}/${identity.version}`;
    let compiled = this.#compiled.get(key);
    if (!compiled) {
      const schema = schemaOf(identity);
      compiled = { schema, validate: this.#ajv.compile(schema) };
      this.#compiled.set(key, compiled);
    }
    return compiled;
  }
}

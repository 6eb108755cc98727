// Checks a Filter's config against its plugin's schema, in the same words as the rest of a manifest.

import { Ajv } from 'ajv';
import type { SchemaCheck } from '../../plugins/manager/filter-check.ts';
import { formatPath } from '../resources/field-path.ts';
import { describeErrors } from './error-messages.ts';
import type { Mapping } from './fields.ts';

/** Throws if the schema itself is invalid. The result writes defaults into a config, and returns its errors. */
export function compileSchema(schema: object): SchemaCheck {
  const ajv = new Ajv({ allErrors: true, useDefaults: true, verbose: true, strict: false, logger: false });
  const validate = ajv.compile(schema);
  return (config) => {
    if (validate(config)) return [];
    const errors = describeErrors(validate.errors ?? [], config as Mapping);
    if (errors.length === 0) return [{ field: '', message: "does not match the plugin's schema" }];
    return errors.map(({ path, message }) => ({ field: formatPath(path), message }));
  };
}

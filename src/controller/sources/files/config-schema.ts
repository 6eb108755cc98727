// Checks a Filter's config against its plugin's schema, in the same words as the rest of a manifest.
import { Ajv } from 'ajv';
import { formatPath } from './problem.ts';
import { describeErrors } from './schema-errors.ts';
import type { Mapping } from './yaml.ts';

/** Throws if the schema itself is invalid. The result writes defaults into a config, and returns its faults. */
export function compileSchema(schema: object): (config: unknown) => { field: string; message: string }[] {
  const ajv = new Ajv({ allErrors: true, useDefaults: true, verbose: true, strict: false, logger: false });
  const validate = ajv.compile(schema);
  return (config) => {
    if (validate(config)) return [];
    const faults = describeErrors(validate.errors ?? [], config as Mapping);
    if (faults.length === 0) return [{ field: '', message: "does not match the plugin's schema" }];
    return faults.map(({ path, message }) => ({ field: formatPath(path), message }));
  };
}

// The chart's values and the CRDs, both of which are described by JSON Schema.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { readText } from '../releases.ts';
import type { Surface } from '../surface.ts';

export function readChartValues(checkout: string): Surface {
  const schema = JSON.parse(readText(checkout, 'charts/headgate/values.schema.json'));
  return fieldsOf('values', schema, schema, load(readText(checkout, 'charts/headgate/values.yaml')));
}

export function readCrds(checkout: string): Surface {
  const surface = {};
  for (const file of readdirSync(join(checkout, 'crds'))) {
    const { group, scope, names, versions } = load(readText(checkout, 'crds', file)).spec;
    surface[names.kind] = { group, scope, ...names };
    for (const { name, served, subresources, additionalPrinterColumns = [], schema } of versions) {
      const columns = additionalPrinterColumns.map((column) => column.name);
      surface[`${names.kind} ${name}`] = { served, hasStatus: subresources?.status !== undefined, columns };
      Object.assign(surface, fieldsOf(`${names.kind} ${name} $`, schema.openAPIV3Schema));
    }
  }
  return surface;
}

/** An item for this schema and for each one inside it. `defaults` is what values.yaml has at the same path. */
function fieldsOf(path: string, schema, root = schema, defaults = undefined): Surface {
  const { $ref, ...own } = schema;
  if ($ref) {
    const steps = $ref.split('/').slice(1);
    return fieldsOf(path, { ...steps.reduce((parent, step) => parent[step], root), ...own }, root, defaults);
  }
  const { properties, items, additionalProperties, 'x-kubernetes-validations': validations, ...keywords } = own;
  for (const ignored of ['$schema', 'definitions', 'description', 'title']) delete keywords[ignored];
  const attributes = {
    ...keywords,
    default: keywords.default ?? (properties ? undefined : defaults),
    closed: additionalProperties === false || undefined,
    rules: validations?.map(({ rule }) => rule),
  };
  return Object.assign(
    { [path]: attributes },
    ...Object.entries(properties ?? {}).map(([key, field]) => fieldsOf(`${path}.${key}`, field, root, defaults?.[key])),
    items && fieldsOf(`${path}[]`, items, root),
    typeof additionalProperties === 'object' && fieldsOf(`${path}.*`, additionalProperties, root),
  );
}

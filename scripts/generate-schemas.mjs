// Generates the schemas that manifests on disk are checked against, from the Gateway API's CRDs and ours.
// It also copies our CRDs into the chart, because tools that install from Git drop symbolic links.
// Usage: npm run schemas
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { loadAll } from 'js-yaml';
import { gatewayApiCrds } from './tools.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const GROUPS = ['gateway.networking.k8s.io', 'headgate.dev'];
/** The experimental kinds that Headgate reads. Their group has others too. */
const X_KINDS = ['XBackend', 'XBackendTrafficPolicy'];
const INT32 = { minimum: -(2 ** 31), maximum: 2 ** 31 - 1 };

export const SCHEMA_FILE = join(root, 'src/controller/schemas/crds.generated.json');
export const STANDARD_SCHEMA_FILE = join(root, 'src/controller/schemas/standard.generated.json');

/** Bundles before v1.7 name these settings differently, and need neither `cookie` nor `header`. */
function withOlderSessionFields(schema) {
  const { absoluteTimeout, cookie } = schema.properties;
  return {
    ...schema,
    properties: {
      ...schema.properties,
      sessionName: { type: 'string', maxLength: 128 },
      idleTimeout: absoluteTimeout,
      cookieConfig: { ...cookie, properties: { lifetimeType: cookie.properties.lifetimeType } },
    },
    rules: schema.rules.filter(({ rule }) => !/^self\.type != '\w+' \|\| has\(self\.(cookie|header)\)$/.test(rule)),
  };
}

function compact(source, name) {
  const schema = source.format === 'int32' ? { ...INT32 } : {};
  for (const [keyword, value] of Object.entries(source)) {
    if (!/^(description|format|oneOf|x-kubernetes-.*)$/.test(keyword)) schema[keyword] = value;
  }
  if (source.items) schema.items = compact(source.items);
  if (typeof source.additionalProperties === 'object')
    schema.additionalProperties = compact(source.additionalProperties);
  if (source.properties) {
    const fields = Object.entries(source.properties);
    schema.properties = Object.fromEntries(fields.map(([field, value]) => [field, compact(value, field)]));
    if (!source['x-kubernetes-preserve-unknown-fields']) schema.additionalProperties = false;
  }
  if (source.oneOf) {
    // Ajv tries a bare `oneOf` before it has written defaults, and a dependency after.
    const [defaulted] = Object.entries(source.properties ?? {}).find(([, field]) => 'default' in field) ?? [];
    const choice = { oneOf: source.oneOf };
    Object.assign(schema, defaulted ? { dependencies: { [defaulted]: choice } } : choice);
  }
  if (source['x-kubernetes-int-or-string']) schema.type = ['integer', 'string'];
  if (['set', 'map'].includes(source['x-kubernetes-list-type'])) {
    schema.uniqueBy = source['x-kubernetes-list-map-keys'] ?? [];
  }
  // A rule about a transition has nothing to compare a file with.
  const rules = (source['x-kubernetes-validations'] ?? []).filter(({ rule }) => !rule.includes('oldSelf'));
  if (rules.length > 0) schema.rules = rules.map(({ rule, message }) => ({ rule, message: message ?? rule }));
  return name === 'sessionPersistence' ? withOlderSessionFields(schema) : schema;
}

function versionsOf(definition) {
  const versions = {};
  for (const { name, schema } of definition.spec.versions.toSorted((a, b) => b.storage - a.storage)) {
    const { properties, required } = schema.openAPIV3Schema;
    const own = compact({ type: 'object', properties: { spec: properties.spec }, required });
    if (!isDeepStrictEqual(own, Object.values(versions)[0])) versions[name] = own;
  }
  return versions;
}

function definitionsIn(folder) {
  return readdirSync(folder)
    .filter((name) => name.endsWith('.yaml'))
    .flatMap((name) => loadAll(readFileSync(join(folder, name), 'utf8')))
    .filter((document) => document?.kind === 'CustomResourceDefinition')
    .filter(({ spec }) => GROUPS.includes(spec.group) || X_KINDS.includes(spec.names.kind));
}

/** JSON with one line for each kind. */
function byKind(definitions, describe) {
  const lines = definitions.map((it) => `  "${it.spec.names.kind}": ${JSON.stringify(describe(it))}`);
  return `{\n${lines.sort().join(',\n')}\n}\n`;
}

/** The text of SCHEMA_FILE. */
export function generateSchemas(experimental) {
  return byKind([experimental, join(root, 'crds')].flatMap(definitionsIn), versionsOf);
}

/** The text of STANDARD_SCHEMA_FILE. */
export function generateStandardSchemas(standard) {
  return byKind(definitionsIn(standard), ({ spec }) => {
    const versions = spec.versions.filter(({ served }) => served);
    return { served: versions.map(({ name }) => name), schemas: versionsOf({ spec: { versions } }) };
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(SCHEMA_FILE, generateSchemas(gatewayApiCrds({ channel: 'experimental' })));
  writeFileSync(STANDARD_SCHEMA_FILE, generateStandardSchemas(gatewayApiCrds({ channel: 'standard' })));
  const copy = join(root, 'charts/headgate/definitions');
  rmSync(copy, { recursive: true, force: true });
  cpSync(join(root, 'crds'), copy, { recursive: true });
}

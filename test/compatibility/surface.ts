// A surface is a list of named items, each with attributes. This file says which changes to one are compatible.
import { isDeepStrictEqual } from 'node:util';

export type Surface = Record<string, Record<string, unknown>>;

type Rule = (released, current) => boolean;

const contains = (all = [], some = []) => some.every((item) => all.includes(item));
const optional =
  (rule: Rule): Rule =>
  (released, current) =>
    current === undefined || (released !== undefined && rule(released, current));

const mayGrow: Rule = (released, current) => contains(current, released);
const mayShrink: Rule = (released, current) => contains(released, current);
const mayFall = optional((released, current) => current <= released);
const mayRise = optional((released, current) => current >= released);
const mayBeLifted = optional(isDeepStrictEqual);
const mayBeAdded: Rule = (released, current) => released === undefined || isDeepStrictEqual(released, current);

/** An attribute that is not listed must stay as it is, and must not appear on a released item. */
const RULES: Record<string, Rule> = {
  ...each(['buckets', 'categories', 'columns', 'functions', 'labels', 'shortNames', 'values'], mayGrow),
  ...each(['required', 'rules'], mayShrink),
  ...each(['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties'], mayFall),
  ...each(['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties'], mayRise),
  ...each(['pattern', 'format', 'anyOf', 'oneOf', 'dependencies', 'propertyNames', 'closed'], mayBeLifted),
  ...each(['short', 'env', 'shownDefault'], mayBeAdded),
  enum: optional(mayGrow),
  // Only a schema lists several types, and a schema describes input.
  type: (released, current) => mayGrow([released].flat(), [current].flat()),
};

function each(attributes: string[], rule: Rule) {
  return Object.fromEntries(attributes.map((attribute) => [attribute, rule]));
}

/** One sentence for each released item that is gone, and for each incompatible change to an attribute. */
export function breakingChanges(released: Surface, current: Surface): string[] {
  return Object.entries(released).flatMap(([name, before]) => {
    const after = current[name];
    if (!after) return [`${name} was removed`];
    return Object.keys({ ...before, ...after })
      .filter((key) => !(RULES[key] ?? isDeepStrictEqual)(before[key], after[key]))
      .map((key) => `${name}: ${key} ${describeChange(before[key], after[key])}`);
  });
}

function describeChange(before, after): string {
  const show = (value) => JSON.stringify(value) ?? 'unset';
  const lost = Array.isArray(before) && Array.isArray(after) ? before.filter((item) => !after.includes(item)) : [];
  return lost.length > 0 ? `lost ${lost.map(show).join(', ')}` : `changed from ${show(before)} to ${show(after)}`;
}

export function formatSurface(surface: Surface): string {
  return Object.entries(surface)
    .map(([name, attributes]) => `${name} => ${JSON.stringify(attributes)}\n`)
    .join('');
}

export function parseSurface(text: string): Surface {
  const lines = text.trimEnd().split('\n');
  return Object.fromEntries(lines.map((line) => /^(.+?) => (.+)$/.exec(line)).map(([, k, v]) => [k, JSON.parse(v)]));
}

/** The type at each path of some JSON documents. For the keys in `enumerated`, also the values that occur. */
export function jsonShape(name: string, documents: unknown[], enumerated: string[] = []): Surface {
  const found = new Map<string, unknown[]>();
  const typeOf = (value) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
  const visit = (path: string, value) => {
    found.set(path, [...(found.get(path) ?? []), value]);
    if (typeOf(value) === 'array') for (const item of value) visit(`${path}[]`, item);
    if (typeOf(value) === 'object') for (const [key, item] of Object.entries(value)) visit(`${path}.${key}`, item);
  };
  for (const document of documents) visit(`${name} $`, document);
  const distinct = (items: unknown[]) => [...new Set(items)].sort();
  return Object.fromEntries(
    [...found.keys()].sort().map((path) => {
      const values = found.get(path);
      const listed = enumerated.includes(path.split(/[. ]/).at(-1)) && typeof values[0] !== 'object';
      return [path, { type: distinct(values.map(typeOf)).join(' or '), values: listed ? distinct(values) : undefined }];
    }),
  );
}

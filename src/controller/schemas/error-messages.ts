// Rewrites Ajv's errors for someone who writes YAML. No message quotes a value, because it could be from a Secret.

import type { ErrorObject } from 'ajv';
import type { FieldPath } from '../resources/field-path.ts';
import type { FieldError, Mapping } from './fields.ts';
import { nearest } from './spelling.ts';

const NOUNS: Readonly<Record<string, string>> = {
  array: 'a list',
  boolean: 'true or false',
  integer: 'a whole number',
  number: 'a number',
  object: 'a mapping',
  string: 'a string',
};

const FORMATS: Readonly<Record<string, string>> = {
  base64: 'must be base64; plain text belongs under stringData',
  'date-time': 'must be a time such as 2026-01-31T12:00:00Z',
  ipv4: 'must be an IP address',
};

const DNS_NAME = 'be a name of lower-case letters, digits, "-" and ".", with a letter or digit at each end';

/** Keyed by pattern, with L for one label. */
const DNS_FORMS: Readonly<Record<string, string>> = {
  '^L$': 'be a name of lower-case letters, digits and "-", with a letter or digit at each end',
  '^L(\\.L)*$': DNS_NAME,
  '^L([.:]L)*$': DNS_NAME,
  '^(\\*\\.)?L(\\.L)*$': 'be a hostname in lower case with no scheme or port, which may start with "*."',
};

export function describeErrors(errors: readonly ErrorObject[], document: Mapping): FieldError[] {
  // Of the errors in a choice between schemas, only a bad IP address tells the user anything.
  const useful = errors.filter(
    ({ schemaPath }) => !/\/oneOf|\/anyOf/.test(schemaPath) || /Of\/0\/format$/.test(schemaPath),
  );
  return (useful.length > 0 ? useful : errors).flatMap((error) =>
    [describe(error, pathOf(error, document))].flat().map((described) => ({ ...described, keyword: error.keyword })),
  );
}

function pathOf({ instancePath }: ErrorObject, document: Mapping): FieldPath {
  let value: unknown = document;
  return instancePath
    .split('/')
    .slice(1)
    .map((token) => {
      const step = Array.isArray(value) ? Number(token) : token.replaceAll('~1', '/').replaceAll('~0', '~');
      value = (value as Mapping)[step];
      return step;
    });
}

function describe(error: ErrorObject, path: FieldPath): FieldError | [] {
  const { keyword, params, data } = error;
  const fields = Object.keys(error.parentSchema?.properties ?? {});
  switch (keyword) {
    case 'additionalProperties': {
      const meant = nearest(params.additionalProperty, fields);
      const hint = meant ? `did you mean ${meant}?` : `the fields here are ${fields.join(', ')}`;
      return { path: [...path, params.additionalProperty], message: `unknown field; ${hint}` };
    }
    case 'required': {
      const unknown = Object.keys(data as Mapping).filter((name) => !fields.includes(name));
      if (unknown.some((name) => nearest(name, fields) === params.missingProperty)) return [];
      return { path: [...path, params.missingProperty], message: 'is required' };
    }
    case 'type':
      return { path, message: wrongType([params.type].flat(), data) };
    case 'enum':
      return { path, message: `must be one of ${params.allowedValues.join(', ')}` };
    case 'format':
      return { path, message: FORMATS[params.format] ?? `must be a valid ${params.format}` };
    case 'pattern':
      return { path, message: `must ${inWords(params.pattern)}` };
    default:
      return { path, message: (error.message ?? 'is not valid').replace('NOT', 'not') };
  }
}

/** Nearly every pattern that people trip over is some form of DNS name. */
function inWords(pattern: string): string {
  const form = pattern.replaceAll('[a-z0-9]([-a-z0-9]*[a-z0-9])?', 'L').replace(/^\^\$\|/, '');
  return DNS_FORMS[form] ?? `match ${pattern}`;
}

function wrongType(wanted: string[], value: unknown): string {
  const found = Array.isArray(value) ? 'array' : typeof value;
  const must = `must be ${wanted.map((type) => NOUNS[type]).join(' or ')}`;
  if (value === null) return `${must}, but is empty`;
  const message = `${must}, not ${found === 'boolean' ? 'a boolean' : NOUNS[found]}`;
  if (wanted.includes('string') && typeof value !== 'object') return `${message}; put quotes around it`;
  if (wanted.includes('array')) return `${message}; start each item with "- "`;
  const quoted = typeof value === 'string' && /^(\d+|true|false)$/.test(value) && !wanted.includes('object');
  return quoted ? `${message}; remove the quotes` : message;
}

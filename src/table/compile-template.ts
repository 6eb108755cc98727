// Turns templates and conditions into functions of a request.
import { encodeByte, encodeParameter, encodePath } from '../base/http/decoded-path.ts';
import { trimHeaderValue } from '../base/http/syntax.ts';
import { compileSearch, type PatternGuard } from './pattern.ts';
import type { Condition, Template } from './template.ts';
import {
  isDecodedPath,
  isGroup,
  uncountedReader,
  type VariableReader,
  type VariableSource,
  variableReader,
} from './variables.ts';

/** Where the text goes, which decides what is percent-encoded. A `url` may also be a path, with or without a query. */
export type Destination = 'text' | 'header' | 'url' | 'query';

export type Expand = (source: VariableSource) => string;
export type Test = (source: VariableSource) => boolean;

const INVALID_IN_HEADER = /[^\t\x20-\x7e\x80-\xff]/;
const EACH_INVALID_IN_HEADER = new RegExp(INVALID_IN_HEADER, 'g');
const INVALID_IN_URL = /[^!-~]/g;
/** A browser takes a backslash for a slash. */
const ENDS_URL = /[^!-~]|[#\\]/g;
const ENDS_PATH = /[^!-~]|[#\\?]/g;
const ENDS_PARAMETER = /[^!-~]|[#\\&]/g;
const FROM_CLIENT = /^(?:arg|http|cookie)_/;

export function compileTemplate(template: Template, destination: Destination = 'text'): Expand {
  const expand = join(
    destination === 'url' || destination === 'query' ? urlParts(template, destination) : parts(template),
  );
  if (destination !== 'header') return expand;
  if (!template.every((part) => typeof part === 'string')) return (source) => headerValue(expand(source));
  const constant = headerValue(template.join(''));
  return () => constant;
}

function headerValue(text: string): string {
  if (text === '') return text;
  return trimHeaderValue(INVALID_IN_HEADER.test(text) ? text.replace(EACH_INVALID_IN_HEADER, encodeByte) : text);
}

export function compileCondition(condition: Condition, guard?: PatternGuard): Test {
  const test = positiveTest(condition, guard);
  return condition.negated ? (source) => !test(source) : test;
}

function positiveTest(condition: Condition, guard: PatternGuard | undefined): Test {
  // A header that is only tested is not copied, and a block list tests one many times.
  const read = (condition.variable.startsWith('http_') ? uncountedReader : variableReader)(condition.variable);
  switch (condition.test) {
    case 'set':
      return (source) => {
        const value = read(source);
        return value !== '' && value !== '0';
      };
    case 'equals': {
      const expected = compileTemplate(condition.text);
      return (source) => read(source) === expected(source);
    }
    case 'pattern': {
      const search = compileSearch(condition.pattern, guard);
      const decoded = isDecodedPath(condition.variable);
      return (source) => {
        const values = search(read(source), source.request);
        if (values) source.groups = values.length > 0 ? { values, decoded } : undefined;
        return values !== undefined;
      };
    }
  }
}

type Part = string | VariableReader;

function parts(template: Template): Part[] {
  return template.map((part) => (typeof part === 'string' ? part : variableReader(part.variable)));
}

function urlParts(template: Template, destination: 'url' | 'query'): Part[] {
  let inQuery = destination === 'query';
  return template.map((part, i) => {
    const compiled =
      typeof part === 'string'
        ? part.replace(INVALID_IN_URL, encodeByte)
        : urlVariable(part.variable, inQuery, i === 0 && !inQuery);
    inQuery ||= typeof part === 'string' ? part.includes('?') : part.variable === 'is_args';
    return compiled;
  });
}

/** `request_uri` and its like are URL text already, and so may be a variable that `leads` the URL. They keep `?` and `&`. */
function urlVariable(name: string, inQuery: boolean, leads: boolean): VariableReader {
  const read = variableReader(name);
  const encode = inQuery ? encodeParameter : encodePath;
  if (isDecodedPath(name)) return (source) => encode(read(source));
  const confined = FROM_CLIENT.test(name) && !leads;
  const unsafe = confined ? (inQuery ? ENDS_PARAMETER : ENDS_PATH) : ENDS_URL;
  const group = isGroup(name);
  return (source) =>
    group && source.groups?.decoded ? encode(read(source)) : read(source).replace(unsafe, encodeByte);
}

function join(all: readonly Part[]): Expand {
  const [first = ''] = all;
  if (all.length <= 1) return typeof first === 'string' ? () => first : first;
  return (source) => {
    let text = '';
    for (const part of all) text += typeof part === 'string' ? part : part(source);
    return text;
  };
}

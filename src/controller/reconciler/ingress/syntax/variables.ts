// nginx's `$name` and `${name}` in text.
import { type Template, VARIABLE_PREFIXES, VARIABLES } from '../../../../table/template.ts';
import { asWireBytes } from '../../rules/wire-encoding.ts';

const REFERENCE = /\$(?:(\d)|(\w+)|\{(\w+)\}|)/g;
const DEFINITION = /(?<![\w-])(?:auth_request_)?set\s+\$(\w+)/g;
/** More than the snippets of one Ingress have directives for. */
const MAX_DEFINED = 1500;

/** These are the same for all requests of a path, so the table holds their values. */
const CONSTANTS = [
  'namespace',
  'ingress_name',
  'service_name',
  'service_port',
  'location_path',
  'proxy_upstream_name',
] as const;

export type Constants = Record<(typeof CONSTANTS)[number], string>;

const BUILT_IN: ReadonlySet<string> = new Set([...VARIABLES, ...CONSTANTS]);
const SYNONYMS: ReadonlyMap<string, string> = new Map([
  ['the_real_ip', 'remote_addr'],
  ['full_x_forwarded_for', 'proxy_add_x_forwarded_for'],
  ['pass_server_port', 'server_port'],
]);

export function isBuiltIn(name: string): boolean {
  return BUILT_IN.has(name) || SYNONYMS.has(name) || VARIABLE_PREFIXES.some((prefix) => name.startsWith(prefix));
}

/** The variables that snippets set. */
export function definedIn(snippets: readonly (string | undefined)[]): string[] {
  const names = snippets.flatMap((text = '') =>
    [...text.matchAll(DEFINITION)].map(([, name = '']) => name.toLowerCase()),
  );
  return [...new Set(names)].slice(0, MAX_DEFINED);
}

/** The template, or the first reference that has no meaning here. */
export function parseTemplate(text: string, defined: readonly string[] = []): Template | { unknown: string } {
  const parts: Template = [];
  let end = 0;
  for (const { 0: reference, 1: group, 2: plain, 3: braced, index } of text.matchAll(REFERENCE)) {
    const name = (plain ?? braced ?? '').toLowerCase();
    if (!group && !isBuiltIn(name) && !defined.includes(name)) return { unknown: reference };
    if (index > end) parts.push(asWireBytes(text.slice(end, index)));
    parts.push({ variable: group ?? SYNONYMS.get(name) ?? name });
    end = index + reference.length;
  }
  return end < text.length ? [...parts, asWireBytes(text.slice(end))] : parts;
}

/** For our own text, whose variables are known. */
export function template(text: string): Template {
  const parsed = parseTemplate(text);
  if ('unknown' in parsed) throw new Error(`there is no variable ${parsed.unknown}`);
  return parsed;
}

/** Undefined if it has a variable. */
export function literalOf(parts: Template): string | undefined {
  return parts.every((part) => typeof part === 'string') ? parts.join('') : undefined;
}

export function usesConstants(text: string): boolean {
  return text.includes('$') && CONSTANTS.some((name) => text.toLowerCase().includes(name));
}

/** Puts the constants' values into every template within `value`. */
export function withConstants<T>(value: T, constants: Constants): T {
  return JSON.parse(JSON.stringify(value), (_key, part) => {
    const isKnown = typeof part?.variable === 'string' && Object.keys(part).length === 1 && isConstant(part.variable);
    return isKnown ? asWireBytes(constants[part.variable as keyof Constants]) : part;
  });
}

export function isConstant(name: string): boolean {
  return CONSTANTS.some((it) => it === name);
}

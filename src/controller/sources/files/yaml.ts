// js-yaml builds no syntax tree, and read a file of routes ten times faster than the `yaml` package did.

import { FAILSAFE_SCHEMA, type LoadOptions, load, Type, YAMLException } from 'js-yaml';
import type { FieldPath } from '../../resources/field-path.ts';
import { isMapping, type Mapping } from '../../schemas/fields.ts';
import { UnreadableError } from './problem.ts';

const MAX_DEPTH = 100;
/** Aliases may grow a document to this many times its own length, beyond a fixed minimum. */
const MAX_EXPANSION = 20;
const MIN_EXPANSION_BUDGET = 100_000;

const TEMPLATE_HINT = '; if this is a template, render it first';
const SYNTAX_HINTS: readonly (readonly [RegExp, string])[] = [
  [/\{\{/, TEMPLATE_HINT],
  [/^[^[\n]*\[[^"'\n]*\$\{/m, '; put quotes around the placeholder, or substitute it first with envsubst'],
  [/^ *(- |[\w-]+: )\[?\*\./m, '; put quotes around a wildcard hostname'],
  [/\u00a0/, '; replace the no-break spaces here with plain ones'],
  [/^```/m, '; remove the Markdown fence'],
  [/^[ \t]*\/[/*]/m, '; only # starts a comment'],
];

function scalar(tag: string, pattern: RegExp, construct?: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${tag}`, {
    kind: 'scalar',
    resolve: (text) => pattern.test(text ?? ''),
    construct,
  });
}

const TRUE = /^(y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const FALSE = /^(n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/;

/** kubectl reads YAML 1.1, where `no` is false and `010` is eight. A manifest must mean here what it means there. */
const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', /^(~|null|Null|NULL)$/, () => null),
    scalar('bool', new RegExp(`${TRUE.source}|${FALSE.source}`), (text) => TRUE.test(text)),
    scalar('int', /^([-+]?\d[\d_]*|0x[\da-fA-F]+|0o[0-7]+)$/, (text) =>
      Number(text.replaceAll('_', '').replace(/^0(?=[0-7]+$)/, '0o')),
    ),
    scalar('float', /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/, Number),
    scalar('merge', /^<<$/),
  ],
  explicit: [scalar('binary', /^/, (text) => Buffer.from(text, 'base64').toString()), scalar('timestamp', /^/)],
});

/** A document marker, or the gap between two JSON objects that start their lines, as `jq` writes them. */
const BOUNDARY = /(?<=^|\n)(?:(?:%YAML .*\n)?---|\.\.\.)(?=[ \t\n]|$)|(?<=\}\n)\n*(?=\{\s*")/g;

/**
 * Cuts a stream at its document markers, so that each document is parsed, and fails, alone. YAML allows a marker at
 * the start of a line to be nothing else, even inside a scalar.
 */
export function* splitDocuments(stream: string): Generator<{ text: string; line: number }> {
  // Files that were joined with `cat` keep a byte order mark each.
  const text = stream.replace(/\r\n?/g, '\n').replace(/^\ufeff/gm, '');
  let start = 0;
  let line = 1;
  for (const marker of text.matchAll(BOUNDARY)) {
    yield { text: text.slice(start, marker.index), line };
    const end = marker.index + marker[0].length;
    for (let at = start; at < end; at++) if (text.charCodeAt(at) === 10) line++;
    start = end;
  }
  yield { text: text.slice(start), line };
}

function parse(text: string, listener?: LoadOptions['listener']): unknown {
  // The fixed default would refuse a long list whose items each merge a few fields.
  const limits = { maxTotalMergeKeys: 10_000 + text.length };
  try {
    return load(text, { schema: KUBECTL_SCHEMA, listener, ...limits });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The exception's own message quotes the lines around the mistake, and those may be a Secret's.
    // So does its reason, for a value that begins with * or ! and is taken for an alias or a tag.
    const reason = error.reason.replace(/(alias|tag|handle|characters|malformed):? ["!].*|: .*/s, '$1');
    const lines = text.trimEnd().split('\n');
    const line = Math.min((error.mark?.line ?? 0) + 1, lines.length);
    throw new UnreadableError(`not valid YAML or JSON: ${reason}${syntaxHint(reason, lines.slice(0, line))}`, line);
  }
}

/** The parser may notice a mistake a few lines late, so the last few of the lines that it read are searched. */
function syntaxHint(reason: string, lines: readonly string[]): string {
  if (reason.startsWith('duplicated')) {
    return /^(apiVersion|kind):/.test(lines.at(-1) ?? '') ? '; separate objects with a line of ---' : '';
  }
  const recent = lines.slice(-3).join('\n');
  return SYNTAX_HINTS.find(([pattern]) => pattern.test(recent))?.[1] ?? '';
}

/** One document as a tree: aliases are expanded, and null fields are dropped as an API server drops them. */
export function parseDocument(text: string): unknown {
  let budget = MIN_EXPANSION_BUDGET + MAX_EXPANSION * text.length;
  const expand = (value: unknown, depth: number): unknown => {
    budget -= typeof value === 'string' ? value.length + 1 : 1;
    if (budget < 0) throw new UnreadableError(`aliases expand this document more than ${MAX_EXPANSION} times over`, 1);
    if (depth > MAX_DEPTH) throw new UnreadableError(`this document nests more than ${MAX_DEPTH} levels deep`, 1);
    if (Array.isArray(value)) return value.map((item) => expand(item, depth + 1));
    if (!isMapping(value)) return value;
    // `{{ name }}` is valid YAML: a mapping whose key is a mapping.
    if ('[object Object]' in value) return templated(text);
    const fields = Object.entries(value).filter(([, field]) => field !== null);
    return Object.fromEntries(fields.map(([name, field]) => [name, expand(field, depth + 1)]));
  };
  return expand(parse(text), 0);
}

function templated(text: string): never {
  const line = text.slice(0, Math.max(0, text.search(/^[^#\n]*\{\{/m))).split('\n').length;
  throw new UnreadableError(`a mapping is used as a key${TEMPLATE_HINT}`, line);
}

interface Node {
  line: number;
  value: unknown;
  isKey: boolean;
}

/**
 * Parses a document again to learn where its fields are, which is too much to keep for every object.
 * The result gives the line of a path, or of as much of the path as is written there.
 */
export function locateFields(text: string): (path: FieldPath) => number {
  const lines = new WeakMap<object, Map<string | number, number>>();
  const open: { line: number; children: Node[] }[] = [];
  const colon = /[ \t]*:/y;
  const root = parse(text, (event, state) => {
    if (event === 'open') return void open.push({ line: state.line + 1, children: [] });
    const { line, children } = open.pop() ?? { line: 1, children: [] };
    const value: unknown = state.result;
    // An alias closes with a value that was seen before, whose lines are the anchor's.
    if (typeof value === 'object' && value !== null && !lines.has(value)) {
      const entries = Array.isArray(value)
        ? children.map((child, index) => [index, child.line] as const)
        : children.filter((child) => child.isKey).map((child) => [String(child.value), child.line] as const);
      lines.set(value, new Map<string | number, number>(entries));
    }
    colon.lastIndex = state.position;
    open.at(-1)?.children.push({ line, value, isKey: colon.test(state.input) });
  });
  const start = firstLine(text);
  return (path) => {
    let line = start;
    let value = root;
    for (const step of path) {
      if (typeof value !== 'object' || value === null) break;
      line = lines.get(value)?.get(step) ?? line;
      value = (value as Mapping)[step];
    }
    return line;
  };
}

/** The first line that is neither blank nor a comment. */
export function firstLine(text: string): number {
  return text.slice(0, Math.max(0, text.search(/^[ \t]*[^\s#]/m))).split('\n').length;
}

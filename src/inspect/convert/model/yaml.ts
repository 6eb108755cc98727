// YAML as a person would write it: short values on one line, and comments where they apply.

/** The key of the comments that go above a mapping. JSON leaves it out, so comparisons do too. */
export const NOTES = Symbol('notes');

export interface Noted {
  [NOTES]?: readonly string[];
}

const WIDTH = 120;
/** The most levels of brackets on one line. */
const MAX_FLOW_DEPTH = 4;
const PLAIN = /^(?:[a-z/][\w./-]*|\d+(?:[hms]|[KMG]i)|\d+\.\d+\.\d+(?:\.\d+(?:\/\d+)?)?)$/i;
/** YAML 1.1, which kubectl reads, takes these for booleans and null. */
const KEYWORD = /^(?:y|n|yes|no|on|off|true|false|null)$/i;
/** What some reader takes for a line break, or a terminal for a command. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff\ufffe\uffff]/gu;

/** A comment that applies in several places of a document is printed at the first. */
export function formatDocument(document: Noted): string {
  const once = withoutRepeatedNotes(document, new Set());
  return [...commentsOf(once, ''), ...mappingLines(once, '')].join('\n');
}

function withoutRepeatedNotes(value: Noted, seen: Set<string>): Noted {
  const notes = value[NOTES]?.filter((note) => !seen.has(note) && seen.add(note));
  const copy = (item: unknown): unknown => (isCollection(item) ? withoutRepeatedNotes(item, seen) : item);
  const fields = Array.isArray(value)
    ? value.map(copy)
    : Object.fromEntries(fieldsOf(value).map(([key, it]) => [key, copy(it)]));
  return Object.assign(fields, { [NOTES]: notes });
}

/** Wraps one paragraph. The further lines of one that starts with `- ` are indented. */
export function formatComment(text: string, indent = ''): string[] {
  const lines: string[] = [];
  let line = `${indent}#`;
  for (const word of escapeUnprintable(text).split(' ').filter(Boolean)) {
    if (line.length + word.length >= WIDTH && line.trim() !== '#') {
      lines.push(line);
      line = `${indent}#${text.startsWith('- ') ? '  ' : ''}`;
    }
    line += ` ${word}`;
  }
  return [...lines, line];
}

function escapeUnprintable(text: string): string {
  return text.replace(UNPRINTABLE, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function isCollection(value: unknown): value is Noted {
  return typeof value === 'object' && value !== null;
}

function fieldsOf(mapping: object): [string, unknown][] {
  return Object.entries(mapping).filter(([, value]) => value !== undefined);
}

function commentsOf(value: unknown, indent: string): string[] {
  const notes = isCollection(value) ? value[NOTES] : undefined;
  return (notes ?? []).flatMap((note) => formatComment(note, indent));
}

function scalar(value: unknown): string {
  if (typeof value !== 'string') return String(value);
  if (PLAIN.test(value) && !KEYWORD.test(value)) return value;
  const readsBetterUnescaped = /^[ -&(-~]*$/.test(value) && /["\\]/.test(value);
  return readsBetterUnescaped ? `'${value}'` : escapeUnprintable(JSON.stringify(value));
}

/** Undefined if it nests too deeply, or holds a comment or a list of several mappings. */
function flow(value: unknown, depth = 0): string | undefined {
  if (!isCollection(value)) return scalar(value);
  if (depth === MAX_FLOW_DEPTH || (depth > 0 && value[NOTES]?.length)) return undefined;
  const isList = Array.isArray(value);
  if (isList && depth === 0 && value.length > 1 && value.some(isCollection)) return undefined;
  const parts: string[] = [];
  for (const [key, item] of fieldsOf(value)) {
    const text = flow(item, depth + 1);
    if (text === undefined) return undefined;
    parts.push(isList ? text : `${scalar(key)}: ${text}`);
  }
  if (isList) return `[${parts.join(', ')}]`;
  return parts.length > 0 ? `{ ${parts.join(', ')} }` : '{}';
}

function mappingLines(mapping: object, indent: string): string[] {
  return fieldsOf(mapping).flatMap(([key, value]) => {
    const head = `${indent}${scalar(key)}:`;
    const text = ['spec', 'rules', 'filters', 'listeners'].includes(key) ? undefined : flow(value);
    const isShort = text !== undefined && (head.length + text.length < WIDTH || text.length <= 2);
    if (!isCollection(value) || isShort) return [...commentsOf(value, indent), `${head} ${text}`];
    const inner = `${indent}  `;
    const lines = Array.isArray(value) ? value.flatMap((it) => itemLines(it, inner, key)) : mappingLines(value, inner);
    return [...commentsOf(value, indent), head, ...lines];
  });
}

function itemLines(item: unknown, indent: string, list: string): string[] {
  if (!isCollection(item)) return [`${indent}- ${scalar(item)}`];
  const text = list === 'rules' || list === 'filters' ? undefined : flow(item);
  if (text !== undefined && indent.length + text.length + 2 <= WIDTH) {
    return [...commentsOf(item, indent), `${indent}- ${text}`];
  }
  const lines = mappingLines(item, `${indent}  `);
  const first = lines.findIndex((line) => !line.trimStart().startsWith('#'));
  const above = lines.slice(0, first).map((line) => indent + line.trimStart());
  return [...commentsOf(item, indent), ...above, `${indent}- ${lines[first]?.trimStart()}`, ...lines.slice(first + 1)];
}

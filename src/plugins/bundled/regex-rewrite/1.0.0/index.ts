import type { Fault, PluginFactory } from 'headgate/plugin';
import { RE2JS } from 're2js';
import { faultIf, mapping, TEXT } from '../../config.ts';
import { refusal } from '../../refusal.ts';

interface Config {
  pattern: string;
  replacement: string;
}

const MAX_PROGRAM_SIZE = 500;
/** Matching takes up to one step for each instruction and each character, and holds up the thread meanwhile. */
const MAX_STEPS = 500_000;
const MAX_RESULT_LENGTH = 32 * 1024;

const REFERENCE = /\$(?:(\d)|\{(\w+)\}|\$)/g;
const URL_TEXT = /^(?:[\w\-.~!$&'()*+,;=:@/?]|%[\da-f]{2})*$/i;
const DOT_SEGMENT = /(?:\/|%2f|\\|%5c)(?:\.|%2e){1,2}(?:[/\\;]|%2f|%5c|$)/i;

const TOO_LONG = refusal(414);
const ESCAPES = refusal(400, 'the path would lead out of its folder');

function check({ pattern: source, replacement }: Config): Fault[] {
  let pattern: RE2JS;
  try {
    pattern = RE2JS.compile(source);
  } catch (error) {
    return [
      { field: 'pattern', message: `is not valid RE2 syntax (${error instanceof Error ? error.message : error})` },
    ];
  }
  const size = pattern.programSize();
  const exists = (group: string | number): boolean =>
    typeof group === 'number' ? group <= pattern.groupCount() : Object.hasOwn(pattern.namedGroups(), group);
  const literal = replacement.replace(REFERENCE, 'x');
  return [
    ...faultIf(
      size > MAX_PROGRAM_SIZE,
      'pattern',
      `compiles to ${size} instructions and the limit is ${MAX_PROGRAM_SIZE}; use smaller repeat counts`,
    ),
    ...[...replacement.matchAll(REFERENCE)].flatMap(([written, digit, name]) =>
      faultIf(
        written !== '$$' && !exists(groupOf(digit ?? name)),
        'replacement',
        `the pattern has no group ${written}`,
      ),
    ),
    ...faultIf(literal.includes('$'), 'replacement', 'has a "$" that names no group; write $1, or $$ for the sign'),
    ...faultIf(!URL_TEXT.test(literal), 'replacement', 'has a character that a URL cannot hold; percent-encode it'),
    ...faultIf(DOT_SEGMENT.test(`/${literal.split('?')[0]}`), 'replacement', 'must have no "." or ".." segment'),
  ];
}

function groupOf(written = ''): string | number {
  return /^\d+$/.test(written) ? Number(written) : written;
}

/** A route for `/api` also matches `/%61pi`, so a pattern for `/api` must match it too. */
function decodeUnreserved(path: string): string {
  return path.replace(/%[\da-f]{2}/gi, (escaped) => {
    const character = String.fromCharCode(Number.parseInt(escaped.slice(1), 16));
    return /[\w.~-]/.test(character) ? character : escaped;
  });
}

export default (() => ({
  filter: {
    schema: mapping({ pattern: TEXT, replacement: TEXT }, 'pattern', 'replacement'),
    check,
    create({ pattern: source, replacement }) {
      const pattern = RE2JS.compile(source);
      const longest = MAX_STEPS / pattern.programSize();
      const [, pathTemplate = '', queryTemplate] = /^([^?]*)(?:\?(.+)?)?$/.exec(replacement) ?? [];
      return {
        onRequest(request) {
          if (request.path.length > longest) return TOO_LONG;
          const matcher = pattern.matcher(decodeUnreserved(request.path));
          if (!matcher.matches()) return undefined;
          const fill = (template: string, encode: (text: string) => string): string =>
            template.replace(REFERENCE, (written, digit?: string, name?: string) =>
              written === '$$' ? '$' : encode(matcher.group(groupOf(digit ?? name)) ?? ''),
            );
          const path = fill(pathTemplate, String).replace(/^\/?/, '/');
          // Captured text stays one value, and cannot add a parameter.
          const query = queryTemplate && fill(queryTemplate, (text) => text.replace(/[&=+;]/g, encodeURIComponent));
          if (path.length + (query?.length ?? 0) > MAX_RESULT_LENGTH) return TOO_LONG;
          // For example, `/static../admin` with the pattern `/static(.*)` and the replacement `/public/$1`.
          if (DOT_SEGMENT.test(path)) return ESCAPES;
          request.path = path;
          if (query) request.query = `?${query}${request.query.length > 1 ? `&${request.query.slice(1)}` : ''}`;
          return undefined;
        },
      };
    },
  },
})) satisfies PluginFactory<Config>;

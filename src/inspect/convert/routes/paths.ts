// An Ingress's matches see the decoded path, and rank by what was written. A route's see it encoded, and rank by length.
import { RE2JS } from 're2js';
import { mayMatchSameText, type Program } from '../../../base/regex/program.ts';
import { encodePath } from '../../../controller/reconciler/rules/wire-encoding.ts';
import { quote } from '../../../controller/resources/problem.ts';
import { NOTES, type Noted } from '../model/yaml.ts';
import { tidyPattern } from '../rules/patterns.ts';
import { type Candidate, fromWireBytes, unconvertible } from '../rules/scope.ts';

export interface PathMatch extends Noted {
  type?: 'Exact' | 'RegularExpression';
  value: string;
}

const EVERY_PATH = /^(?:\(\?i\))?\/?(?:\.\*|\(\.\*\))$/;
const PADDING = '(?:)';
/** Characters that a client may send as they are or escaped. A route takes only the spelling that it has. */
const TWO_SPELLINGS = { plain: /[!$&'()*+,;=:@]/, pattern: /[!&',;=:@]|\\[$()*+]/ };
/** Characters that a route's pattern only ever sees escaped. */
const ONLY_ESCAPED = /[^!-~]|["#%<>`]|\\[?^|\\[\]{}sxp]/;
/** The parts of a pattern whose punctuation stands for no character. */
const SYNTAX = /\(\?(?:[a-z]*:|P?<\w+>)|\{\d+,\d*\}|\[:\w+:\]|\[\^[^\]]*\]/g;

/** The candidates are in their order of precedence, which the matches keep. */
export function convertPaths(candidates: readonly Candidate[]): PathMatch[] {
  const paths = candidates.map(convertPath);
  const later: { length: number; program: Program }[] = [];
  for (const path of paths.toReversed()) {
    if (path.type !== 'RegularExpression') continue;
    const program: Program = RE2JS.compile(path.value).re2().prog;
    const rivals = later.filter((it) => it.length >= path.value.length && mayMatchSameText(program, it.program));
    const missing = Math.max(-1, ...rivals.map(({ length }) => length - path.value.length)) + 1;
    if (missing > 0) {
      path.value += PADDING.repeat(Math.ceil(missing / PADDING.length));
      path[NOTES] = [`The longer pattern goes first. ${PADDING} matches nothing, and keeps this one ahead.`];
    }
    later.push({ length: path.value.length, program });
  }
  return paths;
}

function convertPath(candidate: Candidate, index: number, all: readonly Candidate[]): PathMatch {
  const { path, headers, decoded } = candidate.match;
  if (headers || path.type === 'grpc') unconvertible(candidate, 'backend-protocol: AUTO_HTTP has no equivalent');
  const value = fromWireBytes(path.value);
  if (path.type !== 'regex') {
    return { type: path.type === 'exact' ? 'Exact' : undefined, value: encodePath(value.replaceAll('%', '%25')) };
  }
  const written = quote(fromWireBytes(decoded?.written ?? path.value));
  if (decoded?.unless !== undefined) {
    unconvertible(candidate, `the path ${written} leaves some paths to other rules, which no pattern of a route can`);
  }
  const pattern = tidyPattern(value);
  if (ONLY_ESCAPED.test(pattern.replace(SYNTAX, ''))) {
    unconvertible(candidate, `a route would see a character of the pattern ${written} only percent-encoded`);
  }
  const isLast = all.slice(index + 1).every(({ match }) => match.decoded?.lastResort);
  return isLast && EVERY_PATH.test(pattern) ? { value: '/' } : { type: 'RegularExpression', value: pattern };
}

/** For a rule with a guard, which its other spelling would get around. */
export function requireOneSpelling(candidate: Candidate, { type, value }: PathMatch): void {
  const isPattern = type === 'RegularExpression';
  const [found] =
    TWO_SPELLINGS[isPattern ? 'pattern' : 'plain'].exec(isPattern ? value.replace(SYNTAX, '') : value) ?? [];
  if (!found) return;
  unconvertible(candidate, `a client could get around the guard of ${quote(value)} by escaping its ${found.at(-1)}`);
}

// nginx's patterns are PCRE, and work on bytes. Ours are RE2.
import { RE2JS } from 're2js';
import { MAX_PATTERN_COST } from '../../../../base/regex/pattern-check.ts';
import { patternProblem } from '../../../../table/pattern.ts';
import { asWireBytes } from '../../rules/wire-encoding.ts';

/** An escape, a character class, the opening of a group, or one character. A class may be unclosed, or this would backtrack. */
const TOKEN = /\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]?|\((?:\?(?:<?[=!]|[:>]))?|./gs;
const LITERAL = /^(?:[\w/.~@:,=-]|\\\W)$/;
const QUANTIFIER = /^[?*+{]$/;
const REST = '(?s:.*)';
/** PCRE's `$` also matches before a final line feed. The second form keeps that line feed out of the groups. */
const END = '\\n?$';
const END_OF_LINE = '(?m:$)';

/** Patterns for whole paths, as the table's matches take them. */
export interface PathPattern {
  value: string;
  unless?: string;
  /** For a rewrite: it has the original's groups, and is not anchored at the end. */
  search: string;
  /** Why it has no RE2 form. `value` then matches more paths than the original would. */
  problem?: string;
}

export function escapePattern(text: string): string {
  return RE2JS.quote(text);
}

/** One that may match anywhere in a text, or why there is none. */
export function searchPattern(source: string, ignoreCase: boolean): { pattern: string; problem?: string } {
  const pattern = (ignoreCase ? '(?i)' : '') + asWireBytes(source);
  return { pattern, problem: patternProblem(pattern) };
}

/** As nginx reads `location ~ source`. A negative lookahead is supported where only plain text comes before it. */
export function pathPattern(source: string, ignoreCase: boolean): PathPattern {
  const flags = ignoreCase ? '(?i)' : '';
  const all = (asWireBytes(source).match(TOKEN) ?? []).map((token) => (token === '$' ? END : token));
  const { tokens, unless } = takeLookaheads(all);
  const pattern = {
    value: flags + whole(tokens),
    unless: unless && `${flags}${unless}${REST}`,
    search:
      flags +
      tokens
        .slice(unless === undefined && tokens[0] === '^' ? 1 : 0)
        .map((token) => (token === END ? END_OF_LINE : token))
        .join(''),
  };
  // The plain source goes first, since an unbalanced `a)(b` is valid once it is wrapped.
  const problem = [tokens.join(''), pattern.value, pattern.unless ?? ''].map(patternProblem).find(Boolean);
  if (!problem) return pattern;
  const wider = flags + whole(all.length > MAX_PATTERN_COST ? all : withoutLookarounds(all));
  return { value: patternProblem(wider) ? flags + literalStart(all) + REST : wider, search: '', problem };
}

function whole(tokens: readonly string[]): string {
  const anchored = tokens[0] === '^' && !hasAlternatives(tokens);
  return anchored ? `(?:${tokens.slice(1).join('')})${REST}` : `${REST}(?:${tokens.join('')})${REST}`;
}

/** The index of the token that closes the group which `tokens[open]` opens, or -1. */
function closing(tokens: readonly string[], open: number): number {
  let depth = 0;
  for (let i = open; i < tokens.length; i++) {
    depth += tokens[i]?.startsWith('(') ? 1 : tokens[i] === ')' ? -1 : 0;
    if (depth === 0) return i;
  }
  return -1;
}

function hasAlternatives(tokens: readonly string[]): boolean {
  let depth = 0;
  return tokens.some((token) => {
    depth += token.startsWith('(') ? 1 : token === ')' ? -1 : 0;
    return token === '|' && depth === 0;
  });
}

/** Takes the lookaheads out of `^/a/(?!b)(?!c)d` and `^/a/((?!b).*)`, as a pattern for the paths that they exclude. */
function takeLookaheads(tokens: string[]): { tokens: string[]; unless?: string } {
  const textEnd = tokens.findIndex((token, i) => i > 0 && !LITERAL.test(token));
  if (tokens[0] !== '^' || textEnd < 0 || hasAlternatives(tokens)) return { tokens };
  const inGroup = tokens[textEnd] === '(' || tokens[textEnd] === '(?:';
  if (inGroup) {
    const end = closing(tokens, textEnd);
    if (QUANTIFIER.test(tokens[end + 1] ?? '') || hasAlternatives(tokens.slice(textEnd + 1, end))) return { tokens };
  }
  const start = textEnd + Number(inGroup);
  const excluded: string[] = [];
  let at = start;
  while (tokens[at] === '(?!' && closing(tokens, at) > 0) {
    const end = closing(tokens, at);
    excluded.push(tokens.slice(at + 1, end).join(''));
    at = end + 1;
  }
  if (excluded.length === 0 || QUANTIFIER.test(tokens[at] ?? '')) return { tokens };
  return {
    tokens: tokens.toSpliced(start, at - start),
    unless: `${tokens.slice(1, textEnd).join('')}(?:${excluded.join('|')})`,
  };
}

/** Matches at least what the original does. */
function withoutLookarounds(tokens: readonly string[]): string[] {
  const kept: string[] = [];
  for (let i = 0; i < tokens.length; i++) {
    const token = tokens[i] ?? '';
    const end = /^\(\?<?[=!]$/.test(token) ? closing(tokens, i) : -1;
    if (end > 0) kept.push('(?:)');
    else kept.push(token === '(?>' ? '(?:' : /^\\[1-9]$/.test(token) ? REST : token);
    i = Math.max(i, end);
  }
  return kept;
}

/** The text that every match starts with. */
function literalStart(tokens: readonly string[]): string {
  if (tokens[0] !== '^' || hasAlternatives(tokens)) return '';
  const end = tokens.findIndex((token, i) => i > 0 && (!LITERAL.test(token) || QUANTIFIER.test(tokens[i + 1] ?? '')));
  return tokens
    .slice(1, end < 0 ? undefined : end)
    .join('')
    .slice(0, 200)
    .replace(/\\+$/, '');
}

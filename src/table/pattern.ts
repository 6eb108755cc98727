import { RE2JS, RE2Set } from 're2js';
import { checkPattern } from '../base/regex/pattern-check.ts';
import { literalPrefix, matchesWithinSteps } from '../base/regex/program.ts';

/** By `patternCost`, for all of a route's patterns together. */
export const MAX_ROUTE_PATTERN_COST = 50_000;
/** The DFA cache of one pattern. The default is 8 MiB, which any client could make each pattern fill. */
const CACHE_BYTES = 128 * 1024;
const MAX_GROUPS = 9;

/** `request` only tells one request's tests from another's. */
export type TextTest = (text: string, request?: object) => boolean;

/** Wraps the test of a pattern that has `size` instructions. `fits` tells whether a text takes at most so many steps. */
export type PatternGuard = (test: TextTest, size: number, fits: (text: string, steps: number) => boolean) => TextTest;

export interface Pattern {
  /** Tests a whole text. */
  test: TextTest;
  /** Every match starts with this, apart from its case. */
  prefix: string;
}

/** Why a regular expression cannot be used, or `undefined` if it can. */
export function patternProblem(source: string): string | undefined {
  const checked = checkPattern(source);
  return typeof checked === 'string' ? `it ${checked}` : undefined;
}

/** For a pattern that has passed `patternProblem`. */
export function compilePattern(source: string, guard?: PatternGuard): Pattern {
  // Only a set takes a limit on memory. It compiles at its first match, so a pattern that no request reaches stays small.
  const set = new RE2Set(RE2Set.ANCHOR_BOTH, 0, CACHE_BYTES);
  set.add(source);
  const test: TextTest = (text) => set.match(text).length > 0;
  const fits = (text: string, steps: number): boolean => {
    set.compile();
    return matchesWithinSteps(set.prog, text, steps);
  };
  const compiled = RE2JS.compile(source);
  return { test: guard ? guard(test, compiled.programSize(), fits) : test, prefix: literalPrefix(compiled.re2().prog) };
}

/** Gives the groups of the first match anywhere in `text`, or `undefined` if there is none. */
export type Search = (text: string, request?: object) => readonly string[] | undefined;

/** For a pattern that has passed `patternProblem`. It compiles at its first use. */
export function compileSearch(source: string, guard?: PatternGuard): Search {
  let groups: string[] = [];
  let test: TextTest | undefined;
  const compile = (): TextTest => {
    const pattern = RE2JS.compile(source);
    const length = Math.min(pattern.groupCount(), MAX_GROUPS);
    const find: TextTest = (text) => {
      const matcher = pattern.matcher(text);
      const found = matcher.find();
      if (found && length > 0) groups = Array.from({ length }, (_, i) => matcher.group(i + 1) ?? '');
      return found;
    };
    // A search may start anywhere, so nothing tighter than size times length is known of its steps.
    return guard ? guard(find, pattern.programSize(), () => false) : find;
  };
  return (text, request) => {
    test ??= compile();
    return test(text, request) ? groups : undefined;
  };
}

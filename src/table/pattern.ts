import { RE2JS, RE2Set } from 're2js';
import { patternCost } from './pattern-cost.ts';

/** RE2 is linear in the text, but also in the program, so a huge program could still stall a thread. */
export const MAX_PATTERN_PROGRAM_SIZE = 500;
/** By `patternCost`: for one pattern, and for all of a route's together. Each thread compiles them between requests. */
export const MAX_PATTERN_COST = 10_000;
export const MAX_ROUTE_PATTERN_COST = 50_000;
/** The DFA cache of one pattern. The default is 8 MiB, which any client could make each pattern fill. */
const CACHE_BYTES = 128 * 1024;

type Test = (text: string) => boolean;

/** Wraps the test of a pattern that has `size` instructions. */
export type PatternGuard = (test: Test, size: number) => Test;

/** Why a regular expression cannot be used, or `undefined` if it can. */
export function patternProblem(source: string): string | undefined {
  if (patternCost(source) > MAX_PATTERN_COST) {
    return 'it would take too long to compile; use smaller repeat counts, and fewer Unicode classes';
  }
  try {
    const size = RE2JS.compile(source).programSize();
    if (size <= MAX_PATTERN_PROGRAM_SIZE) return undefined;
    return `it compiles to ${size} instructions and the limit is ${MAX_PATTERN_PROGRAM_SIZE}; use smaller repeat counts`;
  } catch (error) {
    return `it is not valid RE2 syntax (${error instanceof Error ? error.message : String(error)})`;
  }
}

/** Tests whole texts against a pattern that has passed `patternProblem`. */
export function compilePattern(source: string, guard?: PatternGuard): Test {
  // Only a set takes a limit on memory.
  const set = new RE2Set(RE2Set.ANCHOR_BOTH, 0, CACHE_BYTES);
  set.add(source);
  const test: Test = (text) => set.match(text).length > 0;
  return guard ? guard(test, RE2JS.compile(source).programSize()) : test;
}

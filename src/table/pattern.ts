import { RE2JS } from 're2js';

/** RE2 is linear in the text, but also in the program, so a huge program could still stall a thread. */
export const MAX_PATTERN_PROGRAM_SIZE = 500;

/** Why a regular expression cannot be used, or `undefined` if it can. */
export function patternProblem(source: string): string | undefined {
  try {
    const size = RE2JS.compile(source).programSize();
    if (size <= MAX_PATTERN_PROGRAM_SIZE) return undefined;
    return `it compiles to ${size} instructions and the limit is ${MAX_PATTERN_PROGRAM_SIZE}; use smaller repeat counts`;
  } catch (error) {
    return `it is not valid RE2 syntax (${error instanceof Error ? error.message : String(error)})`;
  }
}

/** Tests whole texts against a pattern that has passed `patternProblem`. */
export function compilePattern(source: string): (text: string) => boolean {
  const pattern = RE2JS.compile(source);
  return (text) => pattern.testExact(text);
}

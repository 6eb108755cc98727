// Example texts for regular expressions. A library's random string would match one pattern, and miss where two overlap.
import { RE2JS } from 're2js';
import { ASSERTIONS, advance, type Program } from './program.ts';

export interface Samples {
  /** The shortest first. */
  texts: string[];
  /** False if the search gave up, and some combination may have no text. */
  complete: boolean;
}

/** Where each pattern that can still match stands after `text`. */
interface State {
  text: string;
  live: [pattern: number, pending: number[]][];
}

/** Visible ASCII and the space, with the most readable first. */
const WORD = 'abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ_';
const OTHER = '-./~=:,+@!$&\'()*;%?#[]{}<>|^`"\\ ';
const MAX_STATES = 20_000;

/**
 * One text for each combination of `sources` that can match a whole text together, while the others do not. Every text
 * matches `shape`. This is a breadth-first search of the product automaton, which is built as it goes.
 */
export function sampleTexts(sources: readonly string[], shape: string): Samples {
  const programs: Program[] = [shape, ...sources].map((source) => RE2JS.compile(source).re2().prog);
  const queue: State[] = [{ text: '', live: programs.map(({ start }, pattern) => [pattern, [start]]) }];
  const visited = new Set<string>();
  const found = new Map<string, string>();
  for (const { text, live } of queue) {
    const afterWord = /\w$/.test(text);
    const before = (word: boolean, end = 0) => {
      const boundary = word === afterWord ? ASSERTIONS.noBoundary : ASSERTIONS.boundary;
      const assertions = boundary | end | (text === '' ? ASSERTIONS.start : 0);
      return live.map(([pattern, pending]) => ({
        pattern,
        ...advance(programs[pattern] as Program, pending, assertions),
      }));
    };
    const matched = before(false, ASSERTIONS.end).flatMap(({ pattern, matches }) => (matches ? pattern : []));
    if (matched[0] === 0 && !found.has(matched.join())) found.set(matched.join(), text);
    if (queue.length >= MAX_STATES) continue;

    for (const characters of [WORD, OTHER]) {
      const positions = before(characters === WORD);
      for (const character of characters) {
        const next = consume(positions, character.charCodeAt(0));
        const id = `${characters === WORD} ${next.join(' ')}`;
        if (next[0]?.[0] !== 0 || visited.has(id)) continue;
        visited.add(id);
        queue.push({ text: text + character, live: next });
      }
    }
  }
  return { texts: [...found.values()], complete: queue.length < MAX_STATES };
}

function consume(
  positions: readonly ({ pattern: number } & ReturnType<typeof advance>)[],
  rune: number,
): State['live'] {
  const live: State['live'] = [];
  for (const { pattern, waiting } of positions) {
    const pending: number[] = [];
    for (const instruction of waiting) if (instruction.matchRune(rune)) pending.push(instruction.out);
    if (pending.length > 0) live.push([pattern, pending.sort((a, b) => a - b)]);
  }
  return live;
}

// What a compiled pattern's instructions tell before it is run. re2js exposes them, but does not type them.

/** The operation codes of re2js. `FIRST_RUNE` and those after it consume one character. */
const ALT = 1;
const ALT_MATCH = 2;
const EMPTY_WIDTH = 4;
const FAIL = 5;
const MATCH = 6;
const FIRST_RUNE = 8;

/** The part of a limit on steps that a text may use ahead of an even pace. */
const HEAD_START = 1 / 8;

/** The flags of an `EMPTY_WIDTH` instruction, for a text of one line. */
export const ASSERTIONS = { start: 1 | 4, end: 2 | 8, boundary: 16, noBoundary: 32 } as const;

export interface Instruction {
  op: number;
  out: number;
  /** The second branch of an alternation, or an assertion's flags. */
  arg: number;
  /** One character, or pairs that are ranges. */
  runes: ArrayLike<number>;
  matchRune(rune: number): boolean;
}

export interface Program {
  start: number;
  inst: readonly Instruction[];
}

/** ASCII text that every whole match starts with, apart from its case. */
export function literalPrefix({ start, inst }: Program): string {
  let prefix = '';
  // Every loop goes through an alternation, so this ends.
  for (let next = inst[start]; next && !branches(next) && !ends(next); next = inst[next.out]) {
    if (next.op < FIRST_RUNE) continue;
    const rune = next.runes.length === 1 ? next.runes[0] : undefined;
    if (rune === undefined || rune > 0x7f) break;
    prefix += String.fromCharCode(rune);
  }
  return prefix;
}

/**
 * Whether a match of the whole text takes at most `limit` steps, where a step is one instruction on one character.
 * Size times length is a bound, but a loose one: `[^/]{1,255}` has 510 instructions and tries three on each character.
 * Above that bound the steps are counted by simulating the NFA, with assertions such as `\b` taken to hold. Counting
 * takes time too, so it stops as soon as the text so far has used well over its part of the limit.
 */
export function matchesWithinSteps({ start, inst }: Program, text: string, limit: number): boolean {
  if (inst.length * text.length <= limit) return true;
  const visitedAt = new Int32Array(inst.length).fill(-1);
  let pending = [start];
  let steps = 0;
  for (let at = 0; at < text.length && pending.length > 0; ) {
    const rune = text.codePointAt(at) ?? 0;
    const advanced: number[] = [];
    const allowed = limit * Math.min(1, at / text.length + HEAD_START);
    for (let index = pending.pop(); index !== undefined; index = pending.pop()) {
      const instruction = inst[index];
      if (!instruction || visitedAt[index] === at) continue;
      visitedAt[index] = at;
      if (++steps > allowed) return false;
      if (instruction.op >= FIRST_RUNE) {
        if (instruction.matchRune(rune)) advanced.push(instruction.out);
      } else if (branches(instruction)) pending.push(instruction.out, instruction.arg);
      else if (!ends(instruction)) pending.push(instruction.out);
    }
    pending = advanced;
    at += rune > 0xffff ? 2 : 1;
  }
  return true;
}

/** The instructions that wait for a character, from those at `pending`, at a place where `assertions` hold. */
export function advance(
  { inst }: Program,
  pending: readonly number[],
  assertions: number,
): { waiting: Instruction[]; matches: boolean } {
  const result = { waiting: [] as Instruction[], matches: false };
  const reached = new Set(pending);
  for (const index of reached) {
    const instruction = inst[index];
    if (!instruction || (instruction.op === EMPTY_WIDTH && instruction.arg & ~assertions)) continue;
    if (instruction.op >= FIRST_RUNE) result.waiting.push(instruction);
    else if (branches(instruction)) reached.add(instruction.out).add(instruction.arg);
    else if (ends(instruction)) result.matches ||= instruction.op === MATCH;
    else reached.add(instruction.out);
  }
  return result;
}

function branches({ op }: Instruction): boolean {
  return op === ALT || op === ALT_MATCH;
}

function ends({ op }: Instruction): boolean {
  return op === FAIL || op === MATCH;
}

/** Whether both may match one whole text of visible ASCII. Assertions such as `\b` are taken to hold. */
export function mayMatchSameText(first: Program, second: Program): boolean {
  const width = second.inst.length;
  const pairs = new Set([first.start * width + second.start]);
  const followers = (it: Instruction): number[] => (branches(it) ? [it.out, it.arg] : [it.out]);
  const waits = (it: Instruction): boolean => it.op >= FIRST_RUNE || ends(it);
  for (const pair of pairs) {
    const [i, j] = [Math.floor(pair / width), pair % width];
    const [a, b] = [first.inst[i], second.inst[j]];
    if (!a || !b) continue;
    if (!waits(a)) for (const next of followers(a)) pairs.add(next * width + j);
    else if (!waits(b)) for (const next of followers(b)) pairs.add(i * width + next);
    else if (a.op === MATCH && b.op === MATCH) return true;
    else if (!ends(a) && !ends(b) && shareRune(a, b)) pairs.add(a.out * width + b.out);
  }
  return false;
}

function shareRune(a: Instruction, b: Instruction): boolean {
  for (let rune = 0x21; rune < 0x7f; rune++) if (a.matchRune(rune) && b.matchRune(rune)) return true;
  return false;
}

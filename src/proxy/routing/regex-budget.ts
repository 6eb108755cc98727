import type { PatternGuard } from '../../table/pattern.ts';
import { errorReply, type LocalReply } from '../http/message/local-reply.ts';

/** A step is one instruction on one character. This many allow a pattern of 120 instructions on a 32 KiB cookie. */
export const MAX_PATTERN_STEPS = 4_000_000;
/** The part of a thread's time that one namespace's slow matches may take. */
const SHARE = 0.25;
/** In milliseconds, as are the next two. Above this debt, only small matches are run, and above twice this, none. */
const MAX_DEBT = 200;
/** Ordinary matches end within this, and so cost nothing. */
const FREE_TIME = 0.005;
/** Slower than any real step. It keeps a pause of the whole thread from being charged to a small match. */
const STEP_TIME = 0.00025;
const SMALL_STEPS = 10_000;

/** A match that is not run can count as neither a hit nor a miss, so it ends the search. */
export class RegexBudgetError extends Error {
  constructor(readonly reply: LocalReply) {
    super(reply.detail);
  }
}

/**
 * Keeps one namespace's regular expressions from holding up a thread. A match is linear, but a large pattern on a long
 * text still takes tens of milliseconds, and one request may meet thousands of patterns.
 */
export class RegexBudget {
  /** For each namespace in debt, when that will be paid off. */
  readonly #clearAt = new Map<string, number>();

  constructor(private readonly now: () => number = () => performance.now()) {}

  guardFor(namespace: string): PatternGuard {
    return (test, size) => (text) => this.#run(namespace, test, text, size * text.length);
  }

  #run(namespace: string, test: (text: string) => boolean, text: string, steps: number): boolean {
    if (steps > MAX_PATTERN_STEPS) {
      const detail = `${text.length} characters are too many for a regular expression in ${namespace}`;
      throw new RegexBudgetError(errorReply(431, 'http_request_error', detail, 'a field or the target is too long'));
    }
    const start = this.now();
    const clearAt = Math.max(start, this.#clearAt.get(namespace) ?? 0);
    if ((clearAt - start) * SHARE > (steps > SMALL_STEPS ? MAX_DEBT : 2 * MAX_DEBT)) {
      const detail = `the regular expressions in ${namespace} have used up their share of the thread`;
      throw new RegexBudgetError(errorReply(503, 'destination_unavailable', detail));
    }
    const matches = test(text);
    const cost = Math.min(this.now() - start, steps * STEP_TIME) - FREE_TIME;
    if (cost > 0) this.#charge(namespace, clearAt + cost / SHARE, start);
    return matches;
  }

  #charge(namespace: string, clearAt: number, now: number): void {
    if (!this.#clearAt.has(namespace)) {
      for (const [other, time] of this.#clearAt) if (time <= now) this.#clearAt.delete(other);
    }
    this.#clearAt.set(namespace, clearAt);
  }
}

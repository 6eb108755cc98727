import type { PatternGuard } from '../../table/pattern.ts';
import { errorReply, type LocalReply } from '../http/message/local-reply.ts';

/** A step is one instruction on one character. This many allow a pattern of 120 instructions on a 32 KiB cookie. */
export const MAX_PATTERN_STEPS = 4_000_000;
/** The share of a thread's time that one namespace's slow matches may take. */
const MAX_CPU_SHARE = 0.25;
/** In milliseconds, like the next two. Above this debt only small matches run, and above twice this none do. */
const MAX_DEBT = 200;
/** Ordinary matches end within this, and so cost nothing. */
const FREE_TIME = 0.005;
/** Slower than any real step. It keeps a pause of the whole thread from being charged to a small match. */
const STEP_TIME = 0.00025;
const SMALL_STEPS = 10_000;

/** Thrown when a match is not run. It is neither a hit nor a miss, so the request fails. */
export class RegexBudgetError extends Error {
  constructor(readonly reply: LocalReply) {
    super(reply.detail);
  }
}

/**
 * Rate-limits each namespace's regex CPU time with a leaky bucket. A match takes linear time, but a large pattern on a
 * long text still takes tens of milliseconds, and one request may be tested against thousands of patterns.
 */
export class RegexBudget {
  /** For each namespace in debt, when that will be paid off. */
  readonly #debtPaidAt = new Map<string, number>();

  constructor(private readonly now: () => number = () => performance.now()) {}

  guardFor(namespace: string): PatternGuard {
    return (test, size) => (text) => this.#run(namespace, test, text, size * text.length);
  }

  #run(namespace: string, test: (text: string) => boolean, text: string, steps: number): boolean {
    if (steps > MAX_PATTERN_STEPS) {
      const detail = `${text.length} characters are too many for a regular expression in ${namespace}`;
      throw new RegexBudgetError(errorReply(431, 'http_request_error', detail, 'a header or the URL is too long'));
    }
    const start = this.now();
    const paidAt = Math.max(start, this.#debtPaidAt.get(namespace) ?? 0);
    if ((paidAt - start) * MAX_CPU_SHARE > (steps > SMALL_STEPS ? MAX_DEBT : 2 * MAX_DEBT)) {
      const detail = `the regular expressions in ${namespace} have used up their share of the thread`;
      throw new RegexBudgetError(errorReply(503, 'destination_unavailable', detail));
    }
    const matches = test(text);
    const cost = Math.min(this.now() - start, steps * STEP_TIME) - FREE_TIME;
    if (cost > 0) this.#charge(namespace, paidAt + cost / MAX_CPU_SHARE, start);
    return matches;
  }

  #charge(namespace: string, paidAt: number, now: number): void {
    if (!this.#debtPaidAt.has(namespace)) {
      for (const [other, time] of this.#debtPaidAt) if (time <= now) this.#debtPaidAt.delete(other);
    }
    this.#debtPaidAt.set(namespace, paidAt);
  }
}

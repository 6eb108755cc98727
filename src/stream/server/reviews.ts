import { setTimeout as sleep } from 'node:timers/promises';
import type { StreamLimits } from './limits.ts';

export interface ProxyIdentity {
  /** `namespace/name`. */
  serviceAccount: string;
  /** Absent if the token is not bound to a Pod. */
  pod?: { namespace: string; name: string; uid: string };
}

/** Resolves to whose token it is, or to why it is not valid. Rejects if that cannot be found out. */
export type ReviewToken = (token: string) => Promise<ProxyIdentity | { refusal: string }>;

/** Limits the concurrency and the rate of reviews. Each connection has at most one waiting, which bounds the queue. */
export class Reviews {
  readonly #waiting = new Set<() => Promise<void>>();
  #running = 0;

  constructor(
    private readonly reviewToken: ReviewToken,
    private readonly limits: Pick<StreamLimits, 'reviewsAtOnce' | 'reviewsPerSecond'>,
  ) {}

  /** If `signal` aborts before its turn, it rejects. */
  review(token: string, signal: AbortSignal): ReturnType<ReviewToken> {
    return new Promise((resolve, reject) => {
      const cancel = (): void => {
        this.#waiting.delete(run);
        reject(signal.reason);
      };
      const run = (): Promise<void> => {
        signal.removeEventListener('abort', cancel);
        return this.reviewToken(token).then(resolve, reject);
      };
      signal.throwIfAborted();
      signal.addEventListener('abort', cancel);
      this.#waiting.add(run);
      void this.#work();
    });
  }

  async #work(): Promise<void> {
    const { reviewsAtOnce, reviewsPerSecond } = this.limits;
    if (this.#running >= reviewsAtOnce) return;
    this.#running++;
    for (const run of this.#waiting) {
      this.#waiting.delete(run);
      await Promise.all([run(), sleep((1000 * reviewsAtOnce) / reviewsPerSecond)]);
    }
    this.#running--;
  }
}

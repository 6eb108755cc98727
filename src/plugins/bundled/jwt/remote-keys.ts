import { hash } from 'node:crypto';
import type { Answer, Logger } from 'headgate/plugin';
import { errors, type JWTVerifyGetKey } from 'jose';
import { keyFinder, parseKeys } from './key-set.ts';
import type { KeySource } from './verifier.ts';

/** The least time between fetches, so that tokens with made-up key ids cannot flood the issuer. */
const MIN_FETCH_INTERVAL_MS = 10_000;
const RETRY_INTERVAL_MS = 1_000;
/** How long cached keys stay in use while the issuer is down. The limit ensures that a revoked key stops working. */
const MAX_STALE_MS = 3_600_000;

export class KeysUnavailable extends Error {}

/** An issuer's cached key set. A request waits for a fetch only if no cached key matches. */
export class RemoteKeys implements KeySource {
  #keys: JWTVerifyGetKey | undefined;
  /** Of the response that `#keys` came from. */
  #digest = '';
  #fetchedAt = 0;
  #triedAt = Number.NEGATIVE_INFINITY;
  #fetching: Promise<void> | undefined;

  constructor(
    private readonly fetch: () => Promise<Answer>,
    private readonly refreshMs: number,
    private readonly log: Logger,
    private readonly clock = () => performance.now(),
  ) {}

  /** Starts a fetch in the background once the keys are due for one. */
  current(): JWTVerifyGetKey | undefined {
    const age = this.clock() - this.#fetchedAt;
    if (age > this.refreshMs + MAX_STALE_MS) this.#keys = undefined;
    if (this.#keys && age > this.refreshMs) void this.#refresh();
    return this.#keys;
  }

  readonly find: JWTVerifyGetKey = async (header, token) => {
    if (!this.current()) await this.#refresh();
    if (!this.#keys) throw new KeysUnavailable();
    try {
      return await this.#keys(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
      await this.#refresh();
      return this.#keys(header, token);
    }
  };

  #refresh(): Promise<void> | undefined {
    const pause = this.#keys ? Math.min(MIN_FETCH_INTERVAL_MS, this.refreshMs) : RETRY_INTERVAL_MS;
    if (this.#fetching || this.clock() - this.#triedAt < pause) return this.#fetching;
    this.#fetching = this.#load().finally(() => {
      this.#triedAt = this.clock();
      this.#fetching = undefined;
    });
    return this.#fetching;
  }

  async #load(): Promise<void> {
    // The host logs why a call failed.
    const answer = await this.fetch().catch(() => undefined);
    if (!answer) return;
    const keys = answer.status === 200 ? parseKeys(answer.body.toString()) : undefined;
    if (keys) {
      const digest = hash('sha256', answer.body);
      if (!this.#keys || digest !== this.#digest) this.#keys = keyFinder(keys);
      this.#digest = digest;
      this.#fetchedAt = this.clock();
    } else {
      this.log.warn({ status: answer.status }, 'jwksUrl did not answer 200 with a JSON Web Key Set');
    }
  }
}

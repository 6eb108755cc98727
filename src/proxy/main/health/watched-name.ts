import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Lookup } from '../../network/dns.ts';

/** How long a table change waits for a new name's first lookup. A later answer is still applied. */
const FIRST_ANSWER_MS = 3_000;
const MIN_REFRESH_MS = 1_000;
const MAX_REFRESH_MS = 3_600_000;
const MAX_RETRY_MS = 10_000;

/** A DNS name that is resolved again whenever its answer expires. A failure leaves the last answer in place. */
export class WatchedName {
  /** Sorted, as name servers shuffle them. Absent until the first lookup has ended, or taken too long. */
  addresses: readonly string[] | undefined;
  /** Why `addresses` is empty. */
  cause: string | undefined;
  /** Resolves once `addresses` is set. */
  readonly settled: Promise<void>;
  #timer: NodeJS.Timeout | undefined;
  #failures = 0;
  #stopped = false;

  constructor(
    private readonly name: string,
    private readonly lookup: Lookup,
    private readonly onChange: () => void,
    private readonly log: Logger,
  ) {
    this.settled = new Promise((resolve) => {
      const timeout = setTimeout(() => {
        this.#record([], `${name} was not resolved within ${FIRST_ANSWER_MS} ms`);
        resolve();
      }, FIRST_ANSWER_MS);
      void this.#refresh().then(() => {
        clearTimeout(timeout);
        resolve();
      });
    });
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  async #refresh(): Promise<void> {
    const { name } = this;
    let delay: number;
    try {
      const { addresses, ttl } = await this.lookup(name);
      this.#failures = 0;
      this.#record([...new Set(addresses)].sort(), addresses.length > 0 ? undefined : `${name} does not exist in DNS`);
      delay = Math.min(Math.max(ttl * 1000, MIN_REFRESH_MS), MAX_REFRESH_MS);
    } catch (error) {
      const cause = `${name} cannot be resolved: ${(error as NodeJS.ErrnoException).code ?? error}`;
      if (!this.addresses?.length) this.#record([], cause);
      else if (this.#failures === 0) this.log.warn({ cause }, 'keeping the last addresses of a name');
      delay = Math.min(MIN_REFRESH_MS * 2 ** this.#failures++, MAX_RETRY_MS);
    }
    if (!this.#stopped) this.#timer = setTimeout(() => void this.#refresh(), delay).unref();
  }

  #record(addresses: readonly string[], cause: string | undefined): void {
    if (this.#stopped || (cause === this.cause && addresses.join() === this.addresses?.join())) return;
    if (cause) this.log.warn({ cause }, "a backend's name has no address");
    this.addresses = addresses;
    this.cause = cause;
    this.onChange();
  }
}

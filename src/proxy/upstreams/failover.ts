import type { Cause } from '../../table/failure.ts';
import type { LiveEndpoint } from './endpoint.ts';
import type { LiveUpstream } from './upstream.ts';

/** A refusal is quick and harms nobody. Any other failure took time, or may have been caused by the request. */
const REFUSAL_COST = 1;
const FAILURE_COST = 4;
const BUDGET = 12;

/** The search of one request or connection for an endpoint that works. It is made only after a failure. */
export class Failover {
  readonly #tried: LiveEndpoint[] = [];
  #spent = 0;

  constructor(
    private readonly upstream: LiveUpstream,
    private readonly key: string | undefined,
  ) {}

  /** An endpoint that has not been tried, unless twelve have refused or three have failed otherwise. */
  after(failed: LiveEndpoint, cause: Cause): LiveEndpoint | undefined {
    this.#spent += cause === 'connection_refused' ? REFUSAL_COST : FAILURE_COST;
    return this.#spent < BUDGET ? this.#untried(failed) : undefined;
  }

  /** For a retry that the rule asks for. A status that is retried is no failure, so it never leads to a backup. */
  forRetry(last: LiveEndpoint | undefined): LiveEndpoint | undefined {
    const { upstream } = this;
    const other = last && this.#untried(last);
    return other && (upstream.admits(other) || (other.usable && last.fails > 0)) ? other : upstream.pick(this.key);
  }

  #untried(failed: LiveEndpoint): LiveEndpoint | undefined {
    if (!this.#tried.includes(failed)) this.#tried.push(failed);
    return this.upstream.pickOther(this.key, this.#tried);
  }
}

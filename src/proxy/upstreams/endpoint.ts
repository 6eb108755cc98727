import type { ConnectionOptions } from 'node:tls';
import type { Failure } from '../../table/failure.ts';
import { addressOf, ENDPOINT_DEFAULTS, type Endpoint, settingsOf } from '../../table/upstream.ts';
import { Dialer } from '../network/dialer.ts';
import type { Network } from '../network/network.ts';
import type { Member } from './balancing/balancer.ts';
import { ConnectionPool } from './connection-pool.ts';

export interface EndpointOwner {
  readonly key: string;
  readonly network: Network;
  readonly connectTimeout: number | undefined;
  onEjected(): void;
  onReadmitted(endpoint: LiveEndpoint): void;
  /** Whether any endpoint but this one can take new traffic. */
  hasAvailable(apartFrom: LiveEndpoint): boolean;
}

/** One endpoint of one upstream. Its connections and its outlier ejection state survive changes to the table. */
export class LiveEndpoint implements Member {
  readonly address: string;
  /** Whether the table has dropped it. In-flight traffic continues, and no new traffic is sent. */
  retired = false;
  fullWeight = ENDPOINT_DEFAULTS.weight;
  /** What the balancer uses. It differs from `fullWeight` only under slow start. */
  weight = ENDPOINT_DEFAULTS.weight;
  nearby: Endpoint['nearby'] = undefined;
  backup = ENDPOINT_DEFAULTS.backup;
  active = 0;
  /** Consecutive failures. The end of an ejection does not clear them, so the next one ejects it again. */
  fails = 0;
  #maxFails = ENDPOINT_DEFAULTS.maxFails;
  #failTimeout = ENDPOINT_DEFAULTS.failTimeout;
  #down = false;
  #ejection: NodeJS.Timeout | undefined;
  #ejectedForStatus = false;
  /** Whether the log has had a warning about the current run of failures. */
  #warned = false;
  #plain: ConnectionPool | undefined;
  #secure: Map<ConnectionOptions, ConnectionPool> | undefined;

  constructor(
    readonly spec: Endpoint,
    private readonly owner: EndpointOwner,
  ) {
    this.address = addressOf(spec);
  }

  get ejected(): boolean {
    return this.#ejection !== undefined;
  }

  get usable(): boolean {
    return !this.#down && !this.ejected;
  }

  /** Whether it can be picked for new traffic without being a last resort. */
  get available(): boolean {
    return this.usable && this.fullWeight > 0;
  }

  configure(endpoint: Endpoint): void {
    const { weight, backup, maxFails, failTimeout } = settingsOf(endpoint);
    const down = endpoint.down === true;
    // A server that passes its health checks again ends its ejection early.
    if ((this.#down && !down) || maxFails === 0 || failTimeout === 0) this.#clearFailures();
    this.fullWeight = weight;
    this.weight = weight;
    this.nearby = endpoint.nearby;
    this.backup = backup;
    this.#maxFails = maxFails;
    this.#failTimeout = failTimeout;
    this.#down = down;
  }

  /** It responded, with a status that is no failure. That disproves an ejection, unless it was for other statuses. */
  succeeded(): void {
    if (this.fails > 0 && !this.#ejectedForStatus) this.#clearFailures();
  }

  /** It could not be reached, or did not respond. */
  failed({ cause, detail }: Failure): void {
    if (this.#countFailure()) this.#eject({ cause, detail });
  }

  /** It responded with a status of `ejectOn`. The last usable endpoint stays, as its responses are better than none. */
  failedWithStatus(status: number): void {
    if (!this.#countFailure() || !this.owner.hasAvailable(this)) return;
    this.#ejectedForStatus = true;
    this.#eject({ status });
  }

  /** For when the endpoints that made its ejection affordable have failed or gone. */
  endStatusEjection(): void {
    if (this.#ejectedForStatus) this.#readmit();
  }

  pool(tls: ConnectionOptions | undefined): ConnectionPool {
    if (!tls) {
      this.#plain ??= this.#createPool(undefined);
      return this.#plain;
    }
    this.#secure ??= new Map();
    const pool = this.#secure.get(tls) ?? this.#createPool(tls);
    this.#secure.set(tls, pool);
    return pool;
  }

  /** Closes the connections that were made with `tls`, as soon as they are idle. */
  dropPool(tls: ConnectionOptions): void {
    this.#secure?.get(tls)?.retire();
    this.#secure?.delete(tls);
  }

  /** Closes every connection as soon as it is idle. */
  dropPools(): void {
    this.#plain?.retire();
    for (const pool of this.#secure?.values() ?? []) pool.retire();
    this.#plain = undefined;
    this.#secure = undefined;
  }

  retire(): void {
    this.retired = true;
    clearTimeout(this.#ejection);
    this.dropPools();
  }

  /** Returns whether it is due to be ejected. */
  #countFailure(): boolean {
    this.fails++;
    if (this.#maxFails === 0 || this.#failTimeout === 0) return false;
    return this.fails >= this.#maxFails && !this.ejected && !this.retired;
  }

  #clearFailures(): void {
    this.fails = 0;
    this.#warned = false;
    if (this.ejected) this.#readmit();
  }

  #eject(why: Pick<Failure, 'cause' | 'detail'> | { status: number }): void {
    const { owner } = this;
    const level = this.#warned ? 'debug' : 'warn';
    this.#warned = true;
    this.#ejection = setTimeout(() => this.#readmit(), this.#failTimeout).unref();
    owner.onEjected();
    owner.network.log[level]({ upstream: owner.key, endpoint: this.address, ...why }, 'ejecting an endpoint');
  }

  #readmit(): void {
    clearTimeout(this.#ejection);
    this.#ejection = undefined;
    this.#ejectedForStatus = false;
    this.owner.onReadmitted(this);
  }

  #createPool(tls: ConnectionOptions | undefined): ConnectionPool {
    return new ConnectionPool(new Dialer(this.spec, tls, this.owner.network, this.owner));
  }
}

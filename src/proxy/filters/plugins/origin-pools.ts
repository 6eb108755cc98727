import type { ConnectionOptions } from 'node:tls';
import { Dialer } from '../../network/dialer.ts';
import type { Lookup } from '../../network/dns.ts';
import type { Network } from '../../network/network.ts';
import { ConnectionPool } from '../../upstreams/connection-pool.ts';
import { resolveAllowed } from './outbound.ts';

const MIN_TTL = 1_000;
const MAX_TTL = 60_000;

/**
 * The connection pools for one scheme, host and port. They connect to the same addresses that were checked, which
 * prevents DNS rebinding.
 */
export class OriginPools {
  #pools = new Map<string, ConnectionPool>();
  #refresh: Promise<void> | undefined;
  #expires = 0;
  #problem = '';
  #next = 0;

  constructor(
    private readonly origin: { host: string; port: number },
    private readonly tls: ConnectionOptions | undefined,
    private readonly lookup: Lookup,
    private readonly network: Network,
  ) {}

  /** One pool for each address, rotated round robin. Only the first call waits for DNS. */
  async pools(): Promise<ConnectionPool[]> {
    if (performance.now() >= this.#expires) this.#refresh = this.#resolve();
    if (this.#pools.size === 0) await this.#refresh;
    const pools = [...this.#pools.values()];
    if (pools.length === 0) throw new Error(this.#problem);
    const first = this.#next++ % pools.length;
    return [...pools.slice(first), ...pools.slice(0, first)];
  }

  close(): void {
    this.#setAddresses([]);
  }

  async #resolve(): Promise<void> {
    const { host } = this.origin;
    this.#expires = Number.POSITIVE_INFINITY;
    try {
      const { addresses, ttl, problem } = await resolveAllowed(host, this.lookup, this.network);
      this.#setAddresses(addresses);
      this.#problem = problem;
      this.#expires = performance.now() + Math.min(Math.max(ttl * 1000, MIN_TTL), MAX_TTL);
    } catch (error) {
      // The last addresses stay in use while DNS is down.
      this.#problem = `${host} could not be resolved: ${error}`;
      this.#expires = performance.now() + MIN_TTL;
    }
  }

  #setAddresses(addresses: readonly string[]): void {
    const before = this.#pools;
    const dialer = (host: string) => new Dialer({ host, port: this.origin.port }, this.tls, this.network);
    this.#pools = new Map(addresses.map((host) => [host, before.get(host) ?? new ConnectionPool(dialer(host))]));
    for (const [host, pool] of before) if (!this.#pools.has(host)) pool.retire();
  }
}

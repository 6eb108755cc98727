import { Dialer } from '../../network/dialer.ts';
import type { Network } from '../../network/network.ts';
import { ConnectionPool } from '../../upstreams/connection-pool.ts';
import type { FilterScope } from '../filter.ts';
import { OriginPools } from '../plugins/origin-pools.ts';
import { trustingTls, withDnsTimeout } from '../plugins/outbound.ts';
import type { Destination } from './destination.ts';

/** A wildcard host gives a client the choice of origin. */
const MAX_ORIGINS = 64;

interface Origin {
  pools(): Promise<ConnectionPool[]>;
  /** Busy connections finish their requests first. */
  close(): void;
}

/** The connections of one filter's calls. */
export class Origins {
  readonly #origins = new Map<string, Origin>();
  readonly #network: Network;
  #released = false;

  constructor(scope: FilterScope) {
    this.#network = scope.network;
    scope.onRelease(() => {
      this.#released = true;
      this.#close();
    });
  }

  /** It also works once the route has gone, for the requests that it still had. It rejects if there is no address. */
  async withPools<T>(to: Destination, timeout: number, use: (pools: ConnectionPool[]) => T | Promise<T>): Promise<T> {
    try {
      return await use(await withDnsTimeout(timeout, this.#origin(to).pools()));
    } finally {
      if (this.#released) this.#close();
    }
  }

  #origin(to: Destination): Origin {
    const { scheme, hostname, port, ownListener } = to;
    const key = `${scheme} ${hostname} ${ownListener ? `${ownListener.host} ${ownListener.port}` : port}`;
    let origin = this.#origins.get(key);
    if (!origin) {
      if (this.#origins.size >= MAX_ORIGINS) this.#close();
      origin = this.#open(to);
      this.#origins.set(key, origin);
    }
    return origin;
  }

  #open({ scheme, hostname, port, ownListener }: Destination): Origin {
    const network = this.#network;
    const host = hostname.replace(/^\[|\]$/g, '');
    const tls = scheme === 'https' ? trustingTls(host, network) : undefined;
    if (!ownListener) return new OriginPools({ host, port }, tls, this.#network.lookup, network);
    // The guard on local addresses does not apply: this is the socket that the client itself has reached.
    const pool = new ConnectionPool(new Dialer(ownListener, tls, network));
    return { pools: () => Promise.resolve([pool]), close: () => pool.retire() };
  }

  #close(): void {
    for (const origin of this.#origins.values()) origin.close();
    this.#origins.clear();
  }
}

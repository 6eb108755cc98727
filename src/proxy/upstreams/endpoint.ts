import type { ConnectionOptions } from 'node:tls';
import type { Endpoint } from '../../table/upstream.ts';
import type { ProxyContext } from '../context.ts';
import { Dialer } from './dialer.ts';
import { Link } from './link.ts';

export function addressOf({ host, port }: Endpoint): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** One endpoint of one upstream, with the connections that outlive changes to the table. */
export class LiveEndpoint {
  readonly address: string;
  /** Whether the table has dropped it. Work under way goes on, and no new work comes. */
  retired = false;
  #plain: Link | undefined;
  #secure: Map<ConnectionOptions, Link> | undefined;

  constructor(
    readonly endpoint: Endpoint,
    private readonly context: ProxyContext,
  ) {
    this.address = addressOf(endpoint);
  }

  link(tls: ConnectionOptions | undefined): Link {
    if (!tls) {
      this.#plain ??= this.#createLink(undefined);
      return this.#plain;
    }
    this.#secure ??= new Map();
    const link = this.#secure.get(tls) ?? this.#createLink(tls);
    this.#secure.set(tls, link);
    return link;
  }

  /** Closes every connection as soon as it is idle. */
  dropLinks(): void {
    this.#plain?.retire();
    for (const link of this.#secure?.values() ?? []) link.retire();
    this.#plain = undefined;
    this.#secure = undefined;
  }

  retire(): void {
    this.retired = true;
    this.dropLinks();
  }

  #createLink(tls: ConnectionOptions | undefined): Link {
    return new Link(new Dialer(this.endpoint, tls, this.context.limits.connectTimeout), this.context);
  }
}

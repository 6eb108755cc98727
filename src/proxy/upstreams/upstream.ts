import type { ConnectionOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { Listener } from '../../table/listener.ts';
import type { Upstream, UpstreamTls } from '../../table/upstream.ts';
import type { ProxyContext } from '../context.ts';
import { backendTlsOptions } from './backend-tls.ts';
import { addressOf, LiveEndpoint } from './endpoint.ts';
import type { Link } from './link.ts';

/** An upstream of the table with its state. Rules hold it directly, and it stays while its endpoints come and go. */
export class LiveUpstream {
  /** Replaced on a change, never edited, so that it can key a cache. */
  endpoints: readonly LiveEndpoint[] = [];
  #tls: UpstreamTls | undefined;
  /** By the certificate that we present, which is each Gateway's own. */
  #tlsOptions: Map<string, ConnectionOptions> | undefined;
  #turn = 0;

  constructor(private readonly context: ProxyContext) {}

  update(upstream: Upstream | undefined): void {
    const stale = new Map(this.endpoints.map((live) => [live.address, live]));
    this.endpoints = (upstream?.endpoints ?? []).map((endpoint) => {
      const address = addressOf(endpoint);
      const live = stale.get(address) ?? new LiveEndpoint(endpoint, this.context);
      stale.delete(address);
      return live;
    });
    for (const live of stale.values()) live.retire();
    if (!isDeepStrictEqual(this.#tls, upstream?.tls)) {
      this.#tls = upstream?.tls;
      this.#tlsOptions = undefined;
      for (const live of this.endpoints) live.dropLinks();
    }
  }

  /** The next endpoint in turn that is not among `tried`. */
  pick(tried?: readonly LiveEndpoint[]): LiveEndpoint | undefined {
    const { endpoints } = this;
    for (let left = endpoints.length; left > 0; left--) {
      this.#turn = (this.#turn + 1) % endpoints.length;
      const endpoint = endpoints[this.#turn] as LiveEndpoint;
      if (!tried?.includes(endpoint)) return endpoint;
    }
    return undefined;
  }

  /** The way to an endpoint for a listener's plaintext, or none if the TLS that it needs is misconfigured. */
  link(endpoint: LiveEndpoint, { backendIdentity }: Listener): Link | undefined {
    const tls = this.#tls;
    if (!tls) return endpoint.link(undefined);
    if (tls.state === 'invalid' || backendIdentity === 'invalid') return undefined;
    const key = backendIdentity?.certificate ?? '';
    this.#tlsOptions ??= new Map();
    const options = this.#tlsOptions.get(key) ?? backendTlsOptions(tls, backendIdentity);
    this.#tlsOptions.set(key, options);
    return endpoint.link(options);
  }
}

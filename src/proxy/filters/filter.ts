import type { Response } from '../../base/http/message.ts';
import type { ProxyContext } from '../context.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Reply } from '../http/message/reply.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';

/** A reply answers the request; nothing lets it go on. */
export type Verdict = Reply | undefined;

/** A filter of the table, compiled ahead of its requests. */
export interface LiveFilter {
  /** While a promise is pending, the request waits, and its body with it. */
  onRequest?(exchange: Exchange): Verdict | Promise<Verdict>;
  /** Sees every response of its rule or backend, the proxy's own included. */
  onResponse?(exchange: Exchange, response: Response): void;
}

export const NO_FILTERS: readonly LiveFilter[] = [];

/** What a route's filters and backends may draw on. */
export interface FilterScope {
  context: ProxyContext;
  /** The upstream stays valid for as long as the route is in the table. */
  upstream(key: string): LiveUpstream;
}

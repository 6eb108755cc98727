import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { FilterExchange, FilterResult, LiveFilter } from '../filter.ts';

/**
 * Passes once all filters of one group have. `identityHeaders` are those that a backend takes for an auth service's
 * word, in lower case.
 */
export function anyOfFilter(
  groups: readonly (readonly LiveFilter[])[],
  identityHeaders: readonly string[],
): LiveFilter {
  const all = groups.flat();

  async function skip(exchange: FilterExchange, filters: readonly LiveFilter[]): Promise<FilterResult> {
    for (const filter of filters) {
      const reply = exchange.stopped ? undefined : await filter.onSkip?.(exchange);
      if (reply) return reply;
    }
    return undefined;
  }

  return {
    async onRequest(exchange) {
      const { claims } = exchange;
      let refusal: LocalReply | undefined;
      for (const group of groups) {
        const reply = await runGroup(exchange, group);
        if (!reply) {
          // Only now, because a group may read one of them, as basic auth reads Authorization.
          for (const name of identityHeaders) exchange.request.headers.removeClients(name);
          return skip(
            exchange,
            all.filter((filter) => !group.includes(filter)),
          );
        }
        exchange.claims = claims;
        if (!refusal || (refusal.status === 403 && reply.status !== 403)) refusal = reply;
      }
      return refusal ?? errorReply(403, 'http_request_denied', 'there is no way to be let in');
    },
    onSkip: (exchange) => skip(exchange, all),
    onResponse(exchange, response) {
      for (const filter of all) filter.onResponse?.(exchange, response);
    },
  };
}

/** A plugin that started after its exchange had ended would never be closed. */
async function runGroup(exchange: FilterExchange, group: readonly LiveFilter[]): Promise<FilterResult> {
  for (const filter of group) {
    const reply = exchange.stopped ? undefined : await filter.onRequest?.(exchange);
    if (reply) return reply;
  }
  return undefined;
}

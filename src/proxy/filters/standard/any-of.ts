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

  return {
    async onRequest(exchange) {
      const { claims } = exchange;
      let refusal: LocalReply | undefined;
      for (const group of groups) {
        const reply = await runEach(exchange, group, 'onRequest');
        if (!reply) {
          // Only now, because a group may read one of them, as basic auth reads Authorization.
          for (const name of identityHeaders) exchange.request.headers.removeClients(name);
          const others = all.filter((filter) => !group.includes(filter));
          return runEach(exchange, others, 'onSkip');
        }
        exchange.claims = claims;
        if (!refusal || (refusal.status === 403 && reply.status !== 403)) refusal = reply;
      }
      return refusal ?? errorReply(403, 'http_request_denied', 'there is no way to be let in');
    },
    onSkip: (exchange) => runEach(exchange, all, 'onSkip'),
    onResponse(exchange, response) {
      for (const filter of all) filter.onResponse?.(exchange, response);
    },
  };
}

/** A plugin that started after its exchange had ended would never be closed. */
async function runEach(
  exchange: FilterExchange,
  filters: readonly LiveFilter[],
  hook: 'onRequest' | 'onSkip',
): Promise<FilterResult> {
  for (const filter of filters) {
    const reply = exchange.stopped ? undefined : await filter[hook]?.(exchange);
    if (reply) return reply;
  }
  return undefined;
}

import { failureReply } from '../../http/message/local-reply.ts';
import type { FilterScope, LiveFilter } from '../filter.ts';

export function requireEndpointsFilter(keys: readonly string[], scope: FilterScope): LiveFilter {
  const upstreams = keys.map((key) => scope.upstream(key));
  return {
    onRequest(exchange) {
      for (const upstream of upstreams) {
        const { endpoints, resolving } = upstream.forHost(exchange.request.hostname);
        if (endpoints.length > 0 || resolving) return undefined;
      }
      exchange.blameFirstBackend();
      return failureReply({ cause: 'destination_unavailable', detail: 'the backend has no endpoint' });
    },
  };
}

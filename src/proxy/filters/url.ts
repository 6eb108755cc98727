import type { Filter, PathEdit } from '../../table/filter.ts';
import { trimPrefix } from '../../table/path.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { Headers } from '../message/headers.ts';
import { errorReply } from '../message/reply.ts';
import type { LiveFilter } from './filter.ts';

const WELL_KNOWN_PORT = { http: 80, https: 443 } as const;

export function rewriteFilter({ hostname, path }: Extract<Filter, { type: 'rewrite' }>): LiveFilter {
  return {
    onRequest(exchange) {
      if (hostname !== undefined) exchange.request.authority = hostname;
      if (path) exchange.request.path = editPath(exchange, path);
      return undefined;
    },
  };
}

export function redirectFilter(filter: Extract<Filter, { type: 'redirect' }>): LiveFilter {
  return {
    onRequest(exchange) {
      const { request } = exchange;
      const hostname = filter.hostname ?? request.hostname;
      if (hostname === '') return errorReply(400, 'http_request_error', 'no host to redirect to', 'Host is missing');
      const scheme = filter.scheme ?? exchange.scheme;
      const port = filter.port ?? (filter.scheme ? WELL_KNOWN_PORT[scheme] : exchange.connection.site.port);
      const authority = port === WELL_KNOWN_PORT[scheme] ? hostname : `${hostname}:${port}`;
      const path = filter.path ? editPath(exchange, filter.path) : request.path;
      return {
        status: filter.status,
        headers: Headers.of({ location: `${scheme}://${authority}${path}${request.query}` }),
      };
    },
  };
}

function editPath({ matchedPath, matchedPrefix }: Exchange, { type, value }: PathEdit): string {
  const path = type === 'full' ? value : trimPrefix(value) + afterPrefix(matchedPath, matchedPrefix);
  return path.startsWith('/') ? path : `/${path}`;
}

/** Counts segments, because the path may spell the prefix with other escapes. */
function afterPrefix(path: string, prefix: string): string {
  let at = 0;
  for (let slash = prefix.indexOf('/'); slash >= 0 && at >= 0; slash = prefix.indexOf('/', slash + 1)) {
    at = path.indexOf('/', at + 1);
  }
  return at < 0 ? '' : path.slice(at);
}

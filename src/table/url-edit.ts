import { trimPrefix } from '../base/http/path.ts';
import type { Filter, PathEdit } from './filter.ts';

export const WELL_KNOWN_PORT = { http: 80, https: 443 } as const;

/** A request's path before any filter, and the prefix that its rule matched. */
export interface Matched {
  matchedPath: string;
  matchedPrefix: string;
}

/** Where a rewrite or a redirect leads. What `edit` leaves alone is taken from `request`. */
export function editUrl(
  { matchedPath, matchedPrefix }: Matched,
  request: { path: string; query: string },
  edit: PathEdit | undefined,
): { path: string; query: string; fragment: string } {
  if (!edit) return { path: request.path, query: request.query, fragment: '' };
  const { type, value, query = request.query, fragment = '' } = edit;
  const path = type === 'full' ? value : trimPrefix(value) + afterPrefix(matchedPath, matchedPrefix);
  return { path: path.startsWith('/') ? path : `/${path}`, query, fragment };
}

/** The scheme and authority that a redirect leads to, from those that the client used. */
export function redirectOrigin(
  filter: Extract<Filter, { type: 'redirect' }>,
  from: { scheme: 'http' | 'https'; hostname: string; port: number },
): string {
  const { scheme = from.scheme, hostname = from.hostname } = filter;
  const port = filter.port ?? (filter.scheme ? WELL_KNOWN_PORT[scheme] : from.port);
  return port === WELL_KNOWN_PORT[scheme] ? `${scheme}://${hostname}` : `${scheme}://${hostname}:${port}`;
}

/** Counts segments, because the path may percent-encode the prefix differently. */
function afterPrefix(path: string, prefix: string): string {
  let at = 0;
  for (let slash = prefix.indexOf('/'); slash >= 0 && at >= 0; slash = prefix.indexOf('/', slash + 1)) {
    at = path.indexOf('/', at + 1);
  }
  return at < 0 ? '' : path.slice(at);
}

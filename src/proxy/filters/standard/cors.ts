import type { Headers } from '../../../base/http/headers.ts';
import type { Request } from '../../../base/http/request.ts';
import type { Cors } from '../../../table/filter.ts';
import type { LiveFilter } from '../filter.ts';

const ORIGIN = /^(https?):\/\/([^/:]+|\[[^/]+\])(?::(\d+))?$/i;

interface ParsedOrigin {
  scheme: string;
  host: string;
  port: number;
}

/** The filter is authoritative, so the backend's own CORS headers are dropped. */
export function corsFilter(cors: Cors): LiveFilter {
  const allows = originMatcher(cors.allowOrigins);
  return {
    onRequest: ({ request }) => (isPreflight(request) ? { status: 204 } : undefined),
    onResponse({ request }, { headers }) {
      headers.removeWhere((name) => name.startsWith('access-control-'));
      // Set even without `Origin`, or a cache would reuse this response for a request that has one.
      headers.append('vary', 'Origin');
      const origin = request.headers.get('origin');
      if (origin === undefined || !allows(origin)) return;
      headers.append('access-control-allow-origin', origin);
      if (cors.allowCredentials) headers.append('access-control-allow-credentials', 'true');
      appendList(headers, 'access-control-expose-headers', cors.exposeHeaders, () => allHeaderNames(headers, cors));
      if (isPreflight(request)) answerPreflight(request, headers, cors);
    },
  };
}

function isPreflight({ method, headers }: Request): boolean {
  return (
    method === 'OPTIONS' &&
    headers.get('origin') !== undefined &&
    headers.get('access-control-request-method') !== undefined
  );
}

/** A wildcard echoes what was requested, which works with and without credentials. */
function answerPreflight(request: Request, headers: Headers, cors: Cors): void {
  const requested = (what: string) => () => request.headers.get(`access-control-request-${what}`);
  appendList(headers, 'access-control-allow-methods', cors.allowMethods, requested('method'));
  appendList(headers, 'access-control-allow-headers', cors.allowHeaders, requested('headers'));
  headers.append('access-control-max-age', String(cors.maxAge));
  headers.append('vary', 'Access-Control-Request-Method, Access-Control-Request-Headers');
}

function appendList(headers: Headers, name: string, list: string[], wildcard: () => string | undefined): void {
  const value = list.includes('*') ? wildcard() : list.join(', ');
  if (value) headers.append(name, value);
}

/** With credentials a browser takes `*` literally, so the names are listed. */
function allHeaderNames(headers: Headers, { allowCredentials }: Cors): string {
  if (!allowCredentials) return '*';
  const names = new Set<string>();
  headers.forEach((name) => {
    if (name !== 'set-cookie' && !name.startsWith('access-control-')) names.add(name);
  });
  return [...names].join(', ');
}

function originMatcher(patterns: string[]): (origin: string) => boolean {
  if (patterns.includes('*')) return () => true;
  const allowed = patterns.flatMap((pattern) => parseOrigin(pattern) ?? []);
  return (text) => {
    const origin = parseOrigin(text);
    return origin !== undefined && allowed.some((pattern) => covers(pattern, origin));
  };
}

function parseOrigin(text: string): ParsedOrigin | undefined {
  const [, scheme, host, port] = ORIGIN.exec(text.toLowerCase()) ?? [];
  if (scheme === undefined || host === undefined) return undefined;
  return { scheme, host, port: Number(port ?? (scheme === 'https' ? 443 : 80)) };
}

function covers({ scheme, host, port }: ParsedOrigin, origin: ParsedOrigin): boolean {
  if (scheme !== origin.scheme || port !== origin.port) return false;
  return host.startsWith('*')
    ? origin.host.length >= host.length && origin.host.endsWith(host.slice(1))
    : host === origin.host;
}

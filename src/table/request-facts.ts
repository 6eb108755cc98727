// How the facts that rules match are read from a request. The proxy and `explain` share this, so they cannot disagree.
import { METHODS } from 'node:http';

const KNOWN_METHODS: ReadonlySet<string> = new Set(METHODS.filter((method) => method !== 'CONNECT'));
const AUTHORITY = /^(?:[\w.~-]{0,255}|\[[0-9a-f:.]{2,45}\])(?::\d{0,5})?$/i;
/** Visible ASCII, without the fragment that only a client may know. */
const ORIGIN_FORM = /^\/[!"$-~]*$/;
const GRPC_CONTENT_TYPE = /^application\/grpc(?:$|[+;])/i;

export interface Refusal {
  status: number;
  message: string;
}

export function isSupportedMethod(method: string): boolean {
  return KNOWN_METHODS.has(method);
}

/** Why no rule is even tried, for what no protocol version should carry. */
export function refusalOf(method: string, authority: string, target: string): Refusal | undefined {
  if (!isSupportedMethod(method)) return { status: 501, message: 'the method is not supported' };
  if (!AUTHORITY.test(authority)) return { status: 400, message: 'the host is not valid' };
  if (ORIGIN_FORM.test(target) || (target === '*' && method === 'OPTIONS')) return undefined;
  return { status: 400, message: 'the request target is not valid' };
}

export function hostnameOf(authority: string): string {
  const colon = authority.indexOf(':', authority.startsWith('[') ? authority.indexOf(']') : 0);
  const host = colon < 0 ? authority : authority.slice(0, colon);
  return (host.endsWith('.') ? host.slice(0, -1) : host).toLowerCase();
}

export function isGrpcContentType(contentType: string | undefined): boolean {
  return GRPC_CONTENT_TYPE.test(contentType ?? '');
}

/** The first value, decoded. */
export function queryParameterOf(query: string, name: string): string | undefined {
  return new URLSearchParams(query).get(name) ?? undefined;
}

/** What stands between the values of a repeated field (RFC 9110, 5.3; RFC 6265, 5.4). */
export function valueSeparator(name: string): string {
  return name === 'cookie' ? '; ' : ', ';
}

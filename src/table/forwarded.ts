// The forwarding headers of a request, as rules and backends see them.
import { canonicalAddress } from '../base/addresses/address.ts';
import type { CidrSet } from '../base/addresses/cidr-set.ts';
import { isAlias } from '../base/http/header-names.ts';
import type { Headers } from '../base/http/headers.ts';
import { UNKNOWN_LENGTH } from '../base/http/message.ts';
import type { Request } from '../base/http/request.ts';
import { isAuthority } from '../base/http/syntax.ts';
import type { Failure } from './failure.ts';

/** How often a request may pass through Headgate: more than any real chain of Gateways has. */
export const MAX_PASSES = 10;
/** Entries of `X-Forwarded-For` that are read. Each costs a lookup, and no real chain of proxies is this long. */
const MAX_HOPS = 16;
/** Some load balancers add the client's port. */
const WITH_PORT = /^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/;
const CDN_LOOP_NAME = 'headgate';
/** RFC 9110, 6.5.1: a trailer may not carry credentials, or say how the content is to be read. */
const NEVER_TRAILERS = ['authorization', 'proxy-authorization', 'cookie', 'content-type', 'content-encoding'];

export const FORWARDING_LOOP: Failure = {
  cause: 'proxy_loop_detected',
  detail: 'the request keeps coming back; a backend leads to the Gateway',
};

/** The connection that a request came on. */
export interface Sender {
  readonly clientAddress: string;
  readonly scheme: 'http' | 'https';
  /** The networks of the trusted proxies, if `clientAddress` is in one of them. */
  readonly trustedProxies: CidrSet | undefined;
  /** Whether a trusted proxy's `X-Forwarded-Host` is kept. Many load balancers pass on the client's own. */
  readonly trustForwardedHost: boolean;
  /** Whether its PROXY protocol header says that the client used HTTPS. */
  readonly tlsEndedAtBalancer?: boolean;
}

/**
 * Replaces the forwarding headers, keeping only what trusted proxies wrote. Returns the real client's address, and
 * whether the request is in a loop and must be refused.
 */
export function setForwardedHeaders(
  request: Request,
  sender: Sender,
  listenerPort: string,
): { clientAddress: string; loops: boolean } {
  const { headers } = request;
  let { clientAddress } = sender;
  let port = listenerPort;
  let chain = clientAddress;
  let proto: string = sender.scheme;
  let host = request.authority;
  if (sender.tlsEndedAtBalancer) {
    proto = 'https';
    port = '443';
  }
  if (sender.trustedProxies) {
    const hops = trustedHops(headers.get('x-forwarded-for') ?? '', sender.trustedProxies);
    clientAddress = hops[0] ?? chain;
    chain = [...hops, chain].join(', ');
    proto = validValue(headers, 'x-forwarded-proto', /^https?$/) ?? proto;
    const forwardedHost = sender.trustForwardedHost ? lastForwardedHost(headers) : undefined;
    if (forwardedHost !== undefined) {
      host = forwardedHost;
      // Backends join the host and the port, and the listener's port does not belong to that host.
      port = /:(\d+)$/.exec(host)?.[1] ?? (proto === 'https' ? '443' : '80');
    }
    port = validValue(headers, 'x-forwarded-port', /^\d{1,5}$/) ?? port;
  }
  request.sentForwarding = headers.takeWhere(isReservedHeader);
  const proxied = request.sentForwarding !== undefined;
  headers.append('x-forwarded-for', chain, 'X-Forwarded-For');
  headers.append('x-forwarded-proto', proto, 'X-Forwarded-Proto');
  headers.append('x-forwarded-host', host, 'X-Forwarded-Host');
  headers.append('x-forwarded-port', port, 'X-Forwarded-Port');
  if (request.hasBody && (request.length === UNKNOWN_LENGTH || request.version === '2')) headers.expectTrailers();
  return { clientAddress, loops: proxied && !countPass(headers) };
}

/**
 * Whether a client's header is dropped: a forwarding header under any alias, or an alias of another header that the
 * proxy writes. It runs for every header of every request, so the length rules most names out.
 */
export function isReservedHeader(name: string): boolean {
  switch (name.length) {
    case 9:
      return name === 'forwarded' || isAlias(name, 'x-real-ip');
    case 12:
      return isAlias(name, 'x-request-id') && name !== 'x-request-id';
    case 14:
      return isAlias(name, 'content-length');
    case 15:
      return isAlias(name, 'x-forwarded-for');
    case 16:
      return isAlias(name, 'x-forwarded-host') || isAlias(name, 'x-forwarded-port');
    case 17:
      return isAlias(name, 'x-forwarded-proto') || isAlias(name, 'transfer-encoding');
    default:
      return false;
  }
}

/** Drops the trailers that a backend could take for a header which the proxy or a filter has checked or removed. */
export function guardTrailers({ headers }: Request, trailers: Headers): Headers {
  trailers.removeWhere((name) => isReservedHeader(name) || NEVER_TRAILERS.some((it) => isAlias(name, it)));
  headers.attachTrailers(trailers);
  return trailers;
}

/** A proxy may append to the client's own value, so only the last entry is known to be the proxy's. */
function lastForwardedHost(headers: Headers): string | undefined {
  const host = headers.get('x-forwarded-host')?.split(',').at(-1)?.trim();
  return host !== undefined && isAuthority(host) ? host : undefined;
}

/** Each proxy appends its peer, so the list is reliable from its end back to the first address that we do not trust. */
function trustedHops(list: string, proxies: CidrSet): string[] {
  const hops: string[] = [];
  for (const entry of list.split(',').slice(-MAX_HOPS).reverse()) {
    const address = canonicalAddress(entry.trim().replace(WITH_PORT, '$1$2'));
    if (address === undefined) break;
    hops.unshift(address);
    if (!proxies.has(address)) break;
  }
  return hops;
}

function validValue(headers: Headers, name: string, form: RegExp): string | undefined {
  const value = headers.get(name);
  return value !== undefined && form.test(value) ? value : undefined;
}

/**
 * Adds to `CDN-Loop` (RFC 8586), so that a route which leads back to its own Gateway does not use up every connection.
 * Returns false after too many passes. `Via` could serve, but it turns off compression in nginx backends.
 */
export function countPass(headers: Headers): boolean {
  const passes = headers.get('cdn-loop')?.split(',') ?? [];
  if (passes.filter((pass) => pass.trim() === CDN_LOOP_NAME).length >= MAX_PASSES) return false;
  headers.append('cdn-loop', CDN_LOOP_NAME, 'CDN-Loop');
  return true;
}

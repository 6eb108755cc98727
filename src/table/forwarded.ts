// The forwarding headers of a request, as rules and backends see them.
import { canonicalAddress } from '../base/addresses/address.ts';
import type { CidrSet } from '../base/addresses/cidr-set.ts';
import type { Headers } from '../base/http/headers.ts';
import type { Request } from '../base/http/request.ts';
import type { Failure } from './failure.ts';

/** How often a request may pass through Headgate: more than any real chain of Gateways has. */
export const MAX_PASSES = 10;
/** Entries of `X-Forwarded-For` that are read. Each costs a lookup, and no real chain of proxies is this long. */
const MAX_HOPS = 16;
/** Some load balancers add the client's port. */
const WITH_PORT = /^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/;
const CDN_LOOP_NAME = 'headgate';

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
  if (sender.trustedProxies) {
    const hops = trustedHops(headers.get('x-forwarded-for') ?? '', sender.trustedProxies);
    clientAddress = hops[0] ?? chain;
    chain = [...hops, chain].join(', ');
    proto = validValue(headers, 'x-forwarded-proto', /^https?$/) ?? proto;
    port = validValue(headers, 'x-forwarded-port', /^\d{1,5}$/) ?? port;
  }
  const { count } = headers;
  headers.removeWhere(isForwardingHeader);
  const proxied = headers.count < count;
  headers.append('x-forwarded-for', chain, 'X-Forwarded-For');
  headers.append('x-forwarded-proto', proto, 'X-Forwarded-Proto');
  // Never trusted: many load balancers pass on the client's own.
  headers.append('x-forwarded-host', request.authority, 'X-Forwarded-Host');
  headers.append('x-forwarded-port', port, 'X-Forwarded-Port');
  return { clientAddress, loops: proxied && !countPass(headers) };
}

export function isForwardingHeader(name: string): boolean {
  switch (name) {
    case 'forwarded':
    case 'x-forwarded-for':
    case 'x-forwarded-proto':
    case 'x-forwarded-host':
    case 'x-forwarded-port':
    case 'x-real-ip':
      return true;
    default:
      return false;
  }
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
function countPass(headers: Headers): boolean {
  const passes = headers.get('cdn-loop')?.split(',') ?? [];
  if (passes.filter((pass) => pass.trim() === CDN_LOOP_NAME).length >= MAX_PASSES) return false;
  headers.append('cdn-loop', CDN_LOOP_NAME, 'CDN-Loop');
  return true;
}

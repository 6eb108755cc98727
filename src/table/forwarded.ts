import { canonicalAddress } from '../base/addresses/address.ts';
import type { CidrSet } from '../base/addresses/cidr-set.ts';
import type { Headers } from '../base/http/headers.ts';
import type { Exchange } from '../proxy/exchange/exchange.ts';
import { markPass } from '../proxy/exchange/hops.ts';
import type { Reply } from '../proxy/http/message/reply.ts';

/** Each one costs a lookup, and no real chain of proxies is this long. */
const MAX_HOPS = 16;
/** Some load balancers add the client's port. */
const WITH_PORT = /^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/;

/**
 * Finds the real client, and tells the backend who asked and how. Whatever nobody trusted has vouched for is dropped.
 * Gives a refusal if the request is going in circles.
 */
export function setForwarded(exchange: Exchange): Reply | undefined {
  const { request, connection } = exchange;
  const { headers } = request;
  let chain = connection.clientAddress;
  let proto: string = exchange.scheme;
  let port = connection.site.portText;
  if (connection.trusted) {
    const hops = vouchedHops(headers.get('x-forwarded-for') ?? '', exchange.context.trust.proxies);
    exchange.clientAddress = hops[0] ?? chain;
    chain = [...hops, chain].join(', ');
    proto = claimed(headers, 'x-forwarded-proto', /^https?$/) ?? proto;
    port = claimed(headers, 'x-forwarded-port', /^\d{1,5}$/) ?? port;
  }
  const { count } = headers;
  headers.removeWhere(isForwarded);
  const proxied = headers.count < count;
  headers.append('x-forwarded-for', chain, 'X-Forwarded-For');
  headers.append('x-forwarded-proto', proto, 'X-Forwarded-Proto');
  // Never taken on trust: many load balancers pass on the client's own.
  headers.append('x-forwarded-host', request.authority, 'X-Forwarded-Host');
  headers.append('x-forwarded-port', port, 'X-Forwarded-Port');
  return proxied ? markPass(headers) : undefined;
}

/** Each proxy appends its peer, so the list is true from its end back to the first address that we do not trust. */
function vouchedHops(list: string, proxies: CidrSet): string[] {
  const hops: string[] = [];
  for (const entry of list.split(',').slice(-MAX_HOPS).reverse()) {
    const address = canonicalAddress(entry.trim().replace(WITH_PORT, '$1$2'));
    if (address === undefined) break;
    hops.unshift(address);
    if (!proxies.has(address)) break;
  }
  return hops;
}

function claimed(headers: Headers, name: string, form: RegExp): string | undefined {
  const value = headers.get(name);
  return value !== undefined && form.test(value) ? value : undefined;
}

function isForwarded(name: string): boolean {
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

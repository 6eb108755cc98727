// Where an OutboundUrl leads for one request, and the request that goes there.
import { hasDotSegment } from '../../../base/http/decoded-path.ts';
import { Headers } from '../../../base/http/headers.ts';
import { Request } from '../../../base/http/request.ts';
import { compileTemplate } from '../../../table/compile-template.ts';
import type { OutboundUrl } from '../../../table/filter.ts';
import { countPass } from '../../../table/forwarded.ts';
import { WELL_KNOWN_PORT } from '../../../table/url-edit.ts';
import type { FilterExchange } from '../filter.ts';

export interface Destination {
  scheme: 'http' | 'https';
  hostname: string;
  port: number;
  /** The path and the query. */
  target: string;
  /** Set if the call goes to the request's own listener, which is open there. */
  ownListener: { host: string; port: number } | undefined;
}

/** The result is `undefined` if the path has a dot segment, with which a client could choose what is called. */
export function compileDestination(url: OutboundUrl): (exchange: FilterExchange) => Destination | undefined {
  const expand = compileTemplate(url.target, 'url');
  return (exchange) => {
    const { client, request, listener } = exchange;
    const text = expand(exchange).replace(/#.*/, '');
    const target = text.startsWith('/') ? text : `/${text}`;
    if (hasDotSegment(target.replace(/\?.*/, ''))) return undefined;
    const { scheme = client.scheme, hostname = request.hostname } = url;
    const keepsPort = scheme === client.scheme && url.hostname === undefined;
    const port = url.port ?? (keepsPort ? exchange.port : WELL_KNOWN_PORT[scheme]);
    const isOwn =
      scheme === client.scheme &&
      port === exchange.port &&
      (url.hostname === undefined || (hostname === request.hostname && namesHost(exchange, hostname))) &&
      !exchange.ownCallsNeedProxyProtocol;
    const ownListener = isOwn && listener ? { host: client.localAddress, port: listener.bindPort } : undefined;
    return { scheme, hostname, port, target, ownListener };
  };
}

/**
 * A rule for any host, or for a wildcard, also takes a client that sends the service's name as its `Host`. The call
 * would then come back to that rule's neighbours, and an open path among them could pass for the service.
 */
function namesHost({ rule }: FilterExchange, hostname: string): boolean {
  if (!rule) return false;
  const attached = rule.route.attachments.flatMap(({ hostnames }) => hostnames);
  return rule.spec.matches.some(({ hostnames = attached }) => hostnames.includes(hostname));
}

/** A request without a body, with those of the client's headers that `keeps` accepts. */
export function copyRequest(
  from: Request,
  method: string,
  { hostname, target }: Destination,
  keeps: (name: string) => boolean,
): Request {
  const headers = new Headers();
  from.headers.forEachWritten((name, value, written) => {
    if (name !== 'expect' && keeps(name)) headers.append(name, value, written);
  });
  return new Request('1.1', method, hostname, target, headers);
}

/** A listener counts the passes of a request that has forwarding headers. Any other's are counted here. */
export function loops({ headers }: Request): boolean {
  return headers.get('x-forwarded-for') === undefined && !countPass(headers);
}

import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';

const PROXY_HEADER = /^(?:forwarded|via|x-real-ip|x-forwarded-.*)$/;

/**
 * Why a request must not be heard, if it shows signs of a web page or a proxy. Filters can hide those signs, so our
 * own proxy is also kept from connecting at all: see `proxy/upstreams/reserved-socket.ts`.
 */
export function denial(headers: IncomingHttpHeaders): string | undefined {
  const proxied = Object.keys(headers).find((name) => PROXY_HEADER.test(name));
  if (proxied) return `the ${proxied} header shows that this request came through a proxy; connect directly`;

  // A page whose own name has been pointed at this machine counts as same-origin, but still has to send that name.
  // The port is not compared, as a port-forward changes it.
  const { host = 'localhost', origin, 'sec-fetch-site': site } = headers;
  const [, bracketed, plain] = /^(?:\[(.+)\]|([^:]+))(?::\d*)?$/.exec(host) ?? [];
  const name = bracketed ?? plain ?? '';
  if (!isIP(name) && name.toLowerCase() !== 'localhost') return 'the Host header must be localhost or an IP address';

  const foreignOrigin = origin !== undefined && origin !== `http://${host}`;
  const foreignSite = site !== undefined && site !== 'same-origin' && site !== 'none';
  return foreignOrigin || foreignSite ? 'a page from another origin may not use this port' : undefined;
}

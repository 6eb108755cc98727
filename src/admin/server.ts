import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { type AddressInfo, isIP } from 'node:net';
import { finished } from 'node:stream';
import type { Logger } from '../base/telemetry/logger.ts';
import { Refusal } from '../controller/resources/editor.ts';
import { type AdminResponse, AdminRouter, errorResponse } from './router.ts';

const REQUEST_TIMEOUT_MS = 60_000;

/** They keep other origins from embedding a reply. A handler's own headers go on top. */
const SAFE_HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** The operator's port. Every request has passed `denialReason` before a handler sees it. */
export class AdminServer {
  readonly router = new AdminRouter();
  /** Until the first route table is live, any answer would describe half a configuration. */
  ready = false;
  /** Where it listens, if it does. */
  socket: AddressInfo | undefined;

  constructor(private readonly log: Logger) {}

  async listen(host: string, port: number): Promise<AddressInfo> {
    const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS }, async (request, response) => {
      const { status, headers, body } = await this.#answer(request).catch((error) => this.#explain(error));
      response
        .writeHead(status, { ...SAFE_HEADERS, ...headers, 'content-length': Buffer.byteLength(body) })
        .write(body);
      // Ending may close the connection, and a client that is still sending would get a reset for its answer.
      finished(request.resume(), () => response.end());
    });
    await once(server.listen(port, host), 'listening');
    server.on('error', (err) => this.log.warn({ err }, 'an admin connection could not be accepted'));
    this.socket = server.address() as AddressInfo;
    return this.socket;
  }

  async #answer(request: IncomingMessage): Promise<AdminResponse> {
    const { method = '', url = '', headers } = request;
    // Only a client that takes us for a forward proxy sends a whole URL, whose host would escape the check of Host.
    const denied = url.startsWith('/') ? denialReason(headers) : 'this is not a proxy; send a path';
    if (denied) return errorResponse(403, denied);
    if (!this.ready) return errorResponse(503, 'this replica is still starting', { 'retry-after': '1' });
    const [path = ''] = url.split('?', 1);
    const query = new URLSearchParams(url.slice(path.length));
    return this.router.dispatch(method, path, { query, headers, text: () => readText(request) });
  }

  #explain(err: unknown): AdminResponse {
    if (err instanceof Refusal) {
      return errorResponse(err.status, err.message, err.status === 401 ? { 'www-authenticate': 'Bearer' } : {});
    }
    this.log.error({ err }, 'an admin request failed');
    return errorResponse(500, 'an internal error; the log has the details');
  }
}

const PROXY_HEADER = /^(?:forwarded|via|x-real-ip|x-forwarded-.*)$/;

/**
 * Why a request must not be heard, if it shows signs of a web page or a proxy. Filters can hide those signs, so our
 * own proxy is also kept from connecting at all: see `proxy/upstreams/reserved-socket.ts`.
 */
function denialReason(headers: IncomingHttpHeaders): string | undefined {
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

const MAX_BODY_BYTES = 2 ** 20;

async function readText(request: IncomingMessage): Promise<string> {
  const bytes = await readBytes(request);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Refusal(400, 'the body is not valid UTF-8');
  }
}

function readBytes(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(new Refusal(413, 'the body is larger than 1 MiB'));
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_BODY_BYTES) refuse();
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
    request.on('error', () => reject(new Refusal(400, 'the body was cut short')));
  });
}

import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { type AddressInfo, isIP } from 'node:net';
import { finished } from 'node:stream';
import type { Logger } from '../base/telemetry/logger.ts';
import { Refusal } from '../controller/resources/editor.ts';
import { type AdminResponse, AdminRouter, errorResponse } from './router.ts';

const REQUEST_TIMEOUT_MS = 60_000;

/** These stop other origins from embedding a response or steering its window. A handler's headers override them. */
const SAFE_HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** The operator's port. Every request has passed `denialReason` before a handler sees it. */
export class AdminServer {
  readonly router = new AdminRouter();
  /**
   * False until the first route table is live, because until then a response would describe a partial configuration.
   */
  ready = false;
  /** Where it listens, if it does. */
  socket: AddressInfo | undefined;

  constructor(private readonly log: Logger) {}

  async listen(host: string, port: number): Promise<AddressInfo> {
    const server = createServer({ requestTimeout: REQUEST_TIMEOUT_MS }, async (request, response) => {
      const { status, headers, body } = await this.#handle(request).catch((error) => this.#toErrorResponse(error));
      response
        .writeHead(status, { ...SAFE_HEADERS, ...headers, 'content-length': Buffer.byteLength(body) })
        .write(body);
      // Read the whole request first: ending may close the connection, and a client that is still sending would get a
      // reset instead of the response.
      finished(request.resume(), () => response.end());
    });
    await once(server.listen(port, host), 'listening');
    server.on('error', (err) => this.log.warn({ err }, 'an admin connection could not be accepted'));
    this.socket = server.address() as AddressInfo;
    return this.socket;
  }

  async #handle(request: IncomingMessage): Promise<AdminResponse> {
    const { method = '', url = '', headers } = request;
    // Only a forward proxy's client sends an absolute URL, and its host would bypass the check of the Host header.
    const denied = url.startsWith('/') ? denialReason(request) : 'this is not a proxy; send a path';
    if (denied) return errorResponse(403, denied);
    if (!this.ready) return errorResponse(503, 'this replica is still starting', { 'retry-after': '1' });
    const [path = ''] = url.split('?', 1);
    const query = new URLSearchParams(url.slice(path.length));
    return this.router.dispatch(method, path, { query, headers, text: () => readText(request) });
  }

  #toErrorResponse(err: unknown): AdminResponse {
    if (err instanceof Refusal) {
      return errorResponse(err.status, err.message, err.status === 401 ? { 'www-authenticate': 'Bearer' } : {});
    }
    this.log.error({ err }, 'an admin request failed');
    return errorResponse(500, 'an internal error; the log has the details');
  }
}

const PROXY_HEADER = /^(?:forwarded|via|x-real-ip|x-forwarded-.*)$/;

/**
 * Why a request is denied, if it appears to come from another origin's web page or through a proxy. Filters can remove
 * those headers, so our own proxy is also prevented from connecting to the admin port at all.
 */
function denialReason(request: IncomingMessage): string | undefined {
  const { headers } = request;
  const proxied = Object.keys(headers).find((name) => PROXY_HEADER.test(name));
  if (proxied) return `the ${proxied} header shows that this request came through a proxy; connect directly`;

  // DNS rebinding: a page whose name resolves to this machine is same-origin, but still sends that name as Host. The
  // port is not compared, because a port-forward changes it.
  const { host = 'localhost', origin, 'sec-fetch-site': site } = headers;
  const [, bracketed, plain] = /^(?:\[(.+)\]|([^:]+))(?::\d*)?$/.exec(host) ?? [];
  const name = bracketed ?? plain ?? '';
  if (!isIP(name) && name.toLowerCase() !== 'localhost') return 'the Host header must be localhost or an IP address';

  const foreignOrigin = origin !== undefined && origin !== `http://${host}`;
  const foreignSite = site !== undefined && site !== 'same-origin' && site !== 'none' && !isLinkToPage(request);
  return foreignOrigin || foreignSite ? 'a page from another origin may not use this port' : undefined;
}

/** The page's own file holds no data, and the site that links to it can neither read nor frame it. */
function isLinkToPage({ method, url, headers }: IncomingMessage): boolean {
  const topLevel = headers['sec-fetch-mode'] === 'navigate' && headers['sec-fetch-dest'] === 'document';
  return topLevel && method === 'GET' && url?.split('?', 1)[0] === '/';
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

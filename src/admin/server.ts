import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { finished } from 'node:stream';
import type { Logger } from '../base/telemetry/logger.ts';
import { Refusal } from '../controller/resources/editor.ts';
import { denial } from './access.ts';
import { readText } from './body.ts';
import { AdminRouter, errorReply, type Reply } from './router.ts';

const REQUEST_TIMEOUT_MS = 60_000;

/** They keep other origins from embedding a reply. A handler's own headers go on top. */
const SAFE_HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** The operator's port. Every request has passed `denial` before a handler sees it. */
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

  async #answer(request: IncomingMessage): Promise<Reply> {
    const { method = '', url = '', headers } = request;
    // Only a client that takes us for a forward proxy sends a whole URL, whose host would escape the check of Host.
    const denied = url.startsWith('/') ? denial(headers) : 'this is not a proxy; send a path';
    if (denied) return errorReply(403, denied);
    if (!this.ready) return errorReply(503, 'this replica is still starting', { 'retry-after': '1' });
    const [path = ''] = url.split('?', 1);
    const query = new URLSearchParams(url.slice(path.length));
    return this.router.dispatch(method, path, { query, headers, text: () => readText(request) });
  }

  #explain(err: unknown): Reply {
    if (err instanceof Refusal) {
      return errorReply(err.status, err.message, err.status === 401 ? { 'www-authenticate': 'Bearer' } : {});
    }
    this.log.error({ err }, 'an admin request failed');
    return errorReply(500, 'an internal error; the log has the details');
  }
}

import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Logger } from '../../base/telemetry/logger.ts';
import type { AdmissionSteps } from './admission.ts';
import type { KeyPair } from './key-pair.ts';
import { formatReview, HttpError, parseReview } from './review.ts';

const MIB = 1024 * 1024;
/** An update carries two objects, and the API server takes 3 MiB for each. */
const MAX_BODY_BYTES = 7 * MIB;
/** For all calls together, as this process also carries traffic. */
const MAX_BUFFERED_BYTES = 32 * MIB;
const MAX_CONNECTIONS = 1024;
/** The largest webhook timeout that Kubernetes allows. */
const REQUEST_TIMEOUT_MS = 30_000;
/** Longer than the API server's 90 s, so that it never sends on a connection that we are closing. */
const IDLE_MS = 120_000;

/** Answers the API server at /mutate and /validate. Handshakes fail until it is given a certificate. */
export class WebhookServer {
  readonly #server: Server;
  #draining = false;
  #bufferedBytes = 0;

  constructor(
    private readonly steps: AdmissionSteps,
    private readonly log: Logger,
  ) {
    const limits = {
      handshakeTimeout: REQUEST_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      keepAliveTimeout: IDLE_MS,
    };
    this.#server = createServer(limits, (request, response) => void this.#handle(request, response));
    this.#server.maxConnections = MAX_CONNECTIONS;
  }

  /** Resolves to the port. */
  async listen(host: string, port: number): Promise<number> {
    await once(this.#server.listen(port, host), 'listening');
    this.#server.on('error', (err) => this.log.warn({ err }, 'the webhook could not accept a connection'));
    return (this.#server.address() as AddressInfo).port;
  }

  /** New connections get this certificate, and open ones go on. */
  present({ cert, key }: KeyPair): void {
    this.#server.setSecureContext({ cert, key, minVersion: 'TLSv1.2' });
  }

  /** Keeps answering, but closes each connection afterwards, which moves the API server to another replica. */
  drain(): void {
    this.#draining = true;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const answer = await this.#answer(request, response);
      if (this.#draining) response.setHeader('connection', 'close');
      response.setHeader('content-type', 'application/json').end(answer);
    } catch (err) {
      const bad = err instanceof HttpError ? err : new HttpError(500, "cannot review this object; see Headgate's log");
      if (bad !== err && !request.errored) this.log.error({ err }, 'an admission review failed');
      if (this.#draining) response.setHeader('connection', 'close');
      response.writeHead(bad.status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${bad.message}\n`);
    }
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<string> {
    const step = request.url?.split('?', 1)[0]?.slice(1);
    if (step !== 'mutate' && step !== 'validate') throw new HttpError(404, 'not found; try /mutate or /validate');
    if (request.method !== 'POST') {
      response.setHeader('allow', 'POST');
      throw new HttpError(405, 'only POST is allowed');
    }
    if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
      throw new HttpError(415, 'Content-Type must be application/json');
    }
    const { uid, write } = parseReview(await this.#read(request, response));
    if (!write) return formatReview(uid, { allowed: true });
    const result = await this.steps[step](write);
    if (!result.allowed) {
      // The message may quote a Filter's config, so only its author gets it.
      const { kind, metadata } = write.object;
      this.log.info({ kind, namespace: metadata.namespace, name: metadata.name, step }, 'refused an object');
    }
    return formatReview(uid, result);
  }

  /** The rest of a body that is refused is read and dropped, so that its sender gets to see why. */
  #read(request: IncomingMessage, response: ServerResponse): Promise<string> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let size = 0;
      const keep = (chunk: Buffer): void => {
        const refusal = this.#refusalOf(size, chunk.length);
        if (refusal) {
          request.off('data', keep);
          chunks.length = 0;
          reject(refusal);
          return;
        }
        chunks.push(chunk);
        size += chunk.length;
        this.#bufferedBytes += chunk.length;
      };
      response.on('close', () => {
        request.off('data', keep);
        this.#bufferedBytes -= size;
      });
      request.on('data', keep).on('error', reject);
      request.on('end', () => resolve(Buffer.concat(chunks.splice(0)).toString()));
    });
  }

  #refusalOf(size: number, more: number): HttpError | undefined {
    if (size + more > MAX_BODY_BYTES) return new HttpError(413, `the body is larger than ${MAX_BODY_BYTES / MIB} MiB`);
    if (this.#bufferedBytes + more > MAX_BUFFERED_BYTES)
      return new HttpError(503, 'too many large reviews at once; try again');
    return undefined;
  }
}

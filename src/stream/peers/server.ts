import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Logger } from '../../base/telemetry/logger.ts';
import type { ProxyReading, WantedUpstreams } from '../../table/reading.ts';
import { type PeerCredentials, READINGS_PATH, tlsOptions } from './protocol.ts';

/** Strangers get no further than the handshake, and these bound what they can hold. */
const MAX_CONNECTIONS = 256;
const HANDSHAKE_TIMEOUT_MS = 3_000;
/** Longer than the client's, so that it never sends on a connection that we are closing. */
const IDLE_MS = 15_000;

/** Gives this replica's readings to the others. Handshakes fail until it has credentials. */
export class PeerServer {
  readonly #server: Server;

  constructor(
    private readonly read: (upstreams: WantedUpstreams) => Promise<ProxyReading[]>,
    private readonly log: Logger,
  ) {
    this.#server = createServer(
      {
        requestCert: true,
        rejectUnauthorized: true,
        handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
        keepAliveTimeout: IDLE_MS,
      },
      (request, response) => void this.#handle(request, response),
    );
    this.#server.maxConnections = MAX_CONNECTIONS;
  }

  /** Resolves to the port. */
  async listen(host: string, port: number): Promise<number> {
    await once(this.#server.listen(port, host), 'listening');
    this.#server.on('error', (err) => this.log.warn({ err }, "could not accept a replica's connection"));
    return (this.#server.address() as AddressInfo).port;
  }

  /** Open connections end, since the key that they proved may be the reason for the change. */
  use(credentials: PeerCredentials): void {
    this.#server.setSecureContext(tlsOptions(credentials));
    this.#server.closeAllConnections();
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.method !== 'POST' || request.url !== READINGS_PATH) return void response.writeHead(404).end();
    try {
      const { upstreams } = Object(await json(request));
      const body = JSON.stringify({ readings: await this.read(new Map(upstreams)) });
      response.setHeader('content-type', 'application/json').end(body);
    } catch (err) {
      if (!request.errored) this.log.warn({ err }, 'could not answer another replica');
      response.writeHead(500).end();
    }
  }
}

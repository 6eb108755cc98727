import type { Duplex } from 'node:stream';
import type { ConnectionOptions } from 'node:tls';
import { HeadScanner, isEmptyHead } from '../../../base/http/head-scanner.ts';
import { parseResponse } from '../../../base/http/http1-messages.ts';
import { addressOf, type Endpoint, type HealthCheck, type Upstream } from '../../../table/upstream.ts';
import { backendTlsOptions } from '../../network/backend-tls.ts';
import { dialStream } from '../../network/dialer.ts';
import type { SystemTrust } from '../../network/system-trust.ts';
import { DEFAULT_LIMITS } from '../../settings/limits.ts';
import type { ReservedSocket } from '../../settings/settings.ts';

const USER_AGENT = 'headgate-health-check';

type HttpCheck = NonNullable<HealthCheck['http']>;

/** Runs one upstream's active health check. It connects as requests do, but without a Gateway's client certificate. */
export class HealthChecker {
  #tlsOptions: ConnectionOptions | undefined;

  constructor(
    readonly settings: HealthCheck,
    private readonly tls: Upstream['tls'],
    private readonly protocol: Upstream['protocol'],
    private readonly reserved: ReservedSocket | undefined,
    private readonly systemTrust: SystemTrust,
  ) {}

  /** Resolves to the cause of failure, or undefined if healthy. `address` is an IP address of `server`. */
  async run(server: Endpoint, address: string): Promise<string | undefined> {
    const { http, timeout } = this.settings;
    let socket: Duplex | undefined;
    let timer: NodeJS.Timeout | undefined;
    try {
      const status = await new Promise<number | undefined>((resolve, reject) => {
        timer = setTimeout(() => reject(new Error(`no answer within ${timeout} ms`)), timeout);
        const alpn = this.protocol === 'http2' ? 'h2' : 'http/1.1';
        const tls = http && this.#secure();
        const dialed = dialStream(
          { host: address, port: server.port, tls, alpn, timeout, reserved: this.reserved },
          () => {
            if (http) this.#get(dialed, server, http).then(resolve, reject);
            else resolve(undefined);
          },
        );
        socket = dialed.on('error', reject);
      });
      return status === undefined || isExpected(status, http?.statuses) ? undefined : `it answered ${status}`;
    } catch (error) {
      return error instanceof Error ? error.message : String(error);
    } finally {
      clearTimeout(timer);
      socket?.destroy();
    }
  }

  #secure(): ConnectionOptions | undefined {
    const { tls } = this;
    if (tls?.state === 'invalid') throw new Error('its BackendTLSPolicy is invalid');
    this.#tlsOptions ??= tls && backendTlsOptions(tls, undefined, this.systemTrust);
    return this.#tlsOptions;
  }

  #get(socket: Duplex, server: Endpoint, { path, host }: HttpCheck): Promise<number> {
    const authority = host ?? ((this.tls?.state === 'valid' && this.tls.hostname) || addressOf(server));
    if (this.protocol !== 'http2') return getOverHttp1(socket, authority, path);
    return getOverHttp2(socket, `${this.tls ? 'https' : 'http'}://${authority}`, path);
  }
}

function isExpected(status: number, expected: number[] | undefined): boolean {
  return expected ? expected.includes(status) : status >= 200 && status < 400;
}

/** Reads the response with the proxy's own parser, so that a backend which can be served does not fail its check. */
async function getOverHttp1(socket: Duplex, host: string, path: string): Promise<number> {
  if (/[^!-~]/.test(host + path)) throw new Error("the check's host and path must be ASCII, without blanks");
  socket.write(`GET ${path} HTTP/1.1\r\nHost: ${host}\r\nUser-Agent: ${USER_AGENT}\r\nConnection: close\r\n\r\n`);
  const scanner = new HeadScanner(DEFAULT_LIMITS.headBytes, 'backend');
  for await (const bytes of socket as AsyncIterable<Buffer>) {
    for (let at = scanner.scan(bytes, 0, bytes.length); at >= 0; at = scanner.scan(bytes, at, bytes.length)) {
      const head = scanner.take();
      if (isEmptyHead(head.text)) continue;
      const { status } = parseResponse(head, scanner.irregular, 'GET', Number.POSITIVE_INFINITY).response;
      if (status >= 200) return status;
    }
  }
  throw new Error('it closed the connection');
}

async function getOverHttp2(socket: Duplex, origin: string, path: string): Promise<number> {
  const { connect } = await import('node:http2');
  return new Promise((resolve, reject) => {
    const session = connect(origin, { createConnection: () => socket }).on('error', reject);
    session
      .request({ ':path': path, 'user-agent': USER_AGENT })
      .on('response', (headers) => resolve(headers[':status'] ?? 0))
      .on('error', reject)
      .on('close', () => reject(new Error('it closed the stream')));
  });
}

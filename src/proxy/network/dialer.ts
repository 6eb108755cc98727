import { connect, type OnReadOpts, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import type { Cause, Failure } from '../../table/failure.ts';
import type { Endpoint } from '../../table/upstream.ts';
import { isReserved, type ReservedSocket } from '../upstreams/reserved-socket.ts';

const KEEP_ALIVE_DELAY = 60_000;

export interface DialOptions {
  alpn?: string;
  onread?: OnReadOpts;
}

/** Opens connections to one endpoint, with or without TLS. */
export class Dialer {
  constructor(
    private readonly endpoint: Endpoint,
    private readonly tls: ConnectionOptions | undefined,
    private readonly timeout: number,
    private readonly reserved: ReservedSocket | undefined,
  ) {}

  get secure(): boolean {
    return this.tls !== undefined;
  }

  /** `onReady` runs once the backend is connected and verified. Any failure before that is an `error` event. */
  dial({ alpn, onread }: DialOptions, onReady: () => void): Socket {
    const options = { host: this.endpoint.host, port: this.endpoint.port, allowHalfOpen: true, onread };
    const socket = this.tls
      ? connectTls({ ...options, ...this.tls, ALPNProtocols: alpn === undefined ? undefined : [alpn] })
      : connect(options);
    const timer = setTimeout(() => {
      socket.destroy(Object.assign(new Error(`no connection within ${this.timeout} ms`), { code: 'ETIMEDOUT' }));
    }, this.timeout);
    socket.once('close', () => clearTimeout(timer));
    const { reserved } = this;
    if (reserved?.port === options.port) {
      // Ahead of whatever is waiting to be written, a ClientHello included.
      socket.prependOnceListener('connect', () => {
        if (!isReserved(reserved, socket.remoteAddress)) return;
        socket.destroy(Object.assign(new Error('no route may lead to the admin port'), { code: 'ERESERVED' }));
      });
    }
    socket.once(this.tls ? 'secureConnect' : 'connect', () => {
      if (socket.destroyed) return;
      clearTimeout(timer);
      socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_DELAY);
      onReady();
    });
    return socket;
  }
}

const CAUSES: readonly [code: RegExp, cause: Cause][] = [
  [/^ECONNREFUSED$/, 'connection_refused'],
  [/^ERESERVED$/, 'destination_ip_prohibited'],
  [/^ETIMEDOUT$/, 'connection_timeout'],
  [/^E(?:HOST|NET)UNREACH$/, 'destination_ip_unroutable'],
  [/^(?:ENOTFOUND|EAI_)/, 'dns_error'],
  [/^(?:EMFILE|ENFILE|EADDRNOTAVAIL)$/, 'connection_limit_reached'],
  [/CERT|SIGNATURE|ISSUER/, 'tls_certificate_error'],
  [/^(?:ERR_SSL|ERR_TLS|EPROTO)/, 'tls_protocol_error'],
];

export function connectFailure(error: NodeJS.ErrnoException): Failure {
  const cause = CAUSES.find(([code]) => code.test(error.code ?? ''))?.[1] ?? 'connection_terminated';
  return { cause, detail: error.message };
}

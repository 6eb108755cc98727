import { connect, type OnReadOpts, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Duplex } from 'node:stream';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import type { Cause, Failure } from '../../table/failure.ts';
import type { Endpoint } from '../../table/upstream.ts';
import type { ReservedSocket } from '../settings/settings.ts';
import { Channel, type ChannelListener, KEEP_ALIVE_DELAY } from './channel.ts';
import type { Network } from './network.ts';

/** Where to connect, and how. */
interface DialOptions {
  host: string;
  port: number;
  tls: ConnectionOptions | undefined;
  alpn: string | undefined;
  /** In milliseconds. */
  timeout: number;
  reserved: ReservedSocket | undefined;
}

/** Opens channels to one endpoint, with or without TLS. */
export class Dialer {
  constructor(
    private readonly endpoint: Endpoint,
    private readonly tls: ConnectionOptions | undefined,
    readonly network: Network,
    /** Read at each connection, so that a change drops no pool. */
    private readonly upstream?: { readonly connectTimeout: number | undefined },
  ) {}

  get secure(): boolean {
    return this.tls !== undefined;
  }

  /** `listener` is never called synchronously. */
  dial(alpn: string | undefined, listener: ChannelListener): Channel {
    const { endpoint, tls, network } = this;
    const { limits, reserved } = network.settings;
    const timeout = this.upstream?.connectTimeout ?? limits.connectTimeout;
    const options = { host: endpoint.host, port: endpoint.port, tls, alpn, timeout, reserved };
    const channel: Channel = new Channel(network, 'backend', (onread) =>
      connectSocket(options, onread, () => {
        channel.connected = true;
        channel.listener.onConnected?.();
      }),
    );
    channel.connected = false;
    channel.listener = listener;
    return channel;
  }
}

/** Connects as `Dialer` does, for Node's own HTTP clients. Any failure before `onReady` is an `error` event. */
export function dialStream(options: DialOptions, onReady: () => void): Duplex {
  return connectSocket(options, undefined, onReady);
}

function connectSocket(options: DialOptions, onread: OnReadOpts | undefined, onReady: () => void): Socket {
  const { host, port, tls, alpn, timeout, reserved } = options;
  const plain = { host, port, allowHalfOpen: true, onread };
  const socket = tls
    ? connectTls({ ...plain, ...tls, ALPNProtocols: alpn === undefined ? undefined : [alpn] })
    : connect(plain);
  const fail = (code: string, message: string): void =>
    void socket.destroy(Object.assign(new Error(message), { code }));
  // Nothing is sent before the backend's certificate is verified.
  socket.cork();
  const timer = setTimeout(() => fail('ETIMEDOUT', `no connection within ${timeout} ms`), timeout);
  socket.once('close', () => clearTimeout(timer));
  if (reserved?.port === port) {
    // Ahead of whatever is waiting to be written, a ClientHello included.
    socket.prependOnceListener('connect', () => {
      if (isReserved(reserved, socket.remoteAddress)) fail('ERESERVED', 'no route may lead to the admin port');
    });
  }
  socket.once(tls ? 'secureConnect' : 'connect', () => {
    if (socket.destroyed) return;
    clearTimeout(timer);
    socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_DELAY).uncork();
    onReady();
  });
  return socket;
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

/** Maps a connect error to its cause. */
export function connectFailure(error: NodeJS.ErrnoException | undefined): Failure {
  const cause = CAUSES.find(([code]) => code.test(error?.code ?? ''))?.[1] ?? 'connection_terminated';
  return { cause, detail: closeDetail(error) };
}

export function closeDetail(error: Error | undefined): string {
  return error?.message ?? 'the connection closed';
}

function unmapped(address: string): string {
  return address.replace(/^::ffff:(?=\d+\.)|%.*$/g, '');
}

/**
 * Whether a connection to the reserved port reached the reserved socket. `peer` is the address that the kernel reports,
 * so a DNS name or an alias such as 0.0.0.0 cannot bypass the check.
 */
export function isReserved({ address }: ReservedSocket, peer: string | undefined): boolean {
  if (peer === undefined) return true;
  const [bound, reached] = [unmapped(address), unmapped(peer)];
  if (bound !== '0.0.0.0' && bound !== '::') return reached === bound;
  if (reached.startsWith('127.')) return true;
  return Object.values(networkInterfaces()).some((entries) => entries?.some((own) => own.address === reached));
}

import type { Socket } from 'node:net';
import { plainAddress } from '../../base/addresses/address.ts';
import type { ProxyContext } from '../context.ts';
import type { ProtocolError } from '../http/message/protocol-error.ts';
import type { Borrower, Inlet } from '../network/tcp-server.ts';
import { UNWATCHED, type Watched } from '../network/watchdog.ts';
import type { Site } from '../routing/listener-group.ts';
import type { LiveListener } from '../routing/live-listener.ts';

/** The protocol that a connection turned out to speak. */
export interface ConnectionHandler {
  onDeadline(): void;
  /** Asks the client to take its next requests elsewhere. */
  drain(): void;
  /** Follows `drain`: closes the connection once it is idle, without waiting for the client. */
  shutdown(): void;
}

/** At shutdown, how long a new connection gets to say what it speaks. */
const FIRST_BYTES_AT_SHUTDOWN = 1_000;

/** A client's TCP connection, from its accept to its close. */
export class Connection implements Watched {
  deadline = 0;
  slot = UNWATCHED;
  /** Once TLS is terminated, the plaintext side. */
  socket: Socket;
  /** The peer's, or the one that its PROXY protocol header gave. */
  clientAddress = '';
  /** Whether that address is a proxy whose `X-Forwarded-For` is believed. */
  trusted = false;
  /** Set once TLS is terminated: the name that the client asked for, which may be empty. */
  serverName: string | undefined = undefined;
  /** How many exchanges are under way. */
  exchanges = 0;
  draining = false;
  stopping = false;
  #handler: ConnectionHandler | undefined;
  #moved = -1;

  constructor(
    private readonly inlet: Inlet,
    readonly site: Site,
    private readonly context: ProxyContext,
  ) {
    const { socket } = inlet;
    this.socket = socket;
    this.identify(plainAddress(socket.remoteAddress ?? ''));
    this.expireIn(context.limits.headTimeout);
    context.watchdog.watch(this);
    socket.on('error', ignore);
    socket.on('close', () => {
      context.watchdog.forget(this);
      site.forget(this);
    });
  }

  identify(address: string): void {
    this.clientAddress = address;
    this.trusted = this.context.trust.proxies.has(address);
  }

  /** Gives the client's bytes to `borrower`, which must copy what it keeps. */
  lendTo(borrower: Borrower): void {
    this.socket.on('data', borrower);
    if (this.socket === this.inlet.socket) this.inlet.borrower = borrower;
  }

  secured(socket: Socket, serverName: string): void {
    socket.on('error', () => socket.destroy());
    this.socket = socket;
    this.serverName = serverName;
  }

  /** A new handler is not told of an earlier `drain`: a client that is sent away unserved would only come back. */
  handOver(handler: ConnectionHandler): void {
    this.#handler = handler;
  }

  /** Whether the TLS name that this connection was made for leads to `listener`. If not, a request is misdirected. */
  mayReach(listener: LiveListener): boolean {
    if (this.serverName === undefined) return true;
    return listener.spec.protocol === 'HTTPS' && this.site.listeners.best(this.serverName) === listener;
  }

  /** Accounts for what could not be read as a request. */
  refused(error: ProtocolError): void {
    this.context.meters.refusal(this.site, error.status);
    for (const observer of this.context.observers) observer.refused?.(this, error);
  }

  expireIn(milliseconds: number): void {
    this.deadline = this.context.watchdog.now + milliseconds;
  }

  /** Like `expireIn`, but never later than was already set. */
  expireWithin(milliseconds: number): void {
    this.deadline = Math.min(this.deadline, this.context.watchdog.now + milliseconds);
  }

  /** Whether the socket's counts have changed since this was last asked. */
  progressing(): boolean {
    const { bytesRead, bytesWritten, writableLength } = this.socket;
    const before = this.#moved;
    this.#moved = bytesRead + bytesWritten - writableLength;
    return this.#moved !== before;
  }

  onDeadline(): void {
    if (this.#handler) this.#handler.onDeadline();
    else this.socket.destroy();
  }

  drain(): void {
    this.draining = true;
    this.#handler?.drain();
  }

  shutdown(): void {
    this.stopping = true;
    this.drain();
    if (this.#handler) this.#handler.shutdown();
    else this.expireWithin(FIRST_BYTES_AT_SHUTDOWN);
  }

  /** Closes in a way that the client cannot take for the end of a message. */
  reset(): void {
    resetSocket(this.socket);
  }
}

export function resetSocket(socket: Socket): void {
  // A reset cannot be sent under TLS, before a connection is made, or once it is being shut down.
  if ('encrypted' in socket || socket.destroyed || socket.connecting || socket.writableEnded) socket.destroy();
  else socket.resetAndDestroy();
}

/** For `error` events whose `close` event says all that matters. */
export function ignore(): void {}

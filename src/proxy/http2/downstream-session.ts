import {
  type IncomingHttpHeaders,
  performServerHandshake,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2';
import type { Socket } from 'node:net';
import type { ProxyContext } from '../context.ts';
import type { Connection, ConnectionHandler } from '../listeners/connection.ts';
import { Http2Downstream } from './downstream.ts';
import { SESSION_WINDOW, sessionOptions } from './session-options.ts';
import { CLIENT_PROBE, SilentEndCheck } from './silent-end.ts';

/** How long a client gets to close its side. Closing first could reset the end of a response that it is reading. */
const LINGER = 5_000;

/** An HTTP/2 connection from a client. */
export class Http2Session implements ConnectionHandler {
  readonly #session: ServerHttp2Session;
  /** Watched only while there are streams, so that idle connections are left in peace. */
  readonly #check: SilentEndCheck;
  #streams = 0;

  constructor(
    socket: Socket,
    private readonly connection: Connection,
    private readonly context: ProxyContext,
  ) {
    // HTTP/2 has no use for half a connection, and the session ends only when its socket closes.
    socket.allowHalfOpen = false;
    const session = performServerHandshake(socket, sessionOptions(context.limits));
    session.setLocalWindowSize(SESSION_WINDOW);
    session.on('error', (error) => context.log.debug({ err: error }, 'an HTTP/2 client failed'));
    session.on('stream', (stream: ServerHttp2Stream, fields: IncomingHttpHeaders, _flags: number, raw: string[]) => {
      if (this.#streams++ === 0) context.watchdog.watch(this.#check);
      connection.expireIn(context.limits.idleTimeout);
      stream.on('close', () => this.#onStreamClose());
      new Http2Downstream(stream).serve(fields, raw, connection, context);
      // Not at once, so that the streams that came with this one are taken too.
      if (connection.stopping) setImmediate(() => this.drain());
    });
    this.#session = session;
    this.#check = new SilentEndCheck(session, socket, context.watchdog, CLIENT_PROBE);
  }

  onDeadline(): void {
    const session = this.#session;
    if (this.#streams > 0 && (this.connection.progressing() || this.connection.exchanges > 0)) {
      // Exchanges keep their own time. This limit is for a client that will not read what is left of them.
      this.connection.expireIn(this.context.limits.idleTimeout);
    } else if (session.closed || session.destroyed || this.#streams > 0) {
      this.connection.reset();
    } else {
      this.drain();
    }
  }

  /**
   * One GOAWAY, which refuses the streams still on their way, so that the client may send them again (RFC 9113, 8.7).
   * The warning GOAWAY of 6.8 would lose them: after any GOAWAY sent through Node, new streams are ignored.
   */
  drain(): void {
    this.#session.close();
    if (this.#streams === 0) this.connection.expireIn(LINGER);
  }

  shutdown(): void {
    // After its GOAWAY, the session closes with its last stream.
  }

  #onStreamClose(): void {
    if (--this.#streams > 0) return;
    this.context.watchdog.forget(this.#check);
    this.connection.expireIn(this.#session.closed ? LINGER : this.context.limits.keepAliveTimeout);
  }
}

import {
  constants,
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

const HIGHEST_STREAM_ID = 2 ** 31 - 1;
/** Between the warning GOAWAY and the final one, for streams that are already on their way. */
const LAST_CALL = 500;

/** An HTTP/2 connection from a client. */
export class Http2Session implements ConnectionHandler {
  readonly #session: ServerHttp2Session;
  #streams = 0;
  #warned = false;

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
      this.#streams++;
      connection.expireIn(context.limits.idleTimeout);
      stream.on('close', () => this.#onStreamClose());
      new Http2Downstream(stream).serve(fields, raw, connection, context);
    });
    this.#session = session;
  }

  onDeadline(): void {
    const session = this.#session;
    if (this.#streams > 0 && (this.connection.progressing() || this.connection.exchanges > 0)) {
      // Exchanges keep their own time. This limit is for a client that will not read what is left of them.
      this.connection.expireIn(this.context.limits.idleTimeout);
    } else if (session.closed || session.destroyed || this.#streams > 0) {
      this.connection.reset();
    } else {
      session.close();
      this.connection.expireIn(LAST_CALL);
    }
  }

  /** RFC 9113, 6.8: a first GOAWAY that refuses no stream, so that none is lost in a race with it. */
  drain(): void {
    if (this.#warned || this.#session.closed || this.#session.destroyed) return;
    this.#warned = true;
    this.#session.goaway(constants.NGHTTP2_NO_ERROR, HIGHEST_STREAM_ID);
    // A client that ignores the warning gets the final GOAWAY.
    setTimeout(() => this.#session.close(), LAST_CALL).unref();
  }

  shutdown(): void {
    if (this.#streams === 0) this.connection.expireIn(LAST_CALL);
  }

  #onStreamClose(): void {
    if (--this.#streams > 0) return;
    this.connection.expireIn(this.#warned ? LAST_CALL : this.context.limits.keepAliveTimeout);
  }
}

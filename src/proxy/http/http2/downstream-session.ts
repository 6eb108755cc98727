import type { Socket } from 'node:net';
import type { ProxyContext } from '../../context.ts';
import type { Connection, ConnectionHandler } from '../../listeners/connection.ts';
import { Allowance } from './allowance.ts';
import { Http2Downstream, type StreamHost } from './downstream.ts';
import type { Fields } from './fields.ts';
import { type Http2Error, MAX_31_BITS, NO_ERROR, REFUSED_STREAM } from './frames.ts';
import { Session } from './session.ts';

/** How long a client gets to close its side. Closing first could reset the end of a response that it is reading. */
const LINGER = 5_000;
/** How long a client gets to answer the ping that follows the warning. */
const LAST_CALL = 1_000;
const LAST_CALL_PING = 'lastcall';
/** A client that lets this much pile up is not listened to until it reads. */
const MAX_UNSENT_BYTES = 1024 * 1024;
/** Each may cost a connection to a backend, so beyond this the rest of that read's streams are refused. */
const MAX_WITHDRAWN = 32;

/** An HTTP/2 connection from a client. */
export class Http2Session extends Session implements ConnectionHandler, StreamHost {
  #phase: 'open' | 'warned' | 'closing' = 'open';
  /** The last stream that was served. */
  #lastServed = 0;
  #dataBytesSeen = 0;
  #lastIdBeforeRead = 0;
  /** How many streams the present read has both opened and reset, or has made us reset. */
  #withdrawn = 0;
  /** Apart from the session's allowance, so that only backends' answers, and no frame of the client's, earn more of them. */
  readonly #resets: Allowance;

  constructor(
    socket: Socket,
    private readonly connection: Connection,
    context: ProxyContext,
  ) {
    super(socket, 'server', context);
    this.#resets = new Allowance(context.watchdog);
  }

  onAnswer(): void {
    this.#resets.earn();
  }

  onDeadline(): void {
    const { dataBytes } = this.output;
    const progressing = dataBytes !== this.#dataBytesSeen;
    this.#dataBytesSeen = dataBytes;
    if (this.ended) this.connection.reset();
    else if (this.#phase === 'warned' || this.streams.size === 0) this.#stopTaking();
    // Exchanges keep their own time. This limit is for a client that will not take what is left of them.
    else if (progressing || this.connection.exchanges > 0) this.connection.expireIn(this.context.limits.idleTimeout);
    else this.connection.reset();
  }

  /** RFC 9113, 6.8: a first GOAWAY that refuses nothing, and a ping, whose answer follows every stream on its way. */
  drain(): void {
    if (this.#phase !== 'open' || this.ended) return;
    this.#phase = 'warned';
    this.output.goaway(MAX_31_BITS, NO_ERROR);
    this.output.ping(LAST_CALL_PING, false);
    this.connection.expireIn(LAST_CALL);
  }

  shutdown(): void {
    // After its GOAWAY, the session closes with its last stream.
  }

  override onPing(payload: string, ack: boolean): void {
    super.onPing(payload, ack);
    if (ack && payload === LAST_CALL_PING && this.#phase === 'warned') this.#stopTaking();
  }

  /** A stream that is opened and reset costs a backend request, and never counts against the limit on streams. */
  override onReset(id: number, code: number): void {
    this.#resets.spend();
    if (id > this.#lastIdBeforeRead) this.#withdrawn++;
    super.onReset(id, code);
  }

  onGoaway(): void {
    // It concerns the streams that we open, and we open none.
    this.allowance.spend();
  }

  onStreamFault(): void {
    this.#withdrawn++;
    this.#resets.spend();
  }

  protected onNewStream(id: number, fields: Fields, last: boolean): boolean {
    if (id % 2 === 0) return false;
    const { connection, context } = this;
    this.lastId = id;
    if (this.#phase === 'closing' || this.streams.size >= context.limits.streams || this.#withdrawn >= MAX_WITHDRAWN) {
      this.output.reset(id, REFUSED_STREAM);
      this.allowance.spend();
      return true;
    }
    this.#lastServed = id;
    if (this.#phase === 'open') connection.expireIn(context.limits.idleTimeout);
    const stream = new Http2Downstream(id, this);
    this.streams.set(id, stream);
    if (!last) this.touch(stream);
    stream.serve(fields, last, connection, context);
    if (connection.stopping) this.drain();
    return true;
  }

  protected override receive(chunk: Buffer): void {
    this.#lastIdBeforeRead = this.lastId;
    this.#withdrawn = 0;
    super.receive(chunk);
    if (this.output.unsent > MAX_UNSENT_BYTES && !this.ended) this.socket.pause();
  }

  protected override onRoom(): void {
    super.onRoom();
    this.readOn();
  }

  protected override readOn(): void {
    if (!this.ended && this.socket.isPaused() && this.output.unsent <= MAX_UNSENT_BYTES) this.socket.resume();
  }

  protected onIdle(): void {
    if (this.#phase === 'closing') this.#close();
    else if (this.#phase === 'open') this.connection.expireIn(this.context.limits.keepAliveTimeout);
  }

  protected onEnded(farewell: Http2Error | undefined): void {
    if (farewell) {
      this.context.log.debug({ client: this.connection.clientAddress }, `ended an HTTP/2 session: ${farewell.message}`);
      this.output.goaway(this.#lastServed, farewell.code, farewell.message);
    }
    this.#close();
    // What else such a client sends is not worth reading, but closing on it now could reset the GOAWAY.
    if (farewell) this.socket.pause();
  }

  #stopTaking(): void {
    this.#phase = 'closing';
    this.output.goaway(this.#lastServed, NO_ERROR);
    if (this.streams.size === 0) this.#close();
    else this.connection.expireIn(this.context.limits.idleTimeout);
  }

  #close(): void {
    const { socket, connection } = this;
    this.ended = true;
    this.output.flush();
    // The time to linger starts when all has been sent.
    connection.expireIn(this.context.limits.idleTimeout);
    socket.end(() => connection.expireIn(LINGER)).resume();
  }
}

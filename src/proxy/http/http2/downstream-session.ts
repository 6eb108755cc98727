import type { ClientConnection, ConnectionHandler } from '../../network/client-connection.ts';
import type { RequestHandler } from '../message/peers.ts';
import { Http2Downstream, type StreamHost } from './downstream.ts';
import { FrameRateLimit } from './frame-rate-limit.ts';
import { type Http2Error, MAX_31_BITS, NO_ERROR, REFUSED_STREAM } from './frames.ts';
import type { HeaderList } from './header-list.ts';
import { Http2Session } from './session.ts';

/** How long a client gets to close its side. Closing first could reset the end of a response that it is reading. */
const LINGER = 5_000;
/** How long a client gets to acknowledge the PING that follows the first GOAWAY. */
const DRAIN_PING_TIMEOUT = 1_000;
const DRAIN_PING = 'draining';
/** Backpressure: above this much unsent output, we stop reading from the client. */
const MAX_UNSENT_BYTES = 1024 * 1024;
/**
 * Rapid Reset (CVE-2023-44487): each such stream may cost a backend connection, so after this many in one read, that
 * read's other streams are refused.
 */
const MAX_RAPID_RESETS = 32;

/** An HTTP/2 connection from a client. */
export class DownstreamSession extends Http2Session implements ConnectionHandler, StreamHost {
  #phase: 'open' | 'draining' | 'closing' = 'open';
  /** The last stream that was served. */
  #lastServed = 0;
  #dataBytesSeen = 0;
  #lastIdBeforeRead = 0;
  /** How many streams the current read has opened and then reset, or has made us reset. */
  #rapidResets = 0;
  /** Separate from `rateLimit`, so that only responses and time refill it, and no frame that the client sends. */
  readonly #resetLimit: FrameRateLimit;

  constructor(
    private readonly connection: ClientConnection,
    private readonly handler: RequestHandler,
  ) {
    super(connection.channel, 'server', connection.network);
    this.#resetLimit = new FrameRateLimit(connection.network.watchdog);
  }

  onResponded(): void {
    this.#resetLimit.refill();
  }

  onDeadline(): void {
    const { dataBytes } = this.output;
    const progressing = dataBytes !== this.#dataBytesSeen;
    this.#dataBytesSeen = dataBytes;
    if (this.ended) this.channel.reset();
    else if (this.#phase === 'draining' || this.streams.size === 0) this.#sendFinalGoaway();
    // Exchanges have their own timeouts. This one is for a client that does not read the rest of a finished response.
    else if (progressing || [...this.streams.values()].some(({ inUse }) => inUse))
      this.connection.expireIn(this.network.limits.idleTimeout);
    else this.channel.reset();
  }

  /**
   * Graceful shutdown (RFC 9113, 6.8): a first GOAWAY that refuses nothing, then a PING whose ACK follows every stream
   * in flight.
   */
  drain(): void {
    if (this.#phase !== 'open' || this.ended) return;
    this.#phase = 'draining';
    this.output.goaway(MAX_31_BITS, NO_ERROR);
    this.output.ping(DRAIN_PING, false);
    this.connection.expireIn(DRAIN_PING_TIMEOUT);
  }

  shutdown(): void {
    // After its GOAWAY, the session closes with its last stream.
  }

  override onBytes(bytes: Buffer): void {
    this.#lastIdBeforeRead = this.lastId;
    this.#rapidResets = 0;
    super.onBytes(bytes);
    if (this.channel.unsent > MAX_UNSENT_BYTES && !this.ended) this.channel.pause();
  }

  override onPing(payload: string, ack: boolean): void {
    super.onPing(payload, ack);
    if (ack && payload === DRAIN_PING && this.#phase === 'draining') this.#sendFinalGoaway();
  }

  /**
   * Rapid Reset: a stream that is opened and reset costs a backend request, but evades the limit on concurrent streams.
   */
  override onReset(id: number, code: number): void {
    this.#resetLimit.consume();
    if (id > this.#lastIdBeforeRead) this.#rapidResets++;
    super.onReset(id, code);
  }

  onGoaway(): void {
    // A client's GOAWAY applies to server-initiated streams, and we open none.
    this.rateLimit.consume();
  }

  onStreamError(): void {
    this.#rapidResets++;
    this.#resetLimit.consume();
  }

  protected onNewStream(id: number, headerList: HeaderList, last: boolean): boolean {
    if (id % 2 === 0) return false;
    const { connection, network } = this;
    this.lastId = id;
    if (
      this.#phase === 'closing' ||
      this.streams.size >= network.limits.streams ||
      this.#rapidResets >= MAX_RAPID_RESETS
    ) {
      this.output.reset(id, REFUSED_STREAM);
      this.rateLimit.consume();
      return true;
    }
    this.#lastServed = id;
    if (this.#phase === 'open') connection.expireIn(network.limits.idleTimeout);
    const stream = new Http2Downstream(id, this);
    this.streams.set(id, stream);
    if (!last) this.markForFlush(stream);
    stream.serve(headerList, last, this.handler, network.watchdog.date);
    if (connection.stopping) this.drain();
    return true;
  }

  protected override onSendable(): void {
    super.onSendable();
    if (!this.ended && this.channel.unsent <= MAX_UNSENT_BYTES) this.channel.resume();
  }

  protected onIdle(): void {
    if (this.#phase === 'closing') this.#close();
    else if (this.#phase === 'open') this.connection.expireIn(this.network.limits.keepAliveTimeout);
  }

  protected onEnded(goaway: Http2Error | undefined): void {
    if (goaway) {
      this.network.log.debug({ client: this.connection.clientAddress }, `ended an HTTP/2 session: ${goaway.message}`);
      this.output.goaway(this.#lastServed, goaway.code, goaway.message);
    }
    this.#close();
    // Stop reading, but do not close yet: that could send a reset that destroys the GOAWAY.
    if (goaway) this.channel.pause();
  }

  #sendFinalGoaway(): void {
    this.#phase = 'closing';
    this.output.goaway(this.#lastServed, NO_ERROR);
    if (this.streams.size === 0) this.#close();
    else this.connection.expireIn(this.network.limits.idleTimeout);
  }

  #close(): void {
    const { channel, connection } = this;
    this.ended = true;
    // The linger timeout starts once everything has been sent.
    connection.expireIn(this.network.limits.idleTimeout);
    channel.end(() => connection.expireIn(LINGER));
    channel.resume();
  }
}

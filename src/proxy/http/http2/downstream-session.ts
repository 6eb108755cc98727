import type { ClientConnection, ConnectionHandler } from '../../network/client-connection.ts';
import type { RequestHandler } from '../message/peers.ts';
import { Http2Downstream, type StreamHost } from './downstream.ts';
import { FrameRateLimit } from './frame-rate-limit.ts';
import { type Http2Error, MAX_31_BITS, NO_ERROR, REFUSED_STREAM } from './frames.ts';
import type { HeaderList } from './header-list.ts';
import { Session } from './session.ts';

/** How long a client gets to close its side. Closing first could reset the end of a response that it is reading. */
const LINGER = 5_000;
/** How long a client gets to answer the ping that follows the warning. */
const DRAIN_PING_TIMEOUT = 1_000;
const DRAIN_PING = 'draining';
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
  /** Apart from the session's rateLimit, so that only backends' answers, and no frame of the client's, earn more of them. */
  readonly #resets: FrameRateLimit;

  constructor(
    private readonly connection: ClientConnection,
    private readonly handler: RequestHandler,
  ) {
    super(connection.channel, 'server', connection.network);
    this.#resets = new FrameRateLimit(connection.network.watchdog);
  }

  onAnswer(): void {
    this.#resets.earn();
  }

  onDeadline(): void {
    const { dataBytes } = this.output;
    const progressing = dataBytes !== this.#dataBytesSeen;
    this.#dataBytesSeen = dataBytes;
    if (this.ended) this.channel.reset();
    else if (this.#phase === 'warned' || this.streams.size === 0) this.#stopTaking();
    // Exchanges keep their own time. This limit is for a client that will not take what is left of them.
    else if (progressing || [...this.streams.values()].some(({ inUse }) => inUse))
      this.connection.expireIn(this.network.limits.idleTimeout);
    else this.channel.reset();
  }

  /** RFC 9113, 6.8: a first GOAWAY that refuses nothing, and a ping, whose answer follows every stream on its way. */
  drain(): void {
    if (this.#phase !== 'open' || this.ended) return;
    this.#phase = 'warned';
    this.output.goaway(MAX_31_BITS, NO_ERROR);
    this.output.ping(DRAIN_PING, false);
    this.connection.expireIn(DRAIN_PING_TIMEOUT);
  }

  shutdown(): void {
    // After its GOAWAY, the session closes with its last stream.
  }

  override onBytes(bytes: Buffer): void {
    this.#lastIdBeforeRead = this.lastId;
    this.#withdrawn = 0;
    super.onBytes(bytes);
    if (this.channel.unsent > MAX_UNSENT_BYTES && !this.ended) this.channel.pause();
  }

  override onPing(payload: string, ack: boolean): void {
    super.onPing(payload, ack);
    if (ack && payload === DRAIN_PING && this.#phase === 'warned') this.#stopTaking();
  }

  /** A stream that is opened and reset costs a backend request, and never counts against the limit on streams. */
  override onReset(id: number, code: number): void {
    this.#resets.spend();
    if (id > this.#lastIdBeforeRead) this.#withdrawn++;
    super.onReset(id, code);
  }

  onGoaway(): void {
    // It concerns the streams that we open, and we open none.
    this.rateLimit.spend();
  }

  onStreamFault(): void {
    this.#withdrawn++;
    this.#resets.spend();
  }

  protected onNewStream(id: number, fields: HeaderList, last: boolean): boolean {
    if (id % 2 === 0) return false;
    const { connection, network } = this;
    this.lastId = id;
    if (this.#phase === 'closing' || this.streams.size >= network.limits.streams || this.#withdrawn >= MAX_WITHDRAWN) {
      this.output.reset(id, REFUSED_STREAM);
      this.rateLimit.spend();
      return true;
    }
    this.#lastServed = id;
    if (this.#phase === 'open') connection.expireIn(network.limits.idleTimeout);
    const stream = new Http2Downstream(id, this);
    this.streams.set(id, stream);
    if (!last) this.touch(stream);
    stream.serve(fields, last, this.handler, network.watchdog.date);
    if (connection.stopping) this.drain();
    return true;
  }

  protected override onRoom(): void {
    super.onRoom();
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
    // What else such a client sends is not worth reading, but closing on it now could reset the GOAWAY.
    if (goaway) this.channel.pause();
  }

  #stopTaking(): void {
    this.#phase = 'closing';
    this.output.goaway(this.#lastServed, NO_ERROR);
    if (this.streams.size === 0) this.#close();
    else this.connection.expireIn(this.network.limits.idleTimeout);
  }

  #close(): void {
    const { channel, connection } = this;
    this.ended = true;
    // The time to linger starts when all has been sent.
    connection.expireIn(this.network.limits.idleTimeout);
    channel.end(() => connection.expireIn(LINGER));
    channel.resume();
  }
}

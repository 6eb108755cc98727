import { HeadScanner, isEmptyHead } from '../../../base/http/head-scanner.ts';
import type { Headers } from '../../../base/http/headers.ts';
import { CHUNKED, type Framing, formatResponse, parseRequest, UNTIL_CLOSE } from '../../../base/http/http1-messages.ts';
import { allowsBody, ProtocolError, type Response, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import type { Request } from '../../../base/http/request.ts';
import type { Channel, ChannelListener } from '../../network/channel.ts';
import type { ClientConnection, ConnectionHandler } from '../../network/client-connection.ts';
import type { Limits } from '../../settings/limits.ts';
import { sendProtocolError } from '../message/local-reply.ts';
import type { Downstream, DownstreamListener, RequestHandler } from '../message/peers.ts';
import { type BodyConsumer, BodyReader, MAX_STEPS_PER_READ } from './body-reader.ts';
import { MessageWriter } from './message-writer.ts';

/**
 * Lingering close: how long leftover input is read and discarded. Closing with unread input sends a reset, which can
 * destroy the response.
 */
const LINGER = 5_000;
/** At shutdown, how long an idle connection stays open for a request that may be in flight. */
const SHUTDOWN_GRACE = 250;
/** How long a half-closed client waits before it is probed, and then between checks for its reset. */
const PROBE_INTERVAL = 500;
/** Every response starts with it. */
const FIRST_BYTE = 'H';

/** What the client's next bytes are. While `waiting`, they belong to a pipelined request and are buffered. */
type Input = 'head' | 'body' | 'waiting' | 'discard';

/** An HTTP/1.1 connection from a client. It carries one exchange at a time, and is that exchange's `Downstream`. */
export class Http1Downstream implements Downstream, ConnectionHandler, ChannelListener, BodyConsumer {
  readonly #scanner: HeadScanner;
  readonly #body: BodyReader;
  readonly #writer: MessageWriter;
  #input: Input = 'head';
  #request: Request | undefined;
  #listener: DownstreamListener | undefined;
  #pipelined: Buffer | undefined;
  #reading = false;
  #persistent = true;
  /** Whether the client has been told, or can see from the framing, that this response is the last. */
  #closing = false;
  /** Whether a 101 came before the end of the request's body. The tunnel's bytes follow that body. */
  #tunnelFollows = false;
  #inputEnded = false;
  /** How much of the current exchange's response has been written. */
  #written: 'nothing' | 'first byte' | 'head' = 'nothing';
  readonly #channel: Channel;
  readonly #limits: Readonly<Limits>;
  /** The channel's progress at the last deadline. */
  #progress = -1;

  constructor(
    private readonly connection: ClientConnection,
    private readonly handler: RequestHandler,
  ) {
    const { channel, network } = connection;
    this.#channel = channel;
    this.#limits = network.limits;
    this.#scanner = new HeadScanner(network.limits.headBytes);
    this.#body = new BodyReader(this, network.limits, 'client');
    this.#writer = new MessageWriter(channel);
  }

  get heldBytes(): number {
    return this.#scanner.heldBytes + this.#body.heldBytes + (this.#pipelined?.length ?? 0);
  }

  onBytes(chunk: Buffer): void {
    this.#reading = true;
    try {
      this.#read(chunk);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.#rejectMalformed(error);
    } finally {
      this.#reading = false;
    }
  }

  onWritable(): void {
    if (this.#listener) this.#listener.onDrain();
    else if (this.#input === 'head') this.#resumeReading();
  }

  onInputEnd(): void {
    this.#inputEnded = true;
    if (this.#pipelined || this.#input === 'discard') return;
    if (!this.#listener) this.#close();
    else if (this.#input === 'waiting') this.#onHalfClose(this.#listener);
    else if (this.#body.endsAtClose) this.#endRequest();
    else this.#rejectMalformed(new ProtocolError('the body ended early'));
  }

  onClosed(): void {
    // A closed socket keeps this object alive until the end of the turn, which is long in a flood.
    this.#scanner.clear();
    this.#detachExchange()?.onClose();
  }

  onBodyBytes(buffer: Buffer, start: number, end: number): void {
    this.#listener?.onData(Buffer.from(buffer.subarray(start, end)));
  }

  onAccountChange(): void {
    this.#channel.chargeTo(this.#listener);
  }

  interim(response: Response): void {
    // Python's client, among others, takes any other 1xx for the final response.
    if (response.status !== 100) return;
    this.#writeHead(response, '', 0);
    this.#channel.flush();
  }

  respond(response: Response): void {
    const request = this.#request;
    if (response.status === 101) {
      this.#openTunnel(response);
      return;
    }
    let framing: Framing = 0;
    let framingLines = '';
    if (response.length !== UNKNOWN_LENGTH) {
      if (response.hasBody) framing = response.length;
      framingLines = `Content-Length: ${response.length}\r\n`;
    } else if (response.hasBody) {
      framing = request?.version === '1.0' ? UNTIL_CLOSE : CHUNKED;
      if (framing === CHUNKED) framingLines = 'Transfer-Encoding: chunked\r\n';
    } else if (allowsBody(request?.method ?? 'GET', response.status)) {
      framingLines = 'Content-Length: 0\r\n';
    }
    // A client that still awaits its 100 may or may not send the body, so what follows would be ambiguous.
    const awaitingContinue = this.#input === 'body' && request?.awaitsContinue === true;
    this.#closing = !this.#persistent || this.connection.draining || framing === UNTIL_CLOSE || awaitingContinue;
    if (this.#closing) framingLines += 'Connection: close\r\n';
    else if (request?.version === '1.0') framingLines += 'Connection: keep-alive\r\n';
    this.#writeHead(response, framingLines, framing);
  }

  write(chunk: Buffer): boolean {
    return this.#writer.write(chunk);
  }

  flush(): void {
    this.#channel.flush();
  }

  end(trailers?: Headers): void {
    this.#writer.end(trailers);
    this.#detachExchange();
    if (this.#closing) this.#closeAfterResponse();
    else if (this.#inputEnded && !this.#pipelined) this.#close();
    else if (this.#input === 'body') this.#drainInput();
    else this.#awaitRequest();
  }

  pause(): void {
    this.#channel.pause();
  }

  resume(): void {
    if (!this.#pipelined) this.#channel.resume();
  }

  abort(): void {
    this.#detachExchange();
    this.#input = 'discard';
    this.#channel.reset();
  }

  onDeadline(): void {
    if (this.#listener) {
      this.#probe();
      return;
    }
    const before = this.#progress;
    this.#progress = this.#channel.progress;
    // The timeouts apply to an idle client, not to one that is still reading its response.
    if (this.#channel.queued > 0 && this.#progress !== before) {
      this.connection.expireIn(this.#limits.idleTimeout);
    } else if (this.#input === 'head' && this.#scanner.started) {
      this.#rejectMalformed(new ProtocolError('timed out reading the request headers', 408));
    } else {
      this.#channel.destroy();
    }
  }

  drain(): void {
    // Nothing to send: the next response carries `Connection: close`.
  }

  shutdown(): void {
    if (this.#input === 'head' && !this.#scanner.started) this.connection.expireIn(SHUTDOWN_GRACE);
  }

  #onHalfClose(listener: DownstreamListener): void {
    if (this.#written === 'head') listener.onHalfClose();
    else this.connection.expireIn(PROBE_INTERVAL);
  }

  /**
   * A client that has shut its sending side looks just like one that has gone, until it is sent something. So it gets
   * the first byte of its response early, which one that has gone answers with a reset.
   */
  #probe(): void {
    const channel = this.#channel;
    if (this.#written === 'nothing') {
      this.#written = 'first byte';
      channel.writeText(FIRST_BYTE);
      channel.flush();
    }
    channel.closeIfReset();
    this.connection.expireIn(PROBE_INTERVAL);
  }

  #writeHead(response: Response, framingLines: string, framing: Framing): void {
    const head = formatResponse(response, framingLines);
    this.#writer.start(this.#written === 'first byte' ? head.slice(FIRST_BYTE.length) : head, framing);
    this.#written = response.status === 100 ? 'nothing' : 'head';
  }

  /**
   * Skips the lingering close if the client asked to close, its request is complete, and the response is fully sent.
   */
  #closeAfterResponse(): void {
    const channel = this.#channel;
    channel.flush();
    const clientDone = !this.#persistent && this.#input === 'waiting' && !this.#pipelined && !this.#reading;
    if (clientDone && channel.queued === 0 && this.connection.serverName === undefined) channel.destroy();
    else this.#close();
  }

  #read(chunk: Buffer): void {
    let steps = 0;
    for (let at = 0; at < chunk.length && this.#input !== 'discard'; steps++) {
      if (this.#input === 'body') {
        at = this.#body.step(chunk, at, chunk.length);
        if (this.#input === 'body' && this.#body.done) this.#endRequest();
      } else if (this.#input === 'head' && !this.#channel.congested) {
        at = this.#readHead(chunk, at);
      } else {
        this.#pipelined = Buffer.from(chunk.subarray(at));
        this.#channel.pause();
        return;
      }
    }
    if (this.#input === 'body') this.#listener?.onFlush();
    if (steps > MAX_STEPS_PER_READ) this.#channel.yieldTurn();
  }

  #readHead(chunk: Buffer, start: number): number {
    const limits = this.#limits;
    const isFirstRead = !this.#scanner.started;
    const stop = this.#scanner.scan(chunk, start, chunk.length);
    if (stop < 0) {
      if (isFirstRead) this.connection.expireWithin(limits.headTimeout);
      return chunk.length;
    }
    const head = this.#scanner.take();
    // RFC 9112, 2.2: empty lines may precede a request.
    if (isEmptyHead(head.text)) return stop;
    const { request, framing, persistent } = parseRequest(head, limits.headerCount);
    const exchange = this.handler.createExchange(request, this, head.text.length);
    this.connection.deadline = Number.POSITIVE_INFINITY;
    this.#request = request;
    this.#listener = exchange;
    this.#persistent = persistent;
    this.#written = 'nothing';
    this.#body.start(framing);
    if (request.hasBody) this.#input = 'body';
    else this.#endRequest();
    exchange.start();
    return stop;
  }

  #endRequest(): void {
    this.#input = 'waiting';
    const trailers = this.#body.takeTrailers();
    if (this.#listener) this.#listener.onEnd(trailers);
    else this.#awaitRequest();
    if (this.#tunnelFollows && this.#listener) this.#readTunnel();
  }

  #awaitRequest(): void {
    this.#input = 'head';
    this.connection.expireIn(this.connection.stopping ? SHUTDOWN_GRACE : this.#limits.keepAliveTimeout);
    this.#resumeReading();
  }

  /** Processes the buffered pipelined bytes, and then resumes the channel. */
  #resumeReading(): void {
    const pipelined = this.#pipelined;
    if (pipelined && !this.#reading) {
      this.#pipelined = undefined;
      this.#channel.resume();
      this.onBytes(pipelined);
      if (this.#inputEnded && !this.#pipelined) this.onInputEnd();
    } else {
      this.resume();
    }
  }

  #openTunnel(response: Response): void {
    this.#closing = true;
    this.#writeHead(response, '', UNTIL_CLOSE);
    this.#tunnelFollows = this.#input === 'body';
    if (this.#tunnelFollows) return;
    this.#readTunnel();
    if (this.#inputEnded && !this.#pipelined) this.onInputEnd();
    else this.#resumeReading();
  }

  #readTunnel(): void {
    this.#tunnelFollows = false;
    this.#body.start(UNTIL_CLOSE);
    this.#input = 'body';
  }

  #rejectMalformed(error: ProtocolError): void {
    const { status, message } = error;
    this.#persistent = false;
    if (this.#listener) {
      this.#input = 'discard';
      this.#listener.onMalformed(message);
    } else if (this.#input === 'head') {
      const { clientAddress, network } = this.connection;
      network.log.debug({ client: clientAddress, status }, `refused a request: ${message}`);
      this.handler.onInvalidRequest(error);
      sendProtocolError(this, error, 'GET', network.watchdog.date);
    } else {
      this.#close();
    }
  }

  #detachExchange(): DownstreamListener | undefined {
    const listener = this.#listener;
    this.#listener = undefined;
    this.#request = undefined;
    this.#channel.chargeTo(undefined);
    return listener;
  }

  #drainInput(): void {
    this.connection.expireIn(LINGER);
    this.#channel.resume();
  }

  #close(): void {
    this.#input = 'discard';
    this.#pipelined = undefined;
    this.#channel.end();
    this.#drainInput();
  }
}

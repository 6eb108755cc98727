import type { Account, Payer } from '../../memory/account.ts';
import type { MemoryBudget } from '../../memory/budget.ts';
import { HTTP2_SESSION_BYTES } from '../../memory/costs.ts';
import type { Channel, ChannelListener } from '../../network/channel.ts';
import type { Network } from '../../network/network.ts';
import type { BufferPool } from '../../network/write-buffer.ts';
import { FrameRateLimit } from './frame-rate-limit.ts';
import { type FrameConsumer, FrameReader } from './frame-reader.ts';
import { FrameWriter } from './frame-writer.ts';
import * as h2 from './frames.ts';
import { Http2Error } from './frames.ts';
import { HeaderList } from './header-list.ts';
import { HpackDecoder } from './hpack-decoder.ts';
import type { Stream, StreamFailure } from './stream.ts';

/** Replenished without backpressure, since the stream windows bound memory. */
const SESSION_WINDOW = 4 * 1024 * 1024;
/** After a read with more frames than this, the channel yields to other connections. */
const MAX_FRAMES_PER_READ = 1024;

/** The logic that both ends of an HTTP/2 connection share (RFC 9113). */
export abstract class Http2Session implements ChannelListener, FrameConsumer, Payer {
  readonly sheds = 'connection';
  /** While it has streams, the account of the latest. */
  account: Account;
  readonly output: FrameWriter;
  /** The window with which the peer starts each stream. */
  initialWindow = h2.DEFAULT_WINDOW;
  protected readonly streams = new Map<number, Stream>();
  protected readonly rateLimit: FrameRateLimit;
  /** The highest stream opened so far. Only clients open streams. */
  protected lastId = 0;
  protected ended = false;
  readonly #reader: FrameReader;
  readonly #decoder = new HpackDecoder();
  /** Streams with queued data, in round-robin order. */
  readonly #waiting = new Set<Stream>();
  /** Streams that received something in the current read. */
  readonly #toFlush: Stream[] = [];
  #window = h2.DEFAULT_WINDOW;
  #unacknowledged = 0;

  constructor(
    protected readonly channel: Channel,
    role: 'client' | 'server',
    protected readonly network: Network,
  ) {
    const { headBytes, streams } = network.limits;
    const client = role === 'client';
    this.account = network.memory.idleConnections;
    this.rateLimit = new FrameRateLimit(network.watchdog);
    // Twice the limit, so that headers that are only slightly too large get a 431 and do not end the connection.
    this.#reader = new FrameReader(this, client ? '' : h2.CLIENT_PREFACE, 2 * headBytes);
    this.output = new FrameWriter(channel, client ? h2.CLIENT_PREFACE : '');
    channel.listener = this;
    this.output.settings([
      client ? [h2.ENABLE_PUSH, 0] : [h2.MAX_CONCURRENT_STREAMS, streams],
      [h2.MAX_HEADER_LIST_SIZE, headBytes],
    ]);
    this.output.windowUpdate(0, SESSION_WINDOW - h2.DEFAULT_WINDOW);
  }

  get memory(): MemoryBudget {
    return this.network.memory;
  }

  get writeBuffers(): BufferPool {
    return this.network.writeBuffers;
  }

  get heldBytes(): number {
    return HTTP2_SESSION_BYTES + this.#reader.heldBytes;
  }

  /** How many body bytes may be sent now. */
  get sendableBytes(): number {
    return this.output.congested ? 0 : this.#window;
  }

  chargeTo(account: Account): void {
    this.account = account;
    this.channel.chargeTo(this);
  }

  /** Only the streams of the account that pays give way. If others remain, one of theirs takes over the connection. */
  shed(): void {
    for (const stream of this.streams.values()) if (stream.account === this.account) stream.shedRequest();
    const other = [...this.streams.values()].find(({ account }) => account !== this.account);
    if (other) this.chargeTo(other.account);
    else this.channel.drop();
  }

  sendData(id: number, payload: Buffer): void {
    this.#window -= payload.length;
    this.rateLimit.refill();
    this.output.data(id, payload);
  }

  waitToSend(stream: Stream): void {
    this.#waiting.add(stream);
  }

  forget(stream: Stream): void {
    this.streams.delete(stream.id);
    if (this.#waiting.size > 0) this.#waiting.delete(stream);
    if (this.streams.size > 0) return;
    this.channel.chargeTo(undefined);
    if (!this.ended) this.onIdle();
  }

  onBytes(bytes: Buffer): void {
    if (this.ended) return;
    let frames = 0;
    try {
      frames = this.#reader.read(bytes);
    } catch (error) {
      if (!(error instanceof Http2Error)) throw error;
      this.fail({ by: 'protocol', detail: error.message }, error);
    }
    for (let stream = this.#toFlush.pop(); stream; stream = this.#toFlush.pop()) stream.flushReceived();
    this.onSendable();
    if (frames > MAX_FRAMES_PER_READ) this.channel.yieldTurn();
  }

  onWritable(): void {
    this.onSendable();
  }

  onFlushed(): void {
    this.onSendable();
  }

  onInputEnd(): void {
    this.onClosed(undefined);
  }

  onClosed(error: Error | undefined): void {
    this.fail({ by: 'connection', error });
  }

  onData(id: number, bytes: Buffer, start: number, end: number, flowControlled: number, last: boolean): void {
    this.#unacknowledged += flowControlled;
    if (this.#unacknowledged >= SESSION_WINDOW / 2) {
      this.output.windowUpdate(0, this.#unacknowledged);
      this.#unacknowledged = 0;
    }
    const stream = this.#find(id);
    if (stream && (last || start < end)) this.rateLimit.refill();
    else if (!last && start === end) this.rateLimit.consume();
    if (!stream) return;
    stream.receiveData(start === end ? undefined : copyOf(bytes, start, end), flowControlled, last);
    if (!last) this.markForFlush(stream);
  }

  onHeaderBlock(id: number, bytes: Buffer, start: number, end: number, last: boolean): void {
    const headerList = new HeaderList(this.network.limits);
    this.#decoder.decode(bytes, start, end, headerList);
    if (this.ended || (id > this.lastId && this.onNewStream(id, headerList, last))) return;
    const stream = this.#find(id);
    stream?.receiveHeaderBlock(headerList, last);
    if (stream && !last) this.markForFlush(stream);
  }

  onReset(id: number, code: number): void {
    this.#find(id)?.fail({ by: 'reset', code });
  }

  onSettings(settings: [id: number, value: number][]): void {
    this.rateLimit.consume();
    const window = settings.findLast(([id]) => id === h2.INITIAL_WINDOW_SIZE)?.[1] ?? this.initialWindow;
    for (const stream of this.streams.values()) stream.adjustWindow(window - this.initialWindow);
    this.initialWindow = window;
    this.output.acknowledgeSettings();
  }

  onPing(payload: string, ack: boolean): void {
    this.rateLimit.consume();
    if (!ack) this.output.ping(payload, true);
  }

  onWindowUpdate(id: number, increment: number): void {
    if (id !== 0) {
      if (increment === 0) this.#find(id)?.streamError(h2.PROTOCOL_ERROR, 'WINDOW_UPDATE has an increment of zero');
      else this.#find(id)?.adjustWindow(increment);
      return;
    }
    this.#window += increment;
    if (increment === 0) throw new Http2Error(h2.PROTOCOL_ERROR, 'WINDOW_UPDATE has an increment of zero');
    if (this.#window > h2.MAX_31_BITS) throw new Http2Error(h2.FLOW_CONTROL_ERROR, 'a window has grown too large');
  }

  onIgnored(): void {
    this.rateLimit.consume();
  }

  abstract onGoaway(lastId: number, code: number): void;
  /** The peer has made us reset a stream. */
  abstract onStreamError(): void;
  /** Returns false if the peer may not open this stream. */
  protected abstract onNewStream(id: number, headerList: HeaderList, last: boolean): boolean;
  protected abstract onIdle(): void;
  /** Called once when the session ends. `goaway` is set if the peer caused a connection error. */
  protected abstract onEnded(goaway: Http2Error | undefined): void;

  protected markForFlush(stream: Stream): void {
    if (this.#toFlush.at(-1) !== stream) this.#toFlush.push(stream);
  }

  /** Lets each waiting stream send, round robin. */
  protected onSendable(): void {
    if (this.#waiting.size === 0) return;
    for (const stream of [...this.#waiting]) {
      if (this.sendableBytes <= 0) return;
      if (!this.#waiting.delete(stream)) continue;
      if (stream.sendQueued()) stream.onSendable();
      else this.#waiting.add(stream);
    }
  }

  protected fail(failure: StreamFailure, goaway?: Http2Error): void {
    if (this.ended) return;
    this.ended = true;
    this.onEnded(goaway);
    for (const stream of this.streams.values()) stream.fail(failure);
  }

  /** Frames for a stream that has closed may still be in flight, and are dropped. */
  #find(id: number): Stream | undefined {
    if (id > this.lastId || id % 2 === 0) throw new Http2Error(h2.PROTOCOL_ERROR, 'a frame names an unopened stream');
    return this.streams.get(id);
  }
}

/** A stream's listener may keep the payload, and the read buffer is reused. */
function copyOf(bytes: Buffer, start: number, end: number): Buffer {
  const copy = Buffer.allocUnsafe(end - start);
  bytes.copy(copy, 0, start, end);
  return copy;
}

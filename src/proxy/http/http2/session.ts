import type { Channel, ChannelListener } from '../../network/channel.ts';
import type { Network } from '../../network/network.ts';
import { FrameRateLimit } from './frame-rate-limit.ts';
import { type FrameConsumer, FrameReader } from './frame-reader.ts';
import { FrameWriter } from './frame-writer.ts';
import * as h2 from './frames.ts';
import { Http2Error } from './frames.ts';
import { HeaderList } from './header-list.ts';
import { HpackDecoder } from './hpack-decoder.ts';
import { type Loss, STREAM_WINDOW, type Stream } from './stream.ts';

/** Always credited back at once: the streams' own windows bound memory. */
const SESSION_WINDOW = 4 * 1024 * 1024;
/** After a read with more frames than this, the channel yields to the others for a turn. */
const FRAMES_IN_A_TURN = 1024;

/** One HTTP/2 connection, in what is the same for both of its ends (RFC 9113). */
export abstract class Session implements ChannelListener, FrameConsumer {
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
  /** Streams with data that waits for room, in the order of their turns. */
  readonly #waiting = new Set<Stream>();
  /** Streams that the present read has brought something. */
  readonly #touched: Stream[] = [];
  #window = h2.DEFAULT_WINDOW;
  #uncredited = 0;

  constructor(
    protected readonly channel: Channel,
    role: 'client' | 'server',
    protected readonly network: Network,
  ) {
    const { headBytes, streams } = network.limits;
    const client = role === 'client';
    this.rateLimit = new FrameRateLimit(network.watchdog);
    // Twice the limit, so that a head that is merely too large gets its 431 and spares the other streams.
    this.#reader = new FrameReader(this, client ? '' : h2.CLIENT_PREFACE, 2 * headBytes);
    this.output = new FrameWriter(channel, client ? h2.CLIENT_PREFACE : '');
    channel.listener = this;
    this.output.settings([
      client ? [h2.ENABLE_PUSH, 0] : [h2.MAX_CONCURRENT_STREAMS, streams],
      [h2.INITIAL_WINDOW_SIZE, STREAM_WINDOW],
      [h2.MAX_HEADER_LIST_SIZE, headBytes],
    ]);
    this.output.windowUpdate(0, SESSION_WINDOW - h2.DEFAULT_WINDOW);
  }

  /** How many body bytes may be sent now. */
  get room(): number {
    return this.output.congested ? 0 : this.#window;
  }

  sendData(id: number, payload: Buffer): void {
    this.#window -= payload.length;
    this.rateLimit.earn();
    this.output.data(id, payload);
  }

  await(stream: Stream): void {
    this.#waiting.add(stream);
  }

  forget(stream: Stream): void {
    this.streams.delete(stream.id);
    if (this.#waiting.size > 0) this.#waiting.delete(stream);
    if (this.streams.size === 0 && !this.ended) this.onIdle();
  }

  onBytes(bytes: Buffer): void {
    if (this.ended) return;
    let frames = 0;
    try {
      frames = this.#reader.read(bytes);
    } catch (error) {
      if (!(error instanceof Http2Error)) throw error;
      this.lose({ by: 'fault', detail: error.message }, error);
    }
    for (let stream = this.#touched.pop(); stream; stream = this.#touched.pop()) stream.settle();
    this.onRoom();
    if (frames > FRAMES_IN_A_TURN) this.channel.yieldTurn();
  }

  onWritable(): void {
    this.onRoom();
  }

  onFlushed(): void {
    this.onRoom();
  }

  onInputEnd(): void {
    this.onClosed(undefined);
  }

  onClosed(error: Error | undefined): void {
    this.lose({ by: 'connection', error });
  }

  onData(id: number, bytes: Buffer, start: number, end: number, counted: number, last: boolean): void {
    this.#uncredited += counted;
    if (this.#uncredited >= SESSION_WINDOW / 2) {
      this.output.windowUpdate(0, this.#uncredited);
      this.#uncredited = 0;
    }
    const stream = this.#find(id);
    if (stream && (last || start < end)) this.rateLimit.earn();
    else if (!last && start === end) this.rateLimit.spend();
    if (!stream) return;
    stream.receiveData(start === end ? undefined : copyOf(bytes, start, end), counted, last);
    if (!last) this.touch(stream);
  }

  onBlock(id: number, bytes: Buffer, start: number, end: number, last: boolean): void {
    const fields = new HeaderList(this.network.limits);
    this.#decoder.decode(bytes, start, end, fields);
    if (this.ended || (id > this.lastId && this.onNewStream(id, fields, last))) return;
    const stream = this.#find(id);
    stream?.receiveBlock(fields, last);
    if (stream && !last) this.touch(stream);
  }

  onReset(id: number, code: number): void {
    this.#find(id)?.lose({ by: 'reset', code });
  }

  onSettings(settings: [id: number, value: number][]): void {
    this.rateLimit.spend();
    const window = settings.findLast(([id]) => id === h2.INITIAL_WINDOW_SIZE)?.[1] ?? this.initialWindow;
    for (const stream of this.streams.values()) stream.widen(window - this.initialWindow);
    this.initialWindow = window;
    this.output.acknowledgeSettings();
  }

  onPing(payload: string, ack: boolean): void {
    this.rateLimit.spend();
    if (!ack) this.output.ping(payload, true);
  }

  onWindowUpdate(id: number, increment: number): void {
    if (id !== 0) {
      if (increment === 0) this.#find(id)?.fault(h2.PROTOCOL_ERROR, 'a window grows by nothing');
      else this.#find(id)?.widen(increment);
      return;
    }
    this.#window += increment;
    if (increment === 0) throw new Http2Error(h2.PROTOCOL_ERROR, 'a window grows by nothing');
    if (this.#window > h2.MAX_31_BITS) throw new Http2Error(h2.FLOW_CONTROL_ERROR, 'a window has grown too large');
  }

  onIgnored(): void {
    this.rateLimit.spend();
  }

  abstract onGoaway(lastId: number, code: number): void;
  /** The peer has made us reset a stream. */
  abstract onStreamFault(): void;
  /** Returns false if the peer may not open this stream. */
  protected abstract onNewStream(id: number, fields: HeaderList, last: boolean): boolean;
  protected abstract onIdle(): void;
  /** The connection carries no more. `goaway` is the error that the peer should be told, if it made one. */
  protected abstract onEnded(goaway: Http2Error | undefined): void;

  protected touch(stream: Stream): void {
    if (this.#touched.at(-1) !== stream) this.#touched.push(stream);
  }

  /** Gives each waiting stream a turn. One that is still not done goes to the back. */
  protected onRoom(): void {
    if (this.#waiting.size === 0) return;
    for (const stream of [...this.#waiting]) {
      if (this.room <= 0) return;
      if (!this.#waiting.delete(stream)) continue;
      if (stream.pump()) stream.onRoom();
      else this.#waiting.add(stream);
    }
  }

  protected lose(loss: Loss, goaway?: Http2Error): void {
    if (this.ended) return;
    this.ended = true;
    this.onEnded(goaway);
    for (const stream of this.streams.values()) stream.lose(loss);
  }

  /** Frames for a stream that has closed may still be on their way, and are dropped. */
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

import type { Socket } from 'node:net';
import type { ProxyContext } from '../../context.ts';
import { Allowance } from './allowance.ts';
import { Fields } from './fields.ts';
import { type FrameConsumer, FrameReader } from './frame-reader.ts';
import { FrameWriter } from './frame-writer.ts';
import * as h2 from './frames.ts';
import { Http2Error } from './frames.ts';
import { HpackDecoder } from './hpack/decoder.ts';
import { type Loss, STREAM_WINDOW, type Stream } from './stream.ts';

/** Always credited back at once: the streams' own windows bound memory. */
const SESSION_WINDOW = 4 * 1024 * 1024;
/** A smaller payload is copied, so that keeping it does not keep the whole read that it came in. */
const COPY_BYTES = 4096;
/** After a read of more frames, the socket rests for a turn. Node would read 2 MiB on, while all others wait. */
const FRAMES_IN_A_TURN = 1024;

/** One HTTP/2 connection, in what is the same for both of its ends (RFC 9113). */
export abstract class Session implements FrameConsumer {
  readonly output: FrameWriter;
  /** The window with which the peer starts each stream. */
  initialWindow = h2.DEFAULT_WINDOW;
  protected readonly streams = new Map<number, Stream>();
  protected readonly allowance: Allowance;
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
    protected readonly socket: Socket,
    role: 'client' | 'server',
    protected readonly context: ProxyContext,
  ) {
    const { headBytes, streams } = context.limits;
    const client = role === 'client';
    this.allowance = new Allowance(context.watchdog);
    // Twice the limit, so that a head that is merely too large gets its 431 and spares the other streams.
    this.#reader = new FrameReader(this, client ? '' : h2.CLIENT_PREFACE, 2 * headBytes);
    this.output = new FrameWriter(socket, client ? h2.CLIENT_PREFACE : '', () => this.onRoom());
    this.output.settings([
      client ? [h2.ENABLE_PUSH, 0] : [h2.MAX_CONCURRENT_STREAMS, streams],
      [h2.INITIAL_WINDOW_SIZE, STREAM_WINDOW],
      [h2.MAX_HEADER_LIST_SIZE, headBytes],
    ]);
    this.output.windowUpdate(0, SESSION_WINDOW - h2.DEFAULT_WINDOW);
    const closed = (): void => this.lose({ by: 'connection', error: new Error('the connection closed') });
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    socket.on('drain', () => this.onRoom());
    socket.on('error', (error) => this.lose({ by: 'connection', error }));
    socket.on('end', closed).on('close', closed).resume();
  }

  /** How many body bytes may be sent now. */
  get room(): number {
    return this.output.congested ? 0 : this.#window;
  }

  sendData(id: number, payload: Buffer): void {
    this.#window -= payload.length;
    this.allowance.earn();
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

  onData(id: number, bytes: Buffer, start: number, end: number, counted: number, last: boolean): void {
    this.#uncredited += counted;
    if (this.#uncredited >= SESSION_WINDOW / 2) {
      this.output.windowUpdate(0, this.#uncredited);
      this.#uncredited = 0;
    }
    const stream = this.#find(id);
    if (stream && (last || start < end)) this.allowance.earn();
    else if (!last && start === end) this.allowance.spend();
    if (!stream) return;
    stream.receiveData(start === end ? undefined : payloadOf(bytes, start, end), counted, last);
    if (!last) this.touch(stream);
  }

  onBlock(id: number, bytes: Buffer, start: number, end: number, last: boolean): void {
    const fields = new Fields(this.context.limits);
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
    this.allowance.spend();
    const window = settings.findLast(([id]) => id === h2.INITIAL_WINDOW_SIZE)?.[1] ?? this.initialWindow;
    for (const stream of this.streams.values()) stream.widen(window - this.initialWindow);
    this.initialWindow = window;
    this.output.acknowledgeSettings();
  }

  onPing(payload: string, ack: boolean): void {
    this.allowance.spend();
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
    this.allowance.spend();
  }

  abstract onGoaway(lastId: number, code: number): void;
  /** The peer has made us reset a stream. */
  abstract onStreamFault(): void;
  /** Returns false if the peer may not open this stream. */
  protected abstract onNewStream(id: number, fields: Fields, last: boolean): boolean;
  protected abstract onIdle(): void;
  /** The connection carries no more. `farewell` is the error that the peer should be told, if it made one. */
  protected abstract onEnded(farewell: Http2Error | undefined): void;

  protected receive(chunk: Buffer): void {
    if (this.ended) return;
    let frames = 0;
    try {
      frames = this.#reader.read(chunk);
    } catch (error) {
      if (!(error instanceof Http2Error)) throw error;
      this.lose({ by: 'fault', detail: error.message }, error);
    }
    for (let stream = this.#touched.pop(); stream; stream = this.#touched.pop()) stream.settle();
    this.onRoom();
    if (frames <= FRAMES_IN_A_TURN) return;
    this.socket.pause();
    setImmediate(() => this.readOn());
  }

  protected readOn(): void {
    this.socket.resume();
  }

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

  protected lose(loss: Loss, farewell?: Http2Error): void {
    if (this.ended) return;
    this.ended = true;
    this.onEnded(farewell);
    for (const stream of this.streams.values()) stream.lose(loss);
  }

  /** Frames for a stream that has closed may still be on their way, and are dropped. */
  #find(id: number): Stream | undefined {
    if (id > this.lastId || id % 2 === 0) throw new Http2Error(h2.PROTOCOL_ERROR, 'a frame names an unopened stream');
    return this.streams.get(id);
  }
}

function payloadOf(bytes: Buffer, start: number, end: number): Buffer {
  if (end - start >= COPY_BYTES) return bytes.subarray(start, end);
  const copy = Buffer.allocUnsafe(end - start);
  bytes.copy(copy, 0, start, end);
  return copy;
}

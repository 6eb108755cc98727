import type { Headers } from '../../../base/http/headers.ts';
import { UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import type { Peer, PeerListener } from '../message/peers.ts';
import * as h2 from './frames.ts';
import type { HeaderList } from './header-list.ts';
import { encodeFields } from './hpack-encoder.ts';
import type { Session } from './session.ts';

/** What a peer may send ahead on one stream, and so the most that a stalled one holds in memory. */
export const STREAM_WINDOW = 256 * 1024;
/** More are joined, since a tiny chunk takes a hundred times its size in memory. */
const MAX_QUEUED_CHUNKS = 1024;

/** How a stream ended before both of its messages did. */
export type Loss =
  | { by: 'reset'; code: number }
  /** The peer broke a rule. */
  | { by: 'fault'; detail: string }
  | { by: 'connection'; error: Error | undefined };

/**
 * What a client's stream and a backend's have in common: bodies, trailers and flow control. Data is passed on as it
 * arrives. A pause holds back only the peer's credit, so no stream ever delays its neighbours.
 */
export abstract class Stream<Listener extends PeerListener = PeerListener> implements Peer {
  protected listener: Listener | undefined = undefined;
  /** Whether each side's END_STREAM has gone by. */
  protected sentAll = false;
  protected receivedAll = false;
  /** What the peer's Content-Length has yet to deliver. */
  protected owed = UNKNOWN_LENGTH;
  #closed = false;
  #window: number;
  #queue: Buffer[] | undefined;
  #ending = false;
  #trailers: Headers | undefined;
  #uncredited = 0;
  #paused = false;

  constructor(
    readonly id: number,
    protected readonly session: Session,
  ) {
    this.#window = session.initialWindow;
  }

  /** Whether its exchange is still under way. */
  get inUse(): boolean {
    return this.listener !== undefined;
  }

  write(chunk: Buffer): boolean {
    if (this.#closed || this.sentAll) return true;
    const rest = this.#queue ? chunk : this.#send(chunk);
    if (!rest) return true;
    this.#queue ??= [];
    if (this.#queue.push(rest) > MAX_QUEUED_CHUNKS) this.#queue = [Buffer.concat(this.#queue)];
    this.session.await(this);
    return false;
  }

  flush(): void {
    // The session gathers frames by itself.
  }

  end(trailers?: Headers): void {
    this.#ending = true;
    this.#trailers = trailers;
    if (!this.#queue) this.#sendEnd();
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
    this.#credit();
  }

  abstract abort(): void;

  /** The peer has changed this stream's window. */
  widen(amount: number): void {
    this.#window += amount;
    if (this.#window > h2.MAX_31_BITS) this.fault(h2.FLOW_CONTROL_ERROR, 'a window has grown too large');
  }

  /** Sends what it can of the queue, and returns whether that is all of it. */
  pump(): boolean {
    const queue = this.#queue ?? [];
    for (const [i, chunk] of queue.entries()) {
      const rest = this.#send(chunk);
      if (!rest) continue;
      queue.splice(0, i + 1, rest);
      return false;
    }
    this.#queue = undefined;
    return true;
  }

  /** Follows a `pump` that emptied the queue. */
  onRoom(): void {
    if (this.#ending) this.#sendEnd();
    else this.listener?.onDrain();
  }

  receiveData(chunk: Buffer | undefined, counted: number, last: boolean): void {
    const length = chunk?.length ?? 0;
    this.#uncredited += counted;
    if (this.receivedAll) this.fault(h2.STREAM_CLOSED, 'DATA follows the end of the stream');
    else if (this.#uncredited > STREAM_WINDOW) this.fault(h2.FLOW_CONTROL_ERROR, 'DATA overran the window');
    else if (this.owed !== UNKNOWN_LENGTH && (last ? length !== this.owed : length > this.owed)) this.#wrongLength();
    else {
      if (this.owed !== UNKNOWN_LENGTH) this.owed -= length;
      if (chunk) this.listener?.onData(chunk);
      if (last) this.endInput(undefined);
      else this.#credit();
    }
  }

  /** A block after the head. */
  receiveBlock(fields: HeaderList, last: boolean): void {
    if (this.receivedAll) this.fault(h2.STREAM_CLOSED, 'HEADERS follow the end of the stream');
    else if (fields.fault || !last || fields.pseudoCount > 0 || fields.length !== UNKNOWN_LENGTH) {
      this.fault(h2.PROTOCOL_ERROR, fields.fault?.message ?? 'the trailers are not valid');
    } else if (this.owed > 0) this.#wrongLength();
    else this.endInput(fields.headers);
  }

  /** The session has no more for this stream in its present read. */
  settle(): void {
    if (!this.receivedAll) this.listener?.onFlush();
  }

  fault(code: number, detail: string): void {
    this.reset(code);
    this.lose({ by: 'fault', detail });
    this.session.onStreamFault();
  }

  lose(loss: Loss): void {
    const { listener } = this;
    this.listener = undefined;
    this.close();
    if (listener) this.onLoss(listener, loss);
  }

  protected abstract onLoss(listener: Listener, loss: Loss): void;
  protected abstract onInputEnd(trailers: Headers | undefined): void;
  protected abstract onOutputEnd(): void;

  protected sendBlock(block: string, last: boolean): void {
    if (this.#closed) return;
    this.session.output.block(this.id, block, last);
    if (last) this.#endOutput();
  }

  protected endInput(trailers: Headers | undefined): void {
    this.receivedAll = true;
    if (this.sentAll) this.close();
    this.onInputEnd(trailers);
  }

  protected reset(code: number): void {
    if (!this.#closed) this.session.output.reset(this.id, code);
    this.close();
  }

  protected close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#queue = undefined;
    this.session.forget(this);
  }

  /** Returns the part for which there is no room. */
  #send(chunk: Buffer): Buffer | undefined {
    const { session } = this;
    for (let at = 0; at < chunk.length; ) {
      const size = Math.min(chunk.length - at, this.#window, session.room, h2.MAX_PAYLOAD_BYTES);
      if (size <= 0) return chunk.subarray(at);
      session.sendData(this.id, size === chunk.length ? chunk : chunk.subarray(at, at + size));
      this.#window -= size;
      at += size;
    }
    return undefined;
  }

  #sendEnd(): void {
    if (this.#closed || this.sentAll) return;
    if (this.#trailers?.count) this.session.output.block(this.id, encodeFields(this.#trailers), true);
    else this.session.output.endStream(this.id);
    this.#endOutput();
  }

  #endOutput(): void {
    this.sentAll = true;
    if (this.receivedAll) this.close();
    this.onOutputEnd();
  }

  #credit(): void {
    if (this.#paused || this.#closed || this.receivedAll || this.#uncredited < STREAM_WINDOW / 2) return;
    this.session.output.windowUpdate(this.id, this.#uncredited);
    this.#uncredited = 0;
  }

  #wrongLength(): void {
    this.fault(h2.PROTOCOL_ERROR, 'Content-Length does not match the body');
  }
}

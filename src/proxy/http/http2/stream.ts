import type { Headers } from '../../../base/http/headers.ts';
import { UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { type Account, Charge, type Holder, STEP } from '../../memory/account.ts';
import { bytesOfHeaders } from '../../memory/costs.ts';
import type { ShedKind } from '../../memory/usage.ts';
import type { Peer, PeerListener } from '../message/peers.ts';
import * as h2 from './frames.ts';
import type { HeaderList } from './header-list.ts';
import { encodeHeaders } from './hpack-encoder.ts';
import { QUIET_TIME, ReceiveWindow } from './receive-window.ts';
import { SendQueue } from './send-queue.ts';
import type { Http2Session } from './session.ts';

/** How a stream ended before both of its messages did. */
export type StreamFailure =
  | { by: 'reset'; code: number }
  /** The peer caused a stream or connection error. */
  | { by: 'protocol'; detail: string }
  | { by: 'connection'; error: Error | undefined };

/**
 * The logic that downstream and upstream streams share: bodies, trailers and flow control. Data is passed on as it
 * arrives. Pausing only withholds WINDOW_UPDATE, so one stream never blocks another.
 */
export abstract class Stream<Listener extends PeerListener = PeerListener> implements Peer, Holder {
  protected listener: Listener | undefined = undefined;
  protected sentEndStream = false;
  protected receivedEndStream = false;
  /** The bytes of the peer's Content-Length that have not arrived yet. */
  protected expectedBytes = UNKNOWN_LENGTH;
  #closed = false;
  #window: number;
  #queue: SendQueue | undefined;
  #ending = false;
  #trailers: Headers | undefined;
  /** Made with the first DATA frame, unless its credit is reserved before that. */
  #receiveWindow: ReceiveWindow | undefined;
  /** Made when the stream first queues data or reserves credit. */
  #charge: Charge | undefined;

  constructor(
    readonly id: number,
    protected readonly session: Http2Session,
  ) {
    this.#window = session.initialWindow;
  }

  /** Whether its exchange is still in progress. */
  get inUse(): boolean {
    return this.listener !== undefined;
  }

  get sheds(): ShedKind {
    return this.#holdsOnlyUnusedCredit ? 'window' : (this.listener?.sheds ?? 'request');
  }

  get #holdsOnlyUnusedCredit(): boolean {
    const charge = this.#charge;
    return !this.#queue && !!charge?.bytes && charge.account.budget.clock.now - charge.activeAt > QUIET_TIME;
  }

  get account(): Account {
    return this.listener?.account ?? this.#charge?.account ?? this.session.memory.idleConnections;
  }

  shed(): void {
    if (!this.#holdsOnlyUnusedCredit) {
      this.shedRequest();
      return;
    }
    this.#receiveWindow?.dropReservation();
    this.#recount();
  }

  shedRequest(): void {
    if (this.listener) this.listener.shed();
    else this.abort();
  }

  write(chunk: Buffer): boolean {
    if (this.#closed || this.sentEndStream) return true;
    const sent = this.#queue ? 0 : this.#send(chunk);
    if (!this.#queue && sent === chunk.length) return true;
    this.#queue ??= new SendQueue(this.session.writeBuffers);
    this.#queue.push(chunk.subarray(sent));
    this.#recount();
    this.session.waitToSend(this);
    return false;
  }

  flush(): void {
    // The session gathers frames by itself.
  }

  end(trailers?: Headers): void {
    this.#ending = true;
    this.#trailers = trailers;
    if (this.#queue) this.#recount();
    else this.#sendEnd();
  }

  pause(): void {
    this.#receiveWindow?.pause();
  }

  resume(): void {
    this.#receiveWindow?.resume();
    this.#sendWindowUpdate();
  }

  abstract abort(): void;

  adjustWindow(amount: number): void {
    this.#window += amount;
    if (this.#window > h2.MAX_31_BITS) this.streamError(h2.FLOW_CONTROL_ERROR, 'a window has grown too large');
  }

  /** Sends as much of the queue as flow control allows, and returns whether it is now empty. */
  sendQueued(): boolean {
    const sent = this.#queue?.drain((bytes) => this.#send(bytes));
    if (this.#queue?.heldBytes === 0) this.#queue = undefined;
    if (sent !== 0 || !this.#queue) this.#recount();
    return !this.#queue;
  }

  /** Called after `sendQueued` has emptied the queue. */
  onSendable(): void {
    if (this.#ending) this.#sendEnd();
    else this.listener?.onDrain();
  }

  receiveData(chunk: Buffer | undefined, flowControlled: number, last: boolean): void {
    const length = chunk?.length ?? 0;
    this.#receiveWindow ??= new ReceiveWindow(false);
    if (this.receivedEndStream) this.streamError(h2.STREAM_CLOSED, 'DATA follows the end of the stream');
    else if (!this.#receiveWindow.consume(flowControlled))
      this.streamError(h2.FLOW_CONTROL_ERROR, 'DATA overran the window');
    else if (
      this.expectedBytes !== UNKNOWN_LENGTH &&
      (last ? length !== this.expectedBytes : length > this.expectedBytes)
    )
      this.#wrongLength();
    else {
      if (this.expectedBytes !== UNKNOWN_LENGTH) this.expectedBytes -= length;
      if (chunk) this.listener?.onData(chunk);
      if (last) this.endInput(undefined);
      else this.#sendWindowUpdate();
    }
  }

  /** Handles trailers. */
  receiveHeaderBlock(headerList: HeaderList, last: boolean): void {
    if (this.receivedEndStream) this.streamError(h2.STREAM_CLOSED, 'HEADERS follow the end of the stream');
    else if (headerList.error || !last || headerList.pseudoCount > 0 || headerList.length !== UNKNOWN_LENGTH) {
      this.streamError(h2.PROTOCOL_ERROR, headerList.error?.message ?? 'the trailers are not valid');
    } else if (this.expectedBytes > 0) this.#wrongLength();
    else this.endInput(headerList.headers);
  }

  /** Called at the end of a read that delivered something to this stream. */
  flushReceived(): void {
    if (!this.receivedEndStream) this.listener?.onFlush();
  }

  streamError(code: number, detail: string): void {
    this.reset(code);
    this.fail({ by: 'protocol', detail });
    this.session.onStreamError();
  }

  fail(failure: StreamFailure): void {
    const { listener } = this;
    this.listener = undefined;
    this.close();
    if (listener) this.onFailed(listener, failure);
  }

  protected abstract onFailed(listener: Listener, failure: StreamFailure): void;
  protected abstract onInputEnd(trailers: Headers | undefined): void;
  protected abstract onOutputEnd(): void;

  /** Call it once the stream has its account. */
  protected reserveWindowIfShort(): void {
    if (this.#receiveWindow || this.receivedEndStream || !this.account.reached(STEP.dropOptional)) return;
    this.#receiveWindow = new ReceiveWindow(true);
    this.#recount();
  }

  protected sendHeaderBlock(block: string, last: boolean): void {
    if (this.#closed) return;
    this.session.output.block(this.id, block, last);
    if (last) this.#endOutput();
  }

  protected endInput(trailers: Headers | undefined): void {
    this.receivedEndStream = true;
    this.#recount();
    if (this.sentEndStream) this.close();
    this.onInputEnd(trailers);
  }

  protected reset(code: number): void {
    if (!this.#closed) this.session.output.reset(this.id, code);
    this.close();
  }

  protected close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#queue?.clear();
    this.#queue = undefined;
    this.#charge?.set(0);
    this.session.forget(this);
  }

  /** Returns how many of the bytes flow control has allowed. */
  #send(chunk: Buffer): number {
    const { session } = this;
    for (let at = 0; at < chunk.length; ) {
      const size = Math.min(chunk.length - at, this.#window, session.sendableBytes, h2.MAX_PAYLOAD_BYTES);
      if (size <= 0) return at;
      session.sendData(this.id, size === chunk.length ? chunk : chunk.subarray(at, at + size));
      this.#window -= size;
      at += size;
    }
    return chunk.length;
  }

  #sendEnd(): void {
    if (this.#closed || this.sentEndStream) return;
    if (this.#trailers?.count) this.session.output.block(this.id, encodeHeaders(this.#trailers), true);
    else this.session.output.endStream(this.id);
    this.#endOutput();
  }

  #endOutput(): void {
    this.sentEndStream = true;
    if (this.receivedEndStream) this.close();
    this.onOutputEnd();
  }

  #sendWindowUpdate(): void {
    if (this.#closed || this.receivedEndStream) return;
    const increment = this.#receiveWindow?.replenish(this.account);
    if (increment) this.session.output.windowUpdate(this.id, increment);
    this.#recount();
  }

  #recount(): void {
    const queued = this.#queue ? this.#queue.heldBytes + bytesOfHeaders(this.#trailers) : 0;
    const bytes = queued + (this.receivedEndStream ? 0 : (this.#receiveWindow?.reservedBytes ?? 0));
    if (this.#closed || (bytes === 0 && !this.#charge)) return;
    this.#charge ??= new Charge(this.account, this);
    this.#charge.moveTo(this.account);
    this.#charge.touch();
    this.#charge.set(bytes);
  }

  #wrongLength(): void {
    this.streamError(h2.PROTOCOL_ERROR, 'Content-Length does not match the body');
  }
}

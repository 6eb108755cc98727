import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { type Payer, STEP } from '../memory/account.ts';
import { TLS_CONNECTION_BYTES, TLS_HANDSHAKE_BYTES } from '../memory/costs.ts';
import { ChannelCharge } from './channel-charge.ts';
import type { Network } from './network.ts';
import { SocketWriter } from './socket-writer.ts';
import { interceptWriteErrors, type OpenSocket, readInto, wasReset } from './undocumented.ts';
import { UNWATCHED, type Watched } from './watchdog.ts';
import { WriteBuffer } from './write-buffer.ts';

/** Up to this size, copying a chunk to the rest of its message is cheaper than a write of its own. */
const SMALL_CHUNK_BYTES = 16 * 1024;
/** Buffered bytes are not charged and cause no backpressure, and one turn of the event loop can bring megabytes. */
const MAX_BUFFERED_BYTES = 64 * 1024;
/** How often a paused client is checked for a reset. */
const RESET_CHECK_INTERVAL = 1_000;
export const KEEP_ALIVE_DELAY = 60_000;

export interface ChannelListener {
  /** What it keeps of the bytes that it was given, such as an incomplete head. It is read after each `onBytes`. */
  readonly heldBytes?: number;
  /** The bytes are valid only during the call. */
  onBytes(bytes: Buffer): void;
  /** A congested channel has drained. */
  onWritable(): void;
  /** The peer will send no more. It may still be reading. */
  onInputEnd(): void;
  /** Called once, however the channel closed. */
  onClosed(error: Error | undefined): void;
  /** A channel to a backend is connected, and its certificate verified. */
  onConnected?(): void;
  /** Called after the flush that `flushSoon` scheduled. */
  onFlushed?(): void;
}

export const NO_LISTENER: ChannelListener = { onBytes() {}, onWritable() {}, onInputEnd() {}, onClosed() {} };

/**
 * A TCP or TLS connection, as HTTP/1.1, HTTP/2 and TCP routes all read and write it. Node's streams allocate for every
 * read and write, and cost about as much as the system call. So reads go into the thread's shared buffer, and writes
 * are gathered for a `SocketWriter`.
 */
export class Channel implements Watched {
  deadline = 0;
  slot = UNWATCHED;
  listener = NO_LISTENER;
  /** False while a channel to a backend is being opened. What is written until then waits. */
  connected = true;
  /** Set only after `keepReadingAfterWriteError`. */
  writeFailed = false;
  /** The TCP socket or, once TLS is terminated, its plaintext side. */
  #socket: Socket;
  #writer: SocketWriter;
  readonly #output: WriteBuffer;
  #batched = false;
  #paused = false;
  #yielding = false;
  #interceptsWriteErrors = false;
  #closed = false;
  /** Where the next read goes. */
  #readBuffer: Buffer;
  readonly #charge: ChannelCharge;
  readonly #recount = (): void => {
    const socket = this.#socket;
    if (socket.destroyed || this.#closed) this.#charge.release();
    else this.#charge.update(socket.readableLength + (this.listener.heldBytes ?? 0), this.#writer.heldBytes);
  };

  constructor(
    private readonly network: Network,
    private readonly peer: 'client' | 'backend',
    open: OpenSocket,
  ) {
    const fromClient = peer === 'client';
    this.#charge = new ChannelCharge(network.memory, this);
    this.#output = new WriteBuffer(network.writeBuffers);
    this.#readBuffer = fromClient ? network.readBuffers.client : network.readBuffers.medium;
    const buffer = fromClient ? this.#readBuffer : () => this.#readBuffer;
    this.#socket = open({ buffer, callback: (length) => this.#onRead(length) }).on('close', () =>
      this.#onClosed(undefined),
    );
    this.#writer = new SocketWriter(this.#socket, network.writeBuffers, this.#recount);
    if ('encrypted' in this.#socket) this.#charge.fixedBytes = TLS_CONNECTION_BYTES;
    this.#listenTo(this.#socket);
    this.#recount();
  }

  get remoteAddress(): string {
    return this.#socket.remoteAddress ?? '';
  }

  get localAddress(): string {
    return this.#socket.localAddress ?? '';
  }

  get destroyed(): boolean {
    return this.#socket.destroyed;
  }

  get inputEnded(): boolean {
    return this.#socket.readableEnded;
  }

  /** Whether both directions reached their end, as opposed to being cut off. */
  get endedCleanly(): boolean {
    return this.#socket.readableEnded && this.#socket.writableFinished;
  }

  /** Bytes that have been flushed, and that the kernel has not taken yet. */
  get queued(): number {
    return this.#socket.writableLength;
  }

  /** Bytes that are buffered or queued. */
  get unsent(): number {
    return this.#output.length + this.#socket.writableLength;
  }

  /** Whether so much is queued that `onWritable` will follow. */
  get congested(): boolean {
    return this.#socket.writableLength > 0 && this.#socket.writableNeedDrain;
  }

  /** A number that changes whenever bytes are read or leave the queue. */
  get progress(): number {
    const { bytesRead, bytesWritten, writableLength } = this.#socket;
    return bytesRead + bytesWritten - writableLength;
  }

  /** From here on `payer` pays for the channel, and is shed in its place. Without one, it is an idle connection. */
  chargeTo(payer: Payer | undefined): void {
    this.#charge.chargeTo(payer);
  }

  /** Closes, and tells the listener at once, so that no pool hands the connection out before its `close` event. */
  drop(): void {
    if (this.unsent > 0) this.reset();
    else this.destroy();
    this.#onClosed(undefined);
  }

  /** A client's bytes stop at once. A backend's may still include a read that was in progress. */
  pause(): void {
    this.#paused = true;
    this.#socket.pause();
    if (this.peer === 'backend' || this.#closed) return;
    this.deadline = this.network.watchdog.now + RESET_CHECK_INTERVAL;
    this.network.watchdog.watch(this);
  }

  /** A socket that is not being read reports no error, and a client that has left would hold its request for minutes. */
  onDeadline(): void {
    this.deadline = this.network.watchdog.now + RESET_CHECK_INTERVAL;
    if (this.#paused) this.closeIfReset();
    else this.network.watchdog.unwatch(this);
  }

  closeIfReset(): void {
    if (this.#socket.writable && wasReset(this.#socket)) this.destroy();
  }

  resume(): void {
    if (!this.#paused) return;
    this.#paused = false;
    if (!this.#yielding) this.#socket.resume();
  }

  /** Stops reading for one turn of the event loop. Node would read up to 2 MiB more, while all other sockets wait. */
  yieldTurn(): void {
    if (this.#yielding) return;
    this.#yielding = true;
    this.#socket.pause();
    this.network.acceptPriority.afterTurn(() => {
      this.#yielding = false;
      if (!this.#paused) this.#socket.resume();
    });
  }

  /** Pauses a client's channel. `bytes` come first when it is resumed, or when TLS starts. */
  putBack(bytes: Buffer): void {
    this.pause();
    this.#socket.unshift(Buffer.from(bytes));
  }

  /** Buffers latin1 text. */
  writeText(text: string): void {
    this.#output.addText(text);
  }

  /** Buffers a copy of `bytes`. */
  writeBytes(bytes: Buffer): void {
    this.#output.addBytes(bytes);
  }

  /** Gathers small chunks up to a limit, and sends a large one at once. The caller may reuse `bytes` afterwards. */
  write(bytes: Buffer): void {
    if (bytes.length <= SMALL_CHUNK_BYTES) {
      this.writeBytes(bytes);
      if (this.#output.length >= MAX_BUFFERED_BYTES) this.flush();
    } else if (this.#writer.writesDirectly) {
      this.flush();
      this.#charge.touch();
      this.#writer.send(bytes, bytes.length);
    } else {
      this.writeBytes(bytes);
      this.flush();
    }
  }

  flush(): void {
    const { length } = this.#output;
    if (length === 0) return;
    const data = this.#output.take();
    this.#charge.touch();
    if (typeof data === 'string') this.#writer.send(data, length);
    else this.#writer.sendPooled(data, length);
  }

  /** Flushes at the end of this turn of the event loop. */
  flushSoon(): void {
    if (this.#batched) return;
    this.#batched = true;
    this.network.batch(this);
  }

  /** For `Network` alone. */
  flushBatched(): void {
    this.#batched = false;
    this.flush();
    this.listener.onFlushed?.();
  }

  /** A backend that refuses an upload may answer and close at once (RFC 9112, 9.6). This keeps its answer readable. */
  keepReadingAfterWriteError(): void {
    if (this.#interceptsWriteErrors) return;
    this.#interceptsWriteErrors = true;
    interceptWriteErrors(this.#socket, () => {
      this.writeFailed = true;
    });
  }

  /** TCP keepalive finds a peer that has vanished. It costs system calls, so it is only for where no timer would. */
  enableKeepAlive(): void {
    this.#socket.setKeepAlive(true, KEEP_ALIVE_DELAY);
  }

  /** Ends our side, after all that has been written. */
  end(onSent?: () => void): void {
    this.flush();
    this.#socket.end(onSent);
  }

  /** Closes, and drops what has not been sent. */
  destroy(): void {
    this.#output.clear();
    this.#socket.destroy();
    this.#charge.release();
  }

  /** Flushes, and then closes in a way that the peer cannot mistake for the end of a message. */
  reset(): void {
    this.flush();
    const socket = this.#socket;
    // A reset cannot be sent under TLS, before a connection is made, or once it is being shut down.
    if ('encrypted' in socket || socket.destroyed || socket.connecting || socket.writableEnded) socket.destroy();
    else socket.resetAndDestroy();
    this.#charge.release();
  }

  /** For whoever owns the channel, whichever listener it has by then. */
  whenClosed(callback: () => void): void {
    this.#socket.on('close', callback);
  }

  /** For `TlsTerminator` alone: gives up the TCP socket. Its `close` still ends the channel. */
  startHandshake(): Socket {
    this.#charge.fixedBytes = TLS_HANDSHAKE_BYTES;
    this.#recount();
    return this.#socket.removeAllListeners('data');
  }

  /** For `TlsTerminator` alone: from here on, the channel carries the plaintext. */
  finishHandshake(secure: TLSSocket): void {
    this.#socket = secure;
    this.#writer = new SocketWriter(secure, this.network.writeBuffers, this.#recount);
    this.#paused = false;
    this.#charge.fixedBytes = TLS_CONNECTION_BYTES;
    readInto(secure, this.#readBuffer, (length) => this.#onRead(length));
    this.#listenTo(secure);
    this.#recount();
  }

  #listenTo(socket: Socket): void {
    socket.on('data', (bytes: Buffer) => this.#deliver(bytes));
    socket.on('drain', () => this.listener.onWritable());
    // An EOF during a backend's TLS handshake is a failure to connect, and Node follows it with an error.
    socket.on('end', () => this.connected && this.listener.onInputEnd());
    socket.on('error', (error) => {
      // Some TLS errors leave the socket open.
      socket.destroy();
      this.#onClosed(error);
    });
  }

  #onRead(length: number): boolean {
    const socket = this.#socket;
    const fromClient = this.peer === 'client';
    const bytes = this.#readBuffer.subarray(0, length);
    // A paused stream may still read ahead. It then keeps the bytes in order, and emits them as `data`.
    if (fromClient && (!socket.readableFlowing || socket.readableLength > 0)) {
      const wantsMore = socket.push(Buffer.from(bytes));
      this.#recount();
      return wantsMore;
    }
    this.#deliver(bytes);
    if (!fromClient) this.#readBuffer = this.#nextReadBuffer(bytes.length === this.#readBuffer.length);
    return true;
  }

  #deliver(bytes: Buffer): void {
    // Before the listener runs, since it may hand the socket to TLS.
    if (this.network.acceptPriority.holding || this.#charge.account.reached(STEP.slowDown)) this.yieldTurn();
    this.listener.onBytes(bytes);
    this.#recount();
  }

  /** Only a backend that fills the buffer gets the large one, while its receiver keeps up and memory is plentiful. */
  #nextReadBuffer(filled: boolean): Buffer {
    const { account } = this.#charge;
    const { small, medium, large } = this.network.readBuffers;
    if (account.reached(STEP.slowDown)) return small;
    return filled && !this.#paused && !account.reached(STEP.dropOptional) ? large : medium;
  }

  #onClosed(error: Error | undefined): void {
    if (this.#closed) return;
    this.#closed = true;
    this.network.watchdog.unwatch(this);
    this.#charge.release();
    this.listener.onClosed(error);
  }
}

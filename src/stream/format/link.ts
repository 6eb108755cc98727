import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import { type ControllerMessage, lineOf, type ProxyMessage } from './messages.ts';

export const HEARTBEAT_MS = 5_000;
/** It counts heartbeats and not time, so that a pause of this process is not blamed on the peer. */
const MAX_SILENT_HEARTBEATS = 4;
const CHUNK_LENGTH = 64 * 1024;
/** How long the peer gets to read a last message. */
const LINGER_MS = 1_000;
const NEWLINE = 0x0a;

export interface LinkOptions {
  maxLineBytes: number;
  heartbeatMs?: number;
  /** Gets the size of each read, and returns for how many milliseconds to stop reading. */
  throttle?(bytes: number, lines: number): number;
}

/** Either end of a stream: lines, heartbeats and backpressure. */
export class Link<Sent extends ProxyMessage | ControllerMessage> {
  /** If it throws, the link closes with that cause. */
  onLine: (line: string) => void = () => {};
  /** Resolves to the cause. */
  readonly closed: Promise<string>;
  maxLineBytes: number;
  readonly #heartbeat: NodeJS.Timeout;
  #open = true;
  #onClose: (cause: string) => void = () => {};
  #onWritable: (() => void) | undefined;
  #partial: Buffer[] = [];
  #partialBytes = 0;
  #silentHeartbeats = 0;
  /** Present while a line is partly written. It holds the messages that must wait for its end. */
  #waiting: string[] | undefined;

  constructor(
    private readonly socket: TLSSocket,
    private readonly options: LinkOptions,
  ) {
    this.maxLineBytes = options.maxLineBytes;
    this.closed = new Promise((resolve) => {
      this.#onClose = resolve;
    });
    this.#heartbeat = setInterval(() => this.#beat(), options.heartbeatMs ?? HEARTBEAT_MS);
    socket.setNoDelay(true);
    socket.on('data', (chunk: Buffer) => this.#read(chunk));
    socket.on('drain', () => this.#onWritable?.());
    socket.on('error', (error) => this.close(error.message));
    socket.on('close', () => this.close('the connection was closed'));
  }

  get open(): boolean {
    return this.#open;
  }

  send(message: Sent): void {
    if (this.#waiting) this.#waiting.push(lineOf(message));
    else if (this.#open) this.socket.write(lineOf(message));
  }

  /** Takes lines only as fast as the peer reads them, and closes the link if that is not done in time. One at a time. */
  async sendAll(lines: Iterable<string | Buffer>, timeoutMs: number): Promise<void> {
    const timer = setTimeout(() => this.close('it reads too slowly'), timeoutMs);
    try {
      let chunk = '';
      for (const line of lines) {
        if (typeof line === 'string') {
          chunk += line;
          if (chunk.length < CHUNK_LENGTH) continue;
        }
        await this.#write(chunk);
        if (typeof line !== 'string') await this.#writeInParts(line);
        chunk = '';
        await nextTurn();
        if (!this.#open) return;
      }
      await this.#write(chunk);
    } finally {
      clearTimeout(timer);
    }
  }

  close(cause: string, last?: Sent): void {
    if (!this.#open) return;
    this.#open = false;
    this.#partial = [];
    clearInterval(this.#heartbeat);
    if (last && !this.#waiting) {
      this.socket.end(lineOf(last));
      setTimeout(() => this.socket.destroy(), LINGER_MS).unref();
    } else {
      this.socket.destroy();
    }
    this.#onWritable?.();
    this.#onClose(cause);
  }

  /** TLS encrypts all that it is given at once, into a buffer of this connection's own. */
  async #writeInParts(line: Buffer): Promise<void> {
    const waiting: string[] = [];
    this.#waiting = waiting;
    for (let start = 0; this.#open && start < line.length; start += CHUNK_LENGTH) {
      await this.#write(line.subarray(start, start + CHUNK_LENGTH));
    }
    this.#waiting = undefined;
    await this.#write(waiting.join(''));
  }

  async #write(chunk: string | Buffer): Promise<void> {
    if (!this.#open || chunk.length === 0 || this.socket.write(chunk)) return;
    await new Promise<void>((resolve) => {
      this.#onWritable = resolve;
    });
  }

  #beat(): void {
    if (++this.#silentHeartbeats > MAX_SILENT_HEARTBEATS) this.close('its heartbeats have stopped');
    else if (!this.#waiting && !this.socket.writableNeedDrain) this.socket.write(lineOf({ type: 'ping' }));
  }

  #read(chunk: Buffer): void {
    this.#silentHeartbeats = 0;
    let lines = 0;
    try {
      for (let start = 0; this.#open && start < chunk.length; ) {
        const end = chunk.indexOf(NEWLINE, start);
        this.#keep(chunk.subarray(start, end < 0 ? undefined : end));
        if (end < 0) break;
        start = end + 1;
        lines++;
        this.onLine(this.#takeLine());
      }
    } catch (error) {
      this.close((error as Error).message);
    }
    const pauseMs = this.options.throttle?.(chunk.length, lines) ?? 0;
    if (pauseMs <= 0) return;
    this.socket.pause();
    setTimeout(() => this.socket.resume(), pauseMs).unref();
  }

  #keep(part: Buffer): void {
    this.#partialBytes += part.length;
    if (this.#partialBytes > this.maxLineBytes) throw new Error(`a message is longer than ${this.maxLineBytes} bytes`);
    this.#partial.push(part);
  }

  #takeLine(): string {
    const parts = this.#partial.splice(0);
    this.#partialBytes = 0;
    return String(parts.length === 1 ? parts[0] : Buffer.concat(parts));
  }
}

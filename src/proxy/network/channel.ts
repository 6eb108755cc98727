import { writeSync } from 'node:fs';
import type { Socket } from 'node:net';

/** Up to this size, copying a chunk into the text around it is cheaper than a write of its own. */
const INLINE_BYTES = 8192;

/**
 * Gathers bytes for a socket, and never keeps the caller's. While the socket has nothing queued, they go straight to its
 * descriptor: the stream machinery costs about as much as the system call, and would need a copy of every chunk.
 */
export class Outlet {
  static #due: Outlet[] = [];

  static #flushDue(): void {
    const due = Outlet.#due;
    Outlet.#due = [];
    for (const outlet of due) outlet.flush();
  }

  #text = '';
  /** Negative where there is none to write to, as under TLS. */
  #descriptor: number | undefined = undefined;

  constructor(private readonly socket: Socket & { _handle?: { fd?: number } }) {}

  /** Whether the socket holds so much that a drain event will follow. */
  get congested(): boolean {
    return this.socket.writableLength > 0 && this.socket.writableNeedDrain;
  }

  /** One character is one byte. */
  addText(text: string): void {
    this.#text += text;
  }

  addBytes(bytes: Buffer): void {
    if (bytes.length <= INLINE_BYTES) {
      this.#text += bytes.toString('latin1');
      return;
    }
    this.flush();
    const sent = this.#tryNow(bytes);
    if (sent < bytes.length) this.socket.write(Buffer.from(bytes.subarray(sent)));
  }

  flush(): void {
    const text = this.#text;
    if (text === '') return;
    this.#text = '';
    const sent = this.#tryNow(text);
    if (sent < text.length) this.socket.write(sent === 0 ? text : text.slice(sent), 'latin1');
  }

  /**
   * Flushes once every socket that was ready has been read. Writes that come in a run wake their readers once, where
   * scattered ones wake them each time.
   */
  flushSoon(): void {
    if (Outlet.#due.push(this) === 1) setImmediate(Outlet.#flushDue);
  }

  end(): void {
    this.flush();
    this.socket.end();
  }

  /** Closes the socket, and drops what has not been flushed. */
  discard(): void {
    this.#text = '';
    this.socket.destroy();
  }

  #tryNow(data: string | Buffer): number {
    const { socket } = this;
    // A socket stops being writable before its descriptor is closed, and so before the number can be reused.
    if (socket.writableLength > 0 || socket.connecting || socket.writableCorked > 0 || !socket.writable) return 0;
    this.#descriptor ??= 'encrypted' in socket ? -1 : (socket._handle?.fd ?? -1);
    if (this.#descriptor < 0) return 0;
    try {
      return typeof data === 'string'
        ? writeSync(this.#descriptor, data, null, 'latin1')
        : writeSync(this.#descriptor, data);
    } catch {
      // The stream will wait for room, or meet the same fault and report it.
      return 0;
    }
  }
}

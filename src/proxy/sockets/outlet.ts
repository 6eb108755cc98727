import { writeSync } from 'node:fs';
import type { Socket } from 'node:net';

/**
 * Writes to a socket, and never keeps the caller's bytes. While nothing is queued, it goes straight to the descriptor:
 * the stream machinery costs about as much as the system call, and would need a copy of every chunk.
 */
export class Outlet {
  /** Negative where there is none to write to, as under TLS. */
  #descriptor: number | undefined = undefined;

  constructor(private readonly socket: Socket & { _handle?: { fd?: number } }) {}

  /** Whether the socket holds so much that a drain event will follow. */
  get congested(): boolean {
    return this.socket.writableLength > 0 && this.socket.writableNeedDrain;
  }

  /** One character is one byte. */
  writeText(text: string): void {
    const sent = this.#tryNow(text);
    if (sent < text.length) this.socket.write(sent === 0 ? text : text.slice(sent), 'latin1');
  }

  writeBytes(bytes: Buffer): void {
    const sent = this.#tryNow(bytes);
    if (sent < bytes.length) this.socket.write(Buffer.from(bytes.subarray(sent)));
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

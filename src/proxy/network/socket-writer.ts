import { writeSync } from 'node:fs';
import type { Socket } from 'node:net';
import { copyToKeep } from '../memory/costs.ts';
import { descriptorOf } from './undocumented.ts';
import type { BufferPool } from './write-buffer.ts';

/**
 * Gives bytes to a socket in the cheapest way that its state allows. While nothing is queued, they go straight to the
 * descriptor or, under TLS, to the stream without a copy. Only what has to wait is copied.
 */
export class SocketWriter {
  /** Found on the first write after connecting. Negative where there is none to write to, as under TLS. */
  #descriptor: number | undefined = undefined;
  /** The pool's buffer, while the stream writes from it. */
  #lent: Buffer | undefined = undefined;
  readonly #onLentWritten = (): void => {
    if (this.#lent) this.pool.release(this.#lent);
    this.#lent = undefined;
    this.onQueueChange();
  };

  constructor(
    private readonly socket: Socket,
    private readonly pool: BufferPool,
    private readonly onQueueChange: () => void,
  ) {}

  /** With a lent buffer's bytes counted twice, for TLS holds them again in encrypted form. */
  get heldBytes(): number {
    return this.socket.writableLength + (this.#lent?.length ?? 0);
  }

  get writesDirectly(): boolean {
    return this.#idle && this.#findDescriptor() >= 0;
  }

  /** Sends the first `length` bytes. The caller may reuse `data` afterwards. */
  send(data: string | Buffer, length: number): void {
    const sent = this.writesDirectly ? this.#writeDirectly(data, length) : 0;
    if (sent === length || !this.socket.writable) return;
    const rest = typeof data === 'string' ? data.slice(sent) : copyToKeep(data.subarray(sent, length));
    this.socket.write(rest, 'latin1', this.onQueueChange);
    this.onQueueChange();
  }

  /** Like `send`, for a buffer of the pool, which it releases. */
  sendPooled(buffer: Buffer, length: number): void {
    if (!this.#idle || this.#findDescriptor() >= 0) {
      this.send(buffer, length);
      this.pool.release(buffer);
      return;
    }
    this.#lent = buffer;
    this.socket.write(buffer.subarray(0, length), this.#onLentWritten);
    this.onQueueChange();
  }

  /** Whether a write would start at once. A backend's socket is corked until it is connected and verified. */
  get #idle(): boolean {
    const { socket } = this;
    // A socket stops being writable before its descriptor is closed, and so before the number can be reused.
    return socket.writableLength === 0 && socket.writableCorked === 0 && socket.writable && !this.#lent;
  }

  #findDescriptor(): number {
    this.#descriptor ??= 'encrypted' in this.socket ? -1 : descriptorOf(this.socket);
    return this.#descriptor;
  }

  /** Returns how many bytes the kernel took. */
  #writeDirectly(data: string | Buffer, length: number): number {
    const descriptor = this.#findDescriptor();
    try {
      return typeof data === 'string'
        ? writeSync(descriptor, data, null, 'latin1')
        : writeSync(descriptor, data, 0, length);
    } catch {
      // The stream will wait for room, or meet the same error and report it.
      return 0;
    }
  }
}

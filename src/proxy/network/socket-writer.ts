import { writeSync } from 'node:fs';
import type { Socket } from 'node:net';
import { copyToKeep } from '../memory/costs.ts';
import { descriptorOf } from './undocumented.ts';
import type { BufferPool } from './write-buffer.ts';

/**
 * Gives bytes to a socket in the cheapest way that its state allows. While nothing is queued, they go straight to the
 * descriptor. Under TLS there is none, and the stream borrows their buffer.
 */
export class SocketWriter {
  /** Found on the first write after connecting. Negative where there is none to write to, as under TLS. */
  #descriptor: number | undefined = undefined;
  /** The unused parts of the pool's buffers that the stream is writing from. */
  #slackBytes = 0;

  constructor(
    private readonly socket: Socket,
    private readonly pool: BufferPool,
    private readonly onQueueChange: () => void,
  ) {}

  get heldBytes(): number {
    return this.socket.writableLength + this.#slackBytes;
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
    // A long queue of nearly empty buffers would hold many times its size.
    const lend = this.#idle ? this.#findDescriptor() < 0 : this.socket.writable && 2 * length >= buffer.length;
    if (!lend) {
      this.send(buffer, length);
      this.pool.release(buffer);
      return;
    }
    this.#slackBytes += buffer.length - length;
    this.socket.write(buffer.subarray(0, length), () => {
      this.#slackBytes -= buffer.length - length;
      this.pool.release(buffer);
      this.onQueueChange();
    });
    this.onQueueChange();
  }

  /** Whether a write would start at once. A backend's socket is corked until it is connected and verified. */
  get #idle(): boolean {
    const { socket } = this;
    // A socket stops being writable before its descriptor is closed, and so before the number can be reused.
    return socket.writableLength === 0 && socket.writableCorked === 0 && socket.writable;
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

import type { BufferPool } from '../../network/write-buffer.ts';

interface Part {
  readonly buffer: Buffer;
  start: number;
  end: number;
}

/** The body bytes that a stream may not send yet. A large download passes through here, so its buffers are pooled. */
export class SendQueue {
  heldBytes = 0;
  readonly #parts: Part[] = [];

  constructor(private readonly pool: BufferPool) {}

  /** Copies `chunk`. Small ones share a buffer. */
  push(chunk: Buffer): void {
    let last = this.#parts.at(-1);
    if (!last || last.end + chunk.length > last.buffer.length) {
      last = { buffer: this.pool.take(chunk.length), start: 0, end: 0 };
      this.#parts.push(last);
      this.heldBytes += last.buffer.length;
    }
    last.buffer.set(chunk, last.end);
    last.end += chunk.length;
  }

  /** Offers the bytes to `send`, which must copy them, until it takes less than it gets. Returns how many it took. */
  drain(send: (bytes: Buffer) => number): number {
    let total = 0;
    for (let part = this.#parts[0]; part; part = this.#parts[0]) {
      const sent = send(part.buffer.subarray(part.start, part.end));
      total += sent;
      part.start += sent;
      if (part.start < part.end) break;
      this.#dropFirst();
    }
    return total;
  }

  clear(): void {
    while (this.#parts.length > 0) this.#dropFirst();
  }

  #dropFirst(): void {
    const { buffer } = this.#parts.shift() as Part;
    this.heldBytes -= buffer.length;
    this.pool.release(buffer);
  }
}

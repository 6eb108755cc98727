const SMALLEST_POWER = 11;
const LARGEST_POWER = 19;
/**
 * Bodies are read in powers of two, and their headers and framing should not double the buffer. A quarter more is also
 * one of jemalloc's sizes, so that a buffer takes no more than it is charged.
 */
const HEADROOM = 1.25;
/** Enough for what a busy thread writes in one turn of the event loop. */
const MAX_SPARE_BYTES = 4 * 1024 * 1024;

/** A thread's spare write buffers, in sizes that double. Allocating and collecting one costs more than filling it. */
export class BufferPool {
  readonly #spare: Buffer[][] = Array.from({ length: LARGEST_POWER + 1 }, () => []);
  #spareBytes = 0;

  /** Returns at least `bytes`, which may hold another connection's data. */
  take(bytes: number): Buffer {
    const power = powerFor(bytes);
    if (power > LARGEST_POWER) return Buffer.allocUnsafeSlow(2 * bytes);
    const buffer = this.#spare[power]?.pop();
    if (!buffer) return Buffer.allocUnsafeSlow(HEADROOM * (1 << power));
    this.#spareBytes -= buffer.length;
    return buffer;
  }

  release(buffer: Buffer): void {
    const spare = this.#spare[powerFor(buffer.length)];
    if (!spare || this.#spareBytes + buffer.length > MAX_SPARE_BYTES) return;
    spare.push(buffer);
    this.#spareBytes += buffer.length;
  }
}

function powerFor(bytes: number): number {
  return 32 - Math.clz32(Math.max(Math.ceil(bytes / HEADROOM), 1 << SMALLEST_POWER) - 1);
}

/**
 * What a channel has been given since its last flush, in one piece: one system call, and for a small reply one TLS
 * record. Text alone stays a string, which Node can write without a buffer.
 */
export class WriteBuffer {
  /** As latin1. It follows the bytes, if there are any. */
  #text = '';
  #bytes: Buffer | undefined = undefined;
  #filled = 0;
  /** A connection that outgrew its buffer is likely to send as much as it did the last time. */
  #lastLength = 0;

  constructor(private readonly pool: BufferPool) {}

  get length(): number {
    return this.#filled + this.#text.length;
  }

  addText(text: string): void {
    this.#text += text;
  }

  addBytes(bytes: Buffer): void {
    this.#makeRoom(bytes.length).set(bytes, this.#filled);
    this.#filled += bytes.length;
  }

  /** Empties it. Only the first `length` bytes of a buffer count, and the caller releases it to the pool. */
  take(): string | Buffer {
    const taken = this.#bytes ? this.#makeRoom(0) : this.#text;
    this.#lastLength = this.#filled;
    this.#text = '';
    this.#bytes = undefined;
    this.#filled = 0;
    return taken;
  }

  clear(): void {
    if (this.#bytes) this.pool.release(this.#bytes);
    this.#text = '';
    this.#bytes = undefined;
    this.#filled = 0;
  }

  /** Moves the text into the buffer, and leaves room for `more` bytes after it. */
  #makeRoom(more: number): Buffer {
    const needed = this.length + more;
    let bytes = this.#bytes ?? this.pool.take(needed);
    if (bytes.length < needed) {
      const small = bytes;
      bytes = this.pool.take(Math.max(needed, this.#lastLength));
      small.copy(bytes, 0, 0, this.#filled);
      this.pool.release(small);
    }
    this.#bytes = bytes;
    if (this.#text !== '') this.#filled += bytes.write(this.#text, this.#filled, 'latin1');
    this.#text = '';
    return bytes;
  }
}

const QUOTE = 34;
const ZERO = 48;
const BACKSLASH = 92;
const NEEDS_ESCAPE = /[^ !#-[\]-~]/;
const EACH_NEEDING_ESCAPE = new RegExp(NEEDS_ESCAPE, 'g');

/** Escapes text for a JSON string as printable ASCII, which prevents log and terminal injection. */
export function escaped(text: string): string {
  if (!NEEDS_ESCAPE.test(text)) return text;
  return text.replace(EACH_NEEDING_ESCAPE, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function ascii(text: string): Uint8Array {
  return new TextEncoder().encode(text);
}

/**
 * Collects log lines as bytes. Joined as strings, a line would be forty pieces, each of which the garbage collector
 * has to move until the batch is flattened.
 */
export class LineBuffer {
  length = 0;
  #bytes = Buffer.alloc(0);

  /** It grows beyond `capacity` only until the next `take`. */
  constructor(private readonly capacity: number) {}

  add(piece: Uint8Array): this {
    this.#makeRoom(piece.length).set(piece, this.length);
    this.length += piece.length;
    return this;
  }

  /** For text that is printable ASCII already. */
  addText(text: string): this {
    this.length += this.#makeRoom(text.length).write(text, this.length, 'latin1');
    return this;
  }

  addEscaped(text: string): this {
    const bytes = this.#makeRoom(text.length);
    const start = this.length;
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (code < 32 || code > 126 || code === QUOTE || code === BACKSLASH) return this.addText(escaped(text));
      bytes[start + i] = code;
    }
    this.length += text.length;
    return this;
  }

  /** `value` is not negative, and is padded with zeros to at least `width` digits. */
  addInteger(value: number, width = 1): this {
    // Within 32 bits, V8 divides by multiplying.
    if (value >= 1e9) return this.addText(String(value));
    let digits = 1;
    for (let limit = 10; limit <= value || digits < width; limit *= 10) digits++;
    const bytes = this.#makeRoom(digits);
    for (let i = digits - 1, rest = value | 0; i >= 0; i--, rest = (rest / 10) | 0) {
      bytes[this.length + i] = ZERO + (rest % 10);
    }
    this.length += digits;
    return this;
  }

  take(): string {
    const lines = this.#bytes.toString('latin1', 0, this.length);
    if (this.#bytes.length > this.capacity) this.#bytes = Buffer.alloc(0);
    this.length = 0;
    return lines;
  }

  #makeRoom(more: number): Buffer {
    const needed = this.length + more;
    if (needed > this.#bytes.length) {
      this.#bytes = Buffer.concat([this.#bytes], needed > this.capacity ? 2 * needed : this.capacity);
    }
    return this.#bytes;
  }
}

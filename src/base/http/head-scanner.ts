import { ProtocolError, type Source } from './message.ts';

const NUL = 0;
const TAB = 9;
const LF = 10;
const CR = 13;
const SPACE = 32;
const DEL = 127;
const CR_LF = (CR << 8) | LF;

/** What V8 spends on each piece of a string that is built by concatenation. */
const BYTES_PER_READ = 64;

// How much of the closing CR LF CR LF has been seen.
const IN_LINE = 0;
const AFTER_CR = 1;
const LINE_START = 2;
const AFTER_LAST_CR = 3;

/** A start line and headers, or trailers. Parsers look at the bytes, which is faster, and slice the text. */
export interface Head {
  readonly text: string;
  /** Begins with the head, and is valid only as long as the buffer that was scanned. */
  readonly bytes: DataView;
}

/** For latin1 text that `HeadScanner` would accept. */
export function headOf(text: string): Head {
  const { buffer, byteOffset, length } = Buffer.from(text, 'latin1');
  return { text, bytes: new DataView(buffer, byteOffset, length) };
}

/**
 * Collects a message head (start line and headers) up to the first empty line, across any number of reads. It finds
 * every control character except tab and every line ending except CR LF, so later parsers need not check. A client's
 * head is then rejected, and a backend's is marked `irregular`.
 */
export class HeadScanner {
  /** Whether the head that was last scanned needs repair before it can be parsed. */
  irregular = false;
  #text = '';
  /** Set if the head came in one read. */
  #bytes: DataView | undefined = undefined;
  #reads = 0;
  #state = LINE_START;

  constructor(
    private readonly maxBytes: number,
    private readonly source: Source = 'client',
  ) {}

  /** Whether an incomplete head is buffered. */
  get started(): boolean {
    return this.#text !== '';
  }

  get heldBytes(): number {
    return this.#text.length + this.#reads * BYTES_PER_READ;
  }

  /** Returns the offset after the head, or -1 if it is incomplete. Call `take` to get it. */
  scan(buffer: Buffer, start: number, end: number): number {
    const stop = Math.min(end, start + this.maxBytes - this.#text.length);
    const bytes = new DataView(buffer.buffer, buffer.byteOffset + start, stop - start);
    const length = stop - start;
    let state = this.#state;
    if (this.#text === '') this.irregular = false;
    for (let i = 0; i < length; ) {
      const byte = bytes.getUint8(i++);
      if (state === AFTER_CR || state === AFTER_LAST_CR) {
        // A program that writes CR LF to a Windows text stream sends CR CR LF.
        if (byte !== LF) this.#tolerateIf(byte === CR, 'a carriage return is not followed by a line feed');
        else if (state === AFTER_LAST_CR) return this.#finish(buffer, start, start + i, bytes);
        else state = LINE_START;
      } else if (byte >= SPACE ? byte !== DEL : byte === TAB) {
        i = skipPrintable(bytes, i, length);
        const endsLine = i + 2 <= length && bytes.getUint16(i) === CR_LF;
        state = endsLine ? LINE_START : IN_LINE;
        if (endsLine) i += 2;
      } else if (byte === CR) {
        state = state === LINE_START ? AFTER_LAST_CR : AFTER_CR;
      } else {
        this.#tolerateIf(byte !== NUL, 'the headers hold a control character or a bare line feed');
        if (byte === LF && state === LINE_START) return this.#finish(buffer, start, start + i, bytes);
        state = byte === LF ? LINE_START : IN_LINE;
      }
    }
    if (stop < end) {
      const inFirstLine = !this.#text.includes('\r') && !buffer.subarray(start, stop).includes(CR);
      throw new ProtocolError(`the headers are larger than ${this.maxBytes} bytes`, inFirstLine ? 414 : 431);
    }
    this.#state = state;
    this.#reads++;
    this.#text += buffer.toString('latin1', start, end);
    return -1;
  }

  take(): Head {
    const head = this.#bytes ? { text: this.#text, bytes: this.#bytes } : headOf(this.#text);
    this.clear();
    return head;
  }

  clear(): void {
    this.#text = '';
    this.#bytes = undefined;
    this.#reads = 0;
    this.#state = LINE_START;
  }

  #finish(buffer: Buffer, start: number, stop: number, bytes: DataView): number {
    if (this.#text === '') this.#bytes = bytes;
    this.#text += buffer.toString('latin1', start, stop);
    return stop;
  }

  #tolerateIf(repairable: boolean, problem: string): void {
    if (!repairable || this.source === 'client') throw new ProtocolError(problem);
    this.irregular = true;
  }
}

/** Skips printable ASCII four bytes at a time. It stops at any other byte, or within three bytes of `end`. */
function skipPrintable(view: DataView, start: number, end: number): number {
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true);
    // The top bit of a byte is set if it is below space, or DEL, or not ASCII. Only such a byte disturbs the later ones.
    const others = ((word - 0x20202020) | (word + 0x01010101) | word) & 0x80808080;
    if (others !== 0) return at + ((31 - Math.clz32(others & -others)) >> 3);
  }
  return at;
}

/** Whether the first line of a head is empty, so that it is all there is. */
export function isEmptyHead(text: string): boolean {
  const first = text.charCodeAt(0);
  return first === CR || first === LF;
}

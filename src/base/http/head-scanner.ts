import { ProtocolError } from './message.ts';

const TAB = 9;
const LF = 10;
const CR = 13;
const SPACE = 32;
const DEL = 127;
const TEXT = Uint8Array.from({ length: 256 }, (_, byte) => Number((byte >= SPACE && byte !== DEL) || byte === TAB));

// How much of the closing CR LF CR LF has been seen.
const IN_LINE = 0;
const AFTER_CR = 1;
const LINE_START = 2;
const AFTER_LAST_CR = 3;

/**
 * Gathers lines up to the first empty one, across any number of reads. What it lets through has no control
 * character but tabs, and no line ending but CR LF, so the parsers after it need not look again.
 */
export class HeadScanner {
  #text = '';
  #state = LINE_START;

  constructor(private readonly maxBytes: number) {}

  /** Whether part of a head is waiting for the rest. */
  get started(): boolean {
    return this.#text !== '';
  }

  /** Returns the offset after the head, which `take` then gives, or -1 if it needs more. */
  scan(buffer: Buffer, start: number, end: number): number {
    const stop = Math.min(end, start + this.maxBytes - this.#text.length);
    let state = this.#state;
    for (let i = start; i < stop; i++) {
      const byte = buffer[i] as number;
      if (state === AFTER_CR || state === AFTER_LAST_CR) {
        if (byte !== LF) throw new ProtocolError('a carriage return stands without a line feed');
        if (state === AFTER_LAST_CR) {
          this.#text += buffer.toString('latin1', start, i + 1);
          return i + 1;
        }
        state = LINE_START;
      } else if (TEXT[byte] === 1) {
        state = IN_LINE;
        while (i + 1 < stop && TEXT[buffer[i + 1] as number] === 1) i++;
      } else if (byte === CR) {
        state = state === LINE_START ? AFTER_LAST_CR : AFTER_CR;
      } else {
        throw new ProtocolError('the head holds a control character or a bare line feed');
      }
    }
    if (stop < end) {
      const inFirstLine = !this.#text.includes('\r') && !buffer.subarray(start, stop).includes(CR);
      throw new ProtocolError(`the head is larger than ${this.maxBytes} bytes`, inFirstLine ? 414 : 431);
    }
    this.#state = state;
    this.#text += buffer.toString('latin1', start, end);
    return -1;
  }

  take(): string {
    const text = this.#text;
    this.#text = '';
    this.#state = LINE_START;
    return text;
  }
}

/** What `take` gives when the very first line was empty. */
export const EMPTY_HEAD = '\r\n';

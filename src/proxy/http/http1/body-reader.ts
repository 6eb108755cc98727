import { type Head, HeadScanner, headOf, isEmptyHead } from '../../../base/http/head-scanner.ts';
import { HeaderBlock } from '../../../base/http/header-block.ts';
import type { Headers } from '../../../base/http/headers.ts';
import { CHUNKED, type Framing, UNTIL_CLOSE } from '../../../base/http/http1-messages.ts';
import { ProtocolError, type Source, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { repairTrailers } from '../../../base/http/response-repair.ts';
import { TOKEN_CHARACTER } from '../../../base/http/syntax.ts';
import type { Limits } from '../../settings/limits.ts';

const LF = 10;
const CR = 13;
const MAX_SIZE_LINE = 4096;
const TOKEN = `${TOKEN_CHARACTER}+`;
const QUOTED = '"[\\t !#-[\\]-~]*"';
/** RFC 9112, 7.1, without the optional spaces and the escapes in extensions that parsers disagree about. */
const SIZE_LINE = new RegExp(`^([0-9a-f]{1,16})(?:;${TOKEN}(?:=(?:${TOKEN}|${QUOTED}))?)*\\r\\n$`, 'i');
/** Apache pads a size with blanks. That leaves no doubt about it. */
const PADDED_SIZE_LINE = /^([0-9a-f]{1,16})[ \t]*\r\n$/i;
const IRREGULAR_SIZE_LINE = /^([0-9a-f]+)[ \t]*(?:;[^\r\n]*)?\r?\n$/i;

/** After a read with more chunks or requests than this, the channel yields to other connections. */
export const MAX_STEPS_PER_READ = 1024;

type State = 'done' | 'fixed-length' | 'until-close' | 'size' | 'chunk' | 'chunk-cr' | 'chunk-lf' | 'trailers';

export interface BodyConsumer {
  /** The bytes are valid only during the call. */
  onBodyBytes(buffer: Buffer, start: number, end: number): void;
}

/** Decodes the framing of one body after another, however reads split them. */
export class BodyReader {
  #trailers: Headers | undefined = undefined;
  /** Whether a backend has ever strayed from the chunked syntax, so that its connection must not be reused. */
  irregular = false;
  #state: State = 'done';
  #remaining = 0;
  #sizeLine = '';
  #scanner: HeadScanner | undefined;

  constructor(
    private readonly consumer: BodyConsumer,
    private readonly limits: Pick<Limits, 'headBytes' | 'headerCount'>,
    private readonly source: Source,
  ) {}

  get done(): boolean {
    return this.#state === 'done';
  }

  get endsAtClose(): boolean {
    return this.#state === 'until-close';
  }

  get heldBytes(): number {
    return this.#sizeLine.length + (this.#scanner?.heldBytes ?? 0);
  }

  /** The reader lets go of them, since its connection may stay idle for long. */
  takeTrailers(): Headers | undefined {
    const trailers = this.#trailers;
    this.#trailers = undefined;
    return trailers;
  }

  start(framing: Framing): void {
    this.#trailers = undefined;
    this.#remaining = framing;
    if (framing === CHUNKED) this.#state = 'size';
    else if (framing === UNTIL_CLOSE) this.#state = 'until-close';
    else this.#state = framing === 0 ? 'done' : 'fixed-length';
  }

  /** Consumes the next piece from `start`, which must be before `end`. Returns the offset where it stopped. */
  step(buffer: Buffer, start: number, end: number): number {
    switch (this.#state) {
      case 'fixed-length':
        return this.#passBytes(buffer, start, end, 'done');
      case 'chunk':
        return this.#passBytes(buffer, start, end, 'chunk-cr');
      case 'until-close':
        this.consumer.onBodyBytes(buffer, start, end);
        return end;
      case 'size':
        return this.#readSize(buffer, start, end);
      case 'chunk-cr':
        if (buffer[start] !== LF || this.source === 'client') return this.#expect(buffer, start, CR, 'chunk-lf');
        this.irregular = true;
        return this.#expect(buffer, start, LF, 'size');
      case 'chunk-lf':
        return this.#expect(buffer, start, LF, 'size');
      case 'trailers':
        return this.#readTrailers(buffer, start, end);
      case 'done':
        return start;
    }
  }

  #passBytes(buffer: Buffer, start: number, end: number, next: State): number {
    const stop = Math.min(end, start + this.#remaining);
    this.#remaining -= stop - start;
    if (this.#remaining === 0) this.#state = next;
    this.consumer.onBodyBytes(buffer, start, stop);
    return stop;
  }

  #expect(buffer: Buffer, at: number, byte: number, next: State): number {
    if (buffer[at] !== byte) throw new ProtocolError('a chunk is longer than its size says');
    this.#state = next;
    return at + 1;
  }

  #readSize(buffer: Buffer, start: number, end: number): number {
    let stop = start;
    while (stop < end && buffer[stop++] !== LF);
    this.#sizeLine += buffer.toString('latin1', start, stop);
    if (this.#sizeLine.length > MAX_SIZE_LINE) throw new ProtocolError('a chunk size line is too long');
    if (buffer[stop - 1] !== LF) return stop;
    const size = Number.parseInt(this.#sizeDigits(this.#sizeLine) ?? '', 16);
    if (!Number.isSafeInteger(size)) throw new ProtocolError('a chunk size line is not valid');
    this.#sizeLine = '';
    this.#remaining = size;
    this.#state = size === 0 ? 'trailers' : 'chunk';
    return stop;
  }

  #sizeDigits(line: string): string | undefined {
    const strict = SIZE_LINE.exec(line);
    if (strict || this.source === 'client') return strict?.[1];
    this.irregular ||= !PADDED_SIZE_LINE.test(line);
    return IRREGULAR_SIZE_LINE.exec(line)?.[1];
  }

  #readTrailers(buffer: Buffer, start: number, end: number): number {
    this.#scanner ??= new HeadScanner(this.limits.headBytes, this.source);
    const stop = this.#scanner.scan(buffer, start, end);
    if (stop < 0) return end;
    const head = this.#scanner.take();
    this.irregular ||= this.#scanner.irregular;
    if (!isEmptyHead(head.text)) this.#trailers = this.#parseTrailers(head, this.#scanner.irregular);
    this.#state = 'done';
    return stop;
  }

  #parseTrailers(head: Head, irregular: boolean): Headers {
    try {
      if (!irregular) return this.#parseStrictTrailers(head);
    } catch (error) {
      if (!(error instanceof ProtocolError) || this.source === 'client') throw error;
    }
    this.irregular = true;
    return this.#parseStrictTrailers(headOf(repairTrailers(head.text)));
  }

  #parseStrictTrailers(head: Head): Headers {
    const block = new HeaderBlock(head, 0, this.limits.headerCount, this.source);
    if (block.chunked || block.length !== UNKNOWN_LENGTH) throw new ProtocolError('a trailer is a framing header');
    return block.headers;
  }
}

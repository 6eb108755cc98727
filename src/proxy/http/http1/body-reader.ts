import { EMPTY_HEAD, HeadScanner } from '../../../base/http/head-scanner.ts';
import { HeaderBlock } from '../../../base/http/header-block.ts';
import type { Headers } from '../../../base/http/headers.ts';
import { CHUNKED, type Framing, UNTIL_CLOSE } from '../../../base/http/http1-messages.ts';
import { ProtocolError, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { TOKEN_CHARACTER } from '../../../base/http/syntax.ts';
import type { Limits } from '../../settings/limits.ts';

const LF = 10;
const CR = 13;
const MAX_SIZE_LINE = 4096;
const TOKEN = `${TOKEN_CHARACTER}+`;
const QUOTED = '"[\\t !#-[\\]-~]*"';
/** RFC 9112, 7.1, without the optional spaces and the escapes in extensions that parsers disagree about. */
const SIZE_LINE = new RegExp(`^([0-9a-f]{1,16})(?:;${TOKEN}(?:=(?:${TOKEN}|${QUOTED}))?)*\\r\\n$`, 'i');

/** After a read with more chunks or requests than this, the channel yields to other connections. */
export const MAX_STEPS_PER_READ = 1024;

type State = 'done' | 'fixed-length' | 'until-close' | 'size' | 'chunk' | 'chunk-cr' | 'chunk-lf' | 'trailers';

export interface BodyConsumer {
  /** The bytes are valid only during the call. */
  onBodyBytes(buffer: Buffer, start: number, end: number): void;
}

/** Decodes the framing of one body after another, however reads split them. */
export class BodyReader {
  trailers: Headers | undefined = undefined;
  #state: State = 'done';
  #remaining = 0;
  #sizeLine = '';
  #scanner: HeadScanner | undefined;

  constructor(
    private readonly consumer: BodyConsumer,
    private readonly limits: Pick<Limits, 'headBytes' | 'headerCount'>,
  ) {}

  get done(): boolean {
    return this.#state === 'done';
  }

  get endsAtClose(): boolean {
    return this.#state === 'until-close';
  }

  start(framing: Framing): void {
    this.trailers = undefined;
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
        return this.#expect(buffer, start, CR, 'chunk-lf');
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
    const size = Number.parseInt(SIZE_LINE.exec(this.#sizeLine)?.[1] ?? '', 16);
    if (!Number.isSafeInteger(size)) throw new ProtocolError('a chunk size line is not valid');
    this.#sizeLine = '';
    this.#remaining = size;
    this.#state = size === 0 ? 'trailers' : 'chunk';
    return stop;
  }

  #readTrailers(buffer: Buffer, start: number, end: number): number {
    this.#scanner ??= new HeadScanner(this.limits.headBytes);
    const stop = this.#scanner.scan(buffer, start, end);
    if (stop < 0) return end;
    const text = this.#scanner.take();
    if (text !== EMPTY_HEAD) {
      const block = new HeaderBlock(text, 0, this.limits.headerCount);
      if (block.chunked || block.length !== UNKNOWN_LENGTH) throw new ProtocolError('a trailer is a framing header');
      this.trailers = block.headers;
    }
    this.#state = 'done';
    return stop;
  }
}

import { Headers } from '../../../base/http/headers.ts';
import { ProtocolError, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { isContinueExpectation, isFramingHeader, trimHeaderValue } from '../../../base/http/syntax.ts';
import type { Limits } from '../../settings/limits.ts';
import type { HeaderConsumer, HeaderField } from './hpack-decoder.ts';

const COLON = 58;
const LENGTH = /^\d{1,15}$/;

/**
 * The headers of one block, validated by RFC 9113, 8.2 and 8.3. An error is recorded and not thrown, because HPACK must
 * decode the whole block.
 */
export class HeaderList implements HeaderConsumer {
  readonly headers = new Headers();
  method: string | undefined = undefined;
  scheme: string | undefined = undefined;
  authority: string | undefined = undefined;
  path: string | undefined = undefined;
  status: string | undefined = undefined;
  pseudoCount = 0;
  host: string | undefined = undefined;
  length = UNKNOWN_LENGTH;
  acceptsTrailers = false;
  expectsContinue = false;
  error: ProtocolError | undefined = undefined;
  /** Like `error`, but without the faults that a response is forgiven, because they leave its meaning certain. */
  responseError: ProtocolError | undefined = undefined;
  /** As RFC 9113, 6.5.2 counts it. */
  size = 0;
  #sawRegular = false;
  #hasCookie = false;

  constructor(private readonly limits: Pick<Limits, 'headBytes' | 'headerCount'>) {}

  add({ name, value, size, wellFormed, line }: HeaderField): void {
    if (this.responseError) return;
    const { headBytes, headerCount } = this.limits;
    this.size += size;
    if (this.size > headBytes) this.#reject(`the headers are larger than ${headBytes} bytes`, 431);
    else if (!wellFormed) this.#reject('a header has a character that is not allowed');
    else if (name.charCodeAt(0) === COLON) this.#addPseudo(name, value);
    else this.#addRegular(name, value, line);
    if (this.headers.count > headerCount) this.#reject(`there are more than ${headerCount} headers`, 431);
  }

  #addPseudo(name: string, value: string): void {
    this.pseudoCount++;
    if (this.#sawRegular) this.#reject('a pseudo-header follows a regular header');
    else if (name === ':status' && this.status === undefined) this.status = value;
    else if (name === ':method' && this.method === undefined) this.method = value;
    else if (name === ':path' && this.path === undefined) this.path = value;
    else if (name === ':scheme' && this.scheme === undefined) this.scheme = value;
    else if (name === ':authority' && this.authority === undefined) this.authority = value;
    else this.#reject('a pseudo-header is unknown or repeated');
  }

  #addRegular(name: string, sent: string, line: string | undefined): void {
    // The RFC forbids whitespace around a value, but clients send it, and trimming is unambiguous.
    const value = trimHeaderValue(sent);
    this.#sawRegular = true;
    if (name === 'content-length') {
      if (this.length === UNKNOWN_LENGTH && LENGTH.test(value)) this.length = Number(value);
      else if (LENGTH.test(value) && Number(value) === this.length) this.#rejectRequest('Content-Length is repeated');
      else this.#reject('Content-Length is repeated, or not a plain number');
    } else if (name === 'host') {
      if (this.host !== undefined) this.#rejectRequest('Host is repeated');
      this.host = value;
    } else if (name === 'te' && value.toLowerCase() === 'trailers') {
      this.acceptsTrailers = true;
    } else if (isFramingHeader(name)) {
      this.#rejectRequest('HTTP/2 forbids connection-specific headers');
    } else if (name === 'cookie' && this.#hasCookie) {
      // RFC 9113, 8.2.3: a cookie may arrive as several headers, which must be joined.
      this.headers.set(name, `${this.headers.get(name)}; ${value}`, name);
    } else {
      this.#hasCookie ||= name === 'cookie';
      this.expectsContinue ||= name === 'expect' && isContinueExpectation(value);
      if (line !== undefined && value === sent) this.headers.appendLine(name, value, line, 0);
      else this.headers.append(name, value, name);
    }
  }

  #reject(message: string, status?: number): void {
    this.responseError ??= new ProtocolError(message, status);
    this.error ??= this.responseError;
  }

  #rejectRequest(message: string): void {
    this.error ??= new ProtocolError(message);
  }
}

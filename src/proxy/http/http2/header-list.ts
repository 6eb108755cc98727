import { Headers } from '../../../base/http/headers.ts';
import { ProtocolError, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { isFramingHeader, trimHeaderValue } from '../../../base/http/syntax.ts';
import type { Limits } from '../../settings/limits.ts';
import type { Field, FieldConsumer } from './hpack-decoder.ts';

const COLON = 58;
const LENGTH = /^\d{1,15}$/;

/** The fields of one block, sorted as RFC 9113, 8.2 and 8.3 ask. A fault is noted, for the block must be read to its end. */
export class HeaderList implements FieldConsumer {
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
  fault: ProtocolError | undefined = undefined;
  #sawOrdinary = false;
  #hasCookie = false;
  #size = 0;

  constructor(private readonly limits: Pick<Limits, 'headBytes' | 'headerCount'>) {}

  add({ name, value, size, wellFormed }: Field): void {
    if (this.fault) return;
    const { headBytes, headerCount } = this.limits;
    this.#size += size;
    if (this.#size > headBytes) this.#refuse(`the head is larger than ${headBytes} bytes`, 431);
    else if (!wellFormed) this.#refuse('a field has a character that is not allowed');
    else if (name.charCodeAt(0) === COLON) this.#addPseudo(name, value);
    // The RFC forbids blanks around a value, but clients send them, and trimming is unambiguous.
    else this.#addOrdinary(name, trimHeaderValue(value));
    if (this.headers.count > headerCount) this.#refuse(`the head has more than ${headerCount} fields`, 431);
  }

  #addPseudo(name: string, value: string): void {
    this.pseudoCount++;
    if (this.#sawOrdinary) this.#refuse('a pseudo-field follows an ordinary one');
    else if (name === ':status' && this.status === undefined) this.status = value;
    else if (name === ':method' && this.method === undefined) this.method = value;
    else if (name === ':path' && this.path === undefined) this.path = value;
    else if (name === ':scheme' && this.scheme === undefined) this.scheme = value;
    else if (name === ':authority' && this.authority === undefined) this.authority = value;
    else this.#refuse('a pseudo-field is unknown or repeated');
  }

  #addOrdinary(name: string, value: string): void {
    this.#sawOrdinary = true;
    if (name === 'content-length') {
      if (this.length === UNKNOWN_LENGTH && LENGTH.test(value)) this.length = Number(value);
      else this.#refuse('Content-Length is repeated, or not a plain number');
    } else if (name === 'host') {
      if (this.host !== undefined) this.#refuse('Host is repeated');
      this.host = value;
    } else if (name === 'te' && value.toLowerCase() === 'trailers') {
      this.acceptsTrailers = true;
    } else if (isFramingHeader(name)) {
      this.#refuse('HTTP/2 has no fields about the connection');
    } else if (name === 'cookie' && this.#hasCookie) {
      // RFC 9113, 8.2.3: a cookie may arrive in pieces, and must leave whole.
      this.headers.set(name, `${this.headers.get(name)}; ${value}`);
    } else {
      this.#hasCookie ||= name === 'cookie';
      this.headers.append(name, value);
    }
  }

  #refuse(message: string, status?: number): void {
    this.fault ??= new ProtocolError(message, status);
  }
}

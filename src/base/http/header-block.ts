import { commonNameAt } from './common-names.ts';
import type { Head } from './head-scanner.ts';
import { Headers } from './headers.ts';
import { ProtocolError, type Source, UNKNOWN_LENGTH } from './message.ts';
import { isContinueExpectation, isToken } from './syntax.ts';

const TAB = 9;
const SPACE = 32;
const LENGTH = /^\d{1,15}$/;

/** Parsed HTTP/1.1 header lines. Framing and hop-by-hop headers become properties, and the rest go in `headers`. */
export class HeaderBlock {
  readonly headers = new Headers();
  length = UNKNOWN_LENGTH;
  chunked = false;
  /** The options in `Connection`. */
  close = false;
  keepAlive = false;
  connectionUpgrade = false;
  host: string | undefined = undefined;
  upgrade: string | undefined = undefined;
  acceptsTrailers = false;
  expectsContinue = false;
  /** The value of `Keep-Alive`. */
  keepAliveHint: string | undefined = undefined;
  #hopByHop: Set<string> | undefined = undefined;

  /** The head has passed `HeadScanner`, and its headers start at `start`. */
  constructor(
    { text, bytes }: Head,
    start: number,
    maxCount: number,
    private readonly source: Source,
  ) {
    const last = text.length - 2;
    for (let at = start, count = 1; at < last; count++) {
      if (count > maxCount) throw new ProtocolError(`there are more than ${maxCount} headers`, 431);
      const name = commonNameAt(bytes, at) ?? otherNameAt(text, at);
      const colon = at + name.length;
      const lineEnd = text.indexOf('\r', colon);
      let from = colon + 1;
      let to = lineEnd;
      while (isBlank(bytes.getUint8(from))) from++;
      while (to > from && isBlank(bytes.getUint8(to - 1))) to--;
      const value = text.slice(from, to);
      if (this.#read(name, value, to < lineEnd && source === 'client')) {
        const usual = from === colon + 2 && bytes.getUint8(colon + 1) === SPACE && to === lineEnd;
        if (usual) this.headers.appendLine(name, value, text, at);
        else this.headers.append(name, value, text.slice(at, colon));
      }
      at = lineEnd + 2;
    }
    if (this.chunked && this.length !== UNKNOWN_LENGTH) {
      throw new ProtocolError('both Content-Length and Transfer-Encoding are present');
    }
    const hopByHop = this.#hopByHop;
    if (hopByHop) this.headers.removeWhere((name) => hopByHop.has(name));
  }

  /**
   * Returns whether the header belongs in `headers`. Parsers disagree about `padded` framing values, so a client's are
   * refused.
   */
  #read(name: string, value: string, padded: boolean): boolean {
    switch (name) {
      case 'host':
        if (this.source === 'backend') return true;
        if (this.host !== undefined) throw new ProtocolError('Host is repeated');
        this.host = value;
        return false;
      case 'content-length':
        if (this.length !== UNKNOWN_LENGTH) throw new ProtocolError('Content-Length is repeated');
        if (padded || !LENGTH.test(value)) throw new ProtocolError('Content-Length is not a plain number');
        this.length = Number(value);
        return false;
      case 'connection':
        this.#addOptions(value.toLowerCase());
        return false;
      case 'transfer-encoding':
        if (this.chunked || padded || value.toLowerCase() !== 'chunked') {
          throw new ProtocolError('Transfer-Encoding is not a single "chunked"');
        }
        this.chunked = true;
        return false;
      case 'upgrade':
        this.upgrade = this.upgrade === undefined ? value : `${this.upgrade}, ${value}`;
        return false;
      case 'te':
        this.acceptsTrailers ||= /\btrailers\b/i.test(value);
        return false;
      case 'keep-alive':
        this.keepAliveHint = value;
        return false;
      case 'expect':
        this.expectsContinue ||= isContinueExpectation(value);
        return true;
      case 'proxy-connection':
      case 'http2-settings':
        return false;
      default:
        return true;
    }
  }

  #addOptions(options: string): void {
    if (options === 'keep-alive') {
      this.keepAlive = true;
      return;
    }
    for (const part of options.split(',')) {
      const option = part.trim();
      if (option === 'close') this.close = true;
      else if (option === 'keep-alive') this.keepAlive = true;
      else if (option === 'upgrade') this.connectionUpgrade = true;
      else this.#hopByHop = (this.#hopByHop ?? new Set<string>()).add(option);
    }
  }
}

/** Also refuses a folded line and a space before the colon (RFC 9112, 5.1 and 5.2). */
function otherNameAt(text: string, start: number): string {
  const colon = text.indexOf(':', start);
  const name = colon < 0 ? '' : text.slice(start, colon);
  if (!isToken(name)) throw new ProtocolError('a header name is not valid');
  return name.toLowerCase();
}

function isBlank(code: number): boolean {
  return code === SPACE || code === TAB;
}

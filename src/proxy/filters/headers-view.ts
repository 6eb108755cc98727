// Validates the headers and replies that plugins write, so that they cannot inject a line break or change the framing.

import { usualSpelling } from '../../base/http/header-names.ts';
import { Headers } from '../../base/http/headers.ts';
import { allowsBody, UNKNOWN_LENGTH } from '../../base/http/message.ts';
import { isFramingHeader, isHeaderValue, isToken, trimHeaderValue } from '../../base/http/syntax.ts';
import { type VisibleMessage, visibleHeader, visibleHeaders } from '../../base/http/visible-headers.ts';
import type * as Api from '../../plugins/api/index.ts';
import type { LocalReply } from '../http/message/local-reply.ts';

/** A request's `Host`, which is not among its headers. */
interface HostAccessor {
  host(): string;
  setHost(value: string): void;
}

const MAX_KNOWN_NAMES = 32;
const MAX_KNOWN_NAME_LENGTH = 64;

interface CheckedName {
  readonly lower: string;
  readonly written: string;
  readonly isFraming: boolean;
}

function checkName(name: string): CheckedName {
  if (typeof name !== 'string' || !isToken(name)) throw new TypeError('a header name must be an HTTP token');
  const lower = name.toLowerCase();
  return { lower, written: usualSpelling(name), isFraming: isFramingHeader(lower) };
}

/** The first names that one Filter has written. Most write the same few in every request, and need one check of each. */
export class KnownNames {
  readonly #names = new Map<string, CheckedName>();

  check(name: string): CheckedName {
    const known = this.#names.get(name);
    if (known) return known;
    const checked = checkName(name);
    if (this.#names.size < MAX_KNOWN_NAMES && name.length <= MAX_KNOWN_NAME_LENGTH) {
      // A slice would keep all of its request's headers alive.
      const copy = Buffer.from(name).toString();
      this.#names.set(copy, checkName(copy));
    }
    return checked;
  }
}

export class HeadersView implements Api.Headers {
  readonly #message: VisibleMessage;
  readonly #request: HostAccessor | undefined;
  readonly #names: KnownNames | undefined;

  constructor(message: VisibleMessage, request?: HostAccessor, names?: KnownNames) {
    this.#names = names;
    this.#message = message;
    this.#request = request;
  }

  /** For headers that belong to no message yet. */
  static of(headers: Headers): HeadersView {
    return new HeadersView({ headers, length: UNKNOWN_LENGTH, hasBody: false, upgrade: undefined });
  }

  get(name: string): string | undefined {
    const lower = name.toLowerCase();
    return lower === 'host' && this.#request ? this.#request.host() : visibleHeader(this.#message, lower);
  }

  set(name: string, value: string): void {
    this.#write(name, value, true);
  }

  append(name: string, value: string): void {
    this.#write(name, value, false);
  }

  delete(name: string): void {
    this.#message.headers.remove(name.toLowerCase());
  }

  entries(): [string, string][] {
    return visibleHeaders(this.#message);
  }

  /** No error quotes a value, which may be a credential. */
  #write(name: string, given: string, replace: boolean): void {
    const { lower, written, isFraming } = this.#names?.check(name) ?? checkName(name);
    if (typeof given !== 'string' || !isHeaderValue(given)) {
      throw new TypeError(`the value of ${name} must be a string with no control character and none above U+00FF`);
    }
    const value = trimHeaderValue(given);
    const { headers } = this.#message;
    if (isFraming) return;
    if (lower === 'host') {
      this.#request?.setHost(value);
      return;
    }
    if (replace) headers.remove(lower);
    headers.append(lower, value, written);
    // RFC 6265, 5.4: a request has one Cookie header.
    if (lower === 'cookie') headers.set(lower, headers.get(lower) ?? value);
  }
}

/** Throws unless `given` is a valid reply. The result is a copy, so a plugin may return the same object many times. */
export function toReply(given: Api.Reply, detail: string): LocalReply {
  const { status, headers: givenHeaders = {}, body = '' } = given;
  if (!Number.isInteger(status) || status < 200 || status > 599) {
    throw new TypeError('a hook must return nothing, or a reply with a status from 200 to 599');
  }
  if (typeof body !== 'string' && !(body instanceof Uint8Array)) throw new TypeError('a body must be text or bytes');
  const headers = new Headers();
  const view = HeadersView.of(headers);
  for (const [name, values] of Object.entries(givenHeaders))
    for (const value of [values].flat()) view.append(name, value);
  return { status, headers, detail, body: allowsBody('GET', status) ? Buffer.from(body) : undefined };
}

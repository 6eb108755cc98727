import { resolveDotSegments } from '../../../../base/http/path.ts';
import { hostnameOf } from '../../../../base/http/request.ts';
import { isAuthority, isFramingHeader, isHeaderValue, isToken, trimHeaderValue } from '../../../../base/http/syntax.ts';
import { ScriptError } from '../../../../base/lua/machine.ts';
import { FIELD, type HeaderChanges, type ScriptResult } from '../protocol.ts';
import { percentEncode } from './functions.ts';
import { type HeaderPair, isUnusual, type OriginalRequest } from './original-request.ts';

/** For all that a script writes to headers, the path and the query. */
const MAX_EDIT_BYTES = 64 * 1024;
const MAX_EDITS = 256;
/** For the names of the headers that a script looks up. */
const MAX_READ_BYTES = 64 * 1024;

/** A request as a script has edited it so far, with the headers that it has set for the response. */
export class EditedRequest {
  #editBytes = 0;
  #editCount = 0;
  #readBytes = 0;

  constructor(
    readonly original: OriginalRequest,
    readonly result: ScriptResult,
  ) {}

  get hostname(): string {
    const { authority } = this.result;
    return authority === undefined ? this.original.field(FIELD.hostname) : hostnameOf(authority);
  }

  get path(): string {
    return this.result.path ?? this.original.field(FIELD.path);
  }

  /** Without its `?`. */
  get query(): string {
    return (this.result.query ?? this.original.field(FIELD.query)).slice(1);
  }

  /** The values of a repeated header are joined. `name` is in lower case, with hyphens. */
  header(name: string): string | undefined {
    this.noteRead(name);
    const edits = this.result.requestHeaders;
    const found = name === 'host' ? [this.#authority] : [];
    if (!edits?.has(name))
      for (const [other, value] of this.original.headersLike(name)) if (other === name) found.push(value);
    if (edits) for (const [other, { values }] of edits) if (hyphenated(other) === name) found.push(...values);
    return found.length <= 1 ? found[0] : found.join(name === 'cookie' ? '; ' : ', ');
  }

  headers(): HeaderPair[] {
    const headers = this.#visible();
    for (const [name] of headers) if (this.original.hasAliasOf(name)) this.noteRead(name);
    return headers;
  }

  /** Those with `_` in their name. As in nginx, no lookup finds them: a client's X_User would pass for X-User. */
  hiddenHeaders(): HeaderPair[] {
    const { requestHeaders: edits, headersRead } = this.result;
    const isRemoved = (name: string): boolean => !!(edits?.has(name) || headersRead?.has(name));
    return this.original.headers.filter(
      ([name]) => name.includes('_') && !isRemoved(name) && !isRemoved(hyphenated(name)),
    );
  }

  /** Records a lookup, so that the backend gets no other header or trailer that it could read under that name. */
  noteRead(name: string): undefined {
    if (!this.original.hasBody && !this.original.hasAliasOf(name) && !isUnusual(name)) return;
    this.result.headersRead ??= new Set();
    if (this.result.headersRead.has(name)) return;
    this.#readBytes += name.length;
    if (this.#readBytes > MAX_READ_BYTES) {
      throw new ScriptError(`the header names that a run looks up can have at most ${MAX_READ_BYTES} bytes`);
    }
    this.result.headersRead.add(name);
  }

  setHeader(spelling: string, values: string[]): undefined {
    const name = spelling.toLowerCase();
    if (name === 'host') {
      for (const value of values) this.#setHost(value);
      return;
    }
    // Of the framing headers, only an upgrade can be taken away. The rest describe the body, and stay true.
    if (isFramingHeader(name) && (values.length === 0 ? name !== 'upgrade' : this.#repeats(name, values))) return;
    this.result.requestHeaders ??= new Map();
    this.#edit(this.result.requestHeaders, spelling, values);
  }

  responseHeader(name: string): string[] {
    return this.result.responseHeaders?.get(name.toLowerCase())?.values ?? [];
  }

  setResponseHeader(spelling: string, values: string[]): undefined {
    const name = spelling.toLowerCase();
    // Scripts for OpenResty often state the length of what they write. The proxy does that itself.
    if (name === 'content-length' || (isFramingHeader(name) && this.#repeats(name, values))) return;
    this.result.responseHeaders ??= new Map();
    this.#edit(this.result.responseHeaders, spelling, values);
  }

  setPath(path: string): undefined {
    this.#countWrite(path);
    if (!path.startsWith('/')) throw new ScriptError('a path must begin with /');
    if (!isHeaderValue(path)) throw new ScriptError('the path holds a line break or control character');
    const encoded = path.replace(/[^\w\-.~!$&'()*+,;=:@/]/g, percentEncode);
    // Prevents path traversal out of a prefix that the script puts before client input.
    if (resolveDotSegments(encoded) !== encoded) throw new ScriptError('the path holds a . or .. segment');
    this.result.path = encoded;
  }

  setQuery(query: string): undefined {
    this.#countWrite(query);
    this.result.query = query && `?${query.replace(/[^!"$-~]/g, percentEncode)}`;
  }

  get #authority(): string {
    return this.result.authority ?? this.original.field(FIELD.authority);
  }

  #visible(): HeaderPair[] {
    const edits = this.result.requestHeaders;
    const headers: HeaderPair[] = [['host', this.#authority]];
    for (const pair of this.original.headers) if (!edits?.has(pair[0]) && !pair[0].includes('_')) headers.push(pair);
    for (const [name, { values }] of edits ?? []) for (const value of values) headers.push([name, value]);
    return headers;
  }

  /** Whether `values` is just the request's own value. A script that copies every header sets the framing ones too. */
  #repeats(name: string, values: string[]): boolean {
    return (
      values.length === 1 &&
      this.original.headersLike(name).some(([other, value]) => other === name && value === values[0])
    );
  }

  #setHost(value: string): void {
    this.#countWrite(value);
    if (!isAuthority(value)) throw new ScriptError('Host must be a host or host:port');
    this.result.authority = value;
  }

  /** Messages never quote a value: it may be a credential. */
  #edit(edits: HeaderChanges, spelling: string, values: string[]): void {
    this.#countWrite(spelling);
    if (!isToken(spelling)) throw new ScriptError('that is not a header name');
    const name = spelling.toLowerCase();
    for (const value of values) {
      this.#countWrite(name + value);
      if (isFramingHeader(name)) throw new ScriptError(`${name} belongs to the connection and cannot be set`);
      if (!isHeaderValue(value)) throw new ScriptError(`the value of ${name} holds a line break or control character`);
    }
    edits.set(name, { spelling, values: values.map(trimHeaderValue) });
  }

  #countWrite(text: string): void {
    this.#editBytes += text.length;
    if (this.#editBytes > MAX_EDIT_BYTES || ++this.#editCount > MAX_EDITS) {
      throw new ScriptError(`headers, path and query take at most ${MAX_EDITS} writes and ${MAX_EDIT_BYTES} bytes`);
    }
  }
}

export function hyphenated(name: string): string {
  return name.replaceAll('_', '-');
}

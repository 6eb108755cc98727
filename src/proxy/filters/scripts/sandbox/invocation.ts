import { createHash, randomInt } from 'node:crypto';
import { resolveDotSegments } from '../../../../base/http/path.ts';
import { isAuthority, isFramingHeader, isHeaderValue, isToken, trimHeaderValue } from '../../../../base/http/syntax.ts';
import { fromBytes } from '../../../../base/lua/machine.ts';
import type { HeaderChanges, ScriptRequest, ScriptResult } from '../protocol.ts';

const MAX_BODY_BYTES = 1024 * 1024;
/** For all that a script writes to headers, the path and the query. */
const MAX_EDIT_BYTES = 64 * 1024;
const MAX_EDITS = 256;
const MAX_LOG_LINES = 100;
const MAX_LOG_BYTES = 2048;
const NGX_OK = 0;
const NGX_WARN = 5;
const NGX_DEBUG = 8;

/**
 * Becomes a Lua error at the script's line. It does not extend `Error`, because a script could raise it in a loop and
 * stack traces are slow.
 */
export class ScriptError {
  constructor(readonly message: string) {}
}

/**
 * One run of a script: the host operations that Lua can call, and the effects so far. A script can change anything
 * inside Lua, including api.lua, so all validation happens here.
 */
export class Invocation {
  exited = false;
  readonly #result: ScriptResult = {};
  #status: number | undefined;
  #exitStatus: number | undefined;
  #body: string | undefined;
  #editBytes = 0;
  #editCount = 0;

  constructor(private readonly request: ScriptRequest) {}

  perform(operation: string, first: string, second: string): string | undefined {
    switch (operation) {
      case 'variable':
        return this.#variable(first);
      case 'request_headers':
        return this.#requestHeaders();
      case 'response_header':
        return this.#result.responseHeaders?.get(first)?.join('\n') || undefined;
      case 'clear_request_header':
      case 'add_request_header':
        return this.#editRequest(first, operation === 'add_request_header' ? second : undefined);
      case 'clear_response_header':
      case 'add_response_header':
        return this.#editResponse(first, operation === 'add_response_header' ? second : undefined);
      case 'set_path':
        return this.#setPath(first);
      case 'set_query':
        return this.#setQuery(first);
      case 'status':
        return String(this.#status ?? 0);
      case 'set_status':
        this.#status = parseStatus(first);
        return undefined;
      case 'write':
        return this.#write(first);
      case 'exit':
        if (Number(first) !== NGX_OK || first === '') this.#exitStatus = parseStatus(first);
        this.exited = true;
        return undefined;
      case 'log':
        return this.#log(Number(first), second);
      default:
        return compute(operation, first);
    }
  }

  finish(): ScriptResult {
    const body = this.#body;
    if (body === undefined && this.#exitStatus === undefined) return this.#result;
    // OpenResty's way to send an error with a body is to set ngx.status, write, and exit with 200.
    const chosen = body !== undefined || this.#exitStatus === 200 ? this.#status : undefined;
    this.#result.reply = { status: chosen ?? this.#exitStatus ?? 200, body };
    return this.#result;
  }

  failure(message: string): ScriptResult {
    return { error: fromBytes(message.slice(0, MAX_LOG_BYTES)), logs: this.#result.logs };
  }

  #variable(name: string): string | undefined {
    const { request } = this;
    switch (name) {
      case 'request_method':
        return request.method;
      case 'scheme':
        return request.scheme;
      case 'host':
        return request.hostname;
      case 'server_port':
        return String(request.port);
      case 'server_protocol':
        return `HTTP/${request.version === '2' ? '2.0' : request.version}`;
      case 'remote_addr':
        return request.clientAddress;
      case 'request_uri':
        return request.originalPath + request.query;
      case 'uri':
        return this.#decodedPath();
      case 'args':
      case 'query_string':
        return (this.#result.query ?? request.query).slice(1) || undefined;
      default:
        return undefined;
    }
  }

  /** As nginx's `$uri`: decoded and with single slashes, so that no other encoding of a path bypasses a check. */
  #decodedPath(): string {
    const path = (this.#result.path ?? this.request.path)
      .replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)))
      .replace(/\/{2,}/g, '/');
    // Backends disagree on where `/a/..%2Fb` leads, so any value could mislead a script that guards a path.
    if (/\/\.\.?(?:\/|$)/.test(path)) {
      this.#status = 400;
      this.#exitStatus = 400;
      this.exited = true;
    }
    return path;
  }

  /** One line for each value. */
  #requestHeaders(): string {
    const { requestHeaders: edits, authority = this.request.authority } = this.#result;
    let lines = `host:${authority}\n`;
    for (const [name, value] of this.request.headers) if (!edits?.has(name)) lines += `${name}:${value}\n`;
    for (const [name, values] of edits ?? []) for (const value of values) lines += `${name}:${value}\n`;
    return lines;
  }

  #editRequest(name: string, value: string | undefined): undefined {
    if (name !== 'host') {
      this.#result.requestHeaders ??= new Map();
      this.#edit(this.#result.requestHeaders, name, value);
    } else if (value !== undefined) {
      this.#countWrite(value);
      if (!isAuthority(value)) throw new ScriptError('Host must be a host or host:port');
      this.#result.authority = value;
    }
  }

  #editResponse(name: string, value: string | undefined): undefined {
    // Scripts for OpenResty often state the length of what they write. The proxy does that itself.
    if (name === 'content-length') return;
    this.#result.responseHeaders ??= new Map();
    this.#edit(this.#result.responseHeaders, name, value);
  }

  /** Messages never quote a value: it may be a credential. */
  #edit(edits: HeaderChanges, name: string, value: string | undefined): void {
    this.#countWrite(name + (value ?? ''));
    if (!isToken(name) || name !== name.toLowerCase()) throw new ScriptError('that is not a header name');
    if (value === undefined) {
      edits.set(name, []);
      return;
    }
    if (isFramingHeader(name)) throw new ScriptError(`${name} belongs to the connection and cannot be set`);
    if (!isHeaderValue(value)) throw new ScriptError(`the value of ${name} holds a line break or control character`);
    edits.set(name, [...(edits.get(name) ?? []), trimHeaderValue(value)]);
  }

  #setPath(path: string): undefined {
    this.#countWrite(path);
    if (!path.startsWith('/')) throw new ScriptError('a path must begin with /');
    if (!isHeaderValue(path)) throw new ScriptError('the path holds a line break or control character');
    const encoded = path.replace(/[^\w\-.~!$&'()*+,;=:@/]/g, percentEncode);
    // Prevents path traversal out of a prefix that the script puts before client input.
    if (resolveDotSegments(encoded) !== encoded) throw new ScriptError('the path holds a . or .. segment');
    this.#result.path = encoded;
  }

  #setQuery(query: string): undefined {
    this.#countWrite(query);
    this.#result.query = query && `?${query.replace(/[^!"$-~]/g, percentEncode)}`;
  }

  #write(text: string): undefined {
    const body = (this.#body ?? '') + text;
    if (body.length > MAX_BODY_BYTES) throw new ScriptError(`a body can have at most ${MAX_BODY_BYTES} bytes`);
    this.#body = body;
  }

  /** The level `error` is reserved for the proxy's own errors. */
  #log(level: number, text: string): undefined {
    this.#result.logs ??= [];
    if (this.#result.logs.length >= MAX_LOG_LINES) return;
    const name = level <= NGX_WARN ? 'warn' : level < NGX_DEBUG ? 'info' : 'debug';
    this.#result.logs.push([name, fromBytes(text.slice(0, MAX_LOG_BYTES))]);
  }

  #countWrite(text: string): void {
    this.#editBytes += text.length;
    if (this.#editBytes > MAX_EDIT_BYTES || ++this.#editCount > MAX_EDITS) {
      throw new ScriptError(`headers, path and query take at most ${MAX_EDITS} writes and ${MAX_EDIT_BYTES} bytes`);
    }
  }
}

/** The operations that do not touch the request. */
function compute(operation: string, text: string): string {
  switch (operation) {
    case 'now':
      return String(Date.now() / 1000);
    case 'seed':
      return String(randomInt(2 ** 47));
    case 'md5':
      return createHash('md5').update(text, 'latin1').digest('hex');
    case 'encode_base64':
      return Buffer.from(text, 'latin1').toString('base64');
    case 'decode_base64':
      return Buffer.from(text, 'base64').toString('latin1');
    default:
      throw new ScriptError('there is no such operation');
  }
}

function parseStatus(text: string): number {
  const status = Number(text);
  if (Number.isInteger(status) && status >= 200 && status <= 599) return status;
  throw new ScriptError('a status must be a number from 200 to 599');
}

function percentEncode(byte: string): string {
  return `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
}

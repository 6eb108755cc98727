import { fromBytes, ScriptError } from '../../../../base/lua/machine.ts';
import { FIELD, type ScriptResult } from '../protocol.ts';
import { compute } from './functions.ts';
import type { HeaderPair, OriginalRequest } from './original-request.ts';
import { EditedRequest } from './request.ts';
import { AMBIGUOUS_PATH, readVariable } from './variables.ts';

const MAX_BODY_BYTES = 1024 * 1024;
const MAX_LOG_LINES = 100;
const MAX_LOG_BYTES = 2048;
const NGX_OK = 0;
const NGX_DECLINED = -5;
const NGX_WARN = 5;
const NGX_DEBUG = 8;

/**
 * One run of a script: the host operations that Lua can call, and the effects so far. A script can change anything
 * inside Lua, including our own Lua code, so all validation happens on this side.
 */
export class Invocation {
  exited = false;
  readonly #result: ScriptResult = {};
  readonly #request: EditedRequest;
  #clockStart: number | undefined;
  #status: number | undefined;
  #exitStatus: number | undefined;
  #body: string | undefined;
  #discardsBody = false;

  constructor(request: OriginalRequest) {
    this.#request = new EditedRequest(request, this.#result);
  }

  perform(operation: string, args: string[]): (string | undefined)[] {
    // Names and values alternate. Lua would take longer to split one string than to receive them all.
    if (operation === 'request_headers') return flatten(this.#request.headers());
    if (operation === 'hidden_headers') return flatten(this.#request.hiddenHeaders());
    return [this.#performSingle(operation, args)];
  }

  #performSingle(operation: string, args: string[]): string | undefined {
    const request = this.#request;
    const first = args[0] ?? '';
    switch (operation) {
      case 'variable':
        return this.#variable(first);
      case 'start_time':
        return (Number(request.original.field(FIELD.startedAt)) / 1000).toFixed(3);
      case 'clock':
        this.#clockStart ??= performance.now();
        // Whole milliseconds, like `ngx.now`. A finer clock would help a script to time other tenants' work.
        return String(Math.floor(performance.now() - this.#clockStart) / 1000);
      case 'header_read':
        return request.noteRead(first);
      case 'set_request_header':
        return request.setHeader(first, args.slice(1));
      case 'response_header':
        return request.responseHeader(first).join('\n');
      case 'set_response_header':
        return request.setResponseHeader(first, args.slice(1));
      case 'set_path':
        return request.setPath(first);
      case 'set_query':
        return request.setQuery(first);
      case 'discard_body':
        this.#discardsBody = request.original.hasBody;
        return undefined;
      case 'status':
        return String(this.#status ?? 0);
      case 'set_status':
        this.#status = parseStatus(first);
        return undefined;
      case 'has_body':
        return this.#body === undefined ? undefined : '';
      case 'write':
        return this.#write(first);
      case 'exit':
        return this.#exit(first);
      case 'fail':
        throw new Error(first);
      case 'log':
        return this.#log(Number(first), args[1] ?? '');
      default:
        return compute(operation, args);
    }
  }

  finish(): ScriptResult {
    const body = this.#body;
    if (body === undefined && this.#exitStatus === undefined) {
      if (!this.#discardsBody) return this.#result;
      return this.failure('it called ngx.req.discard_body and did not respond, so the backend would get the body');
    }
    // OpenResty's way to send an error with a body is to set ngx.status, write, and exit with 200.
    const chosen = body !== undefined || this.#exitStatus === 200 ? this.#status : undefined;
    this.#result.reply = { status: chosen ?? this.#exitStatus ?? 200, body };
    return this.#result;
  }

  failure(message: string): ScriptResult {
    return { error: fromBytes(message.slice(0, MAX_LOG_BYTES)), logs: this.#result.logs };
  }

  #variable(name: string): string | undefined {
    const value = readVariable(this.#request, name);
    if (value !== AMBIGUOUS_PATH) return value;
    this.#status = 400;
    return this.#exit('400');
  }

  #exit(status: string): undefined {
    const continues = status !== '' && (Number(status) === NGX_OK || Number(status) === NGX_DECLINED);
    if (!continues) this.#exitStatus = parseStatus(status);
    this.exited = true;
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
}

/** Several times as fast as `Array.prototype.flat`. */
function flatten(headers: readonly HeaderPair[]): string[] {
  const texts: string[] = [];
  for (const [name, value] of headers) texts.push(name, value);
  return texts;
}

function parseStatus(text: string): number {
  const status = Number(text);
  if (Number.isInteger(status) && status >= 200 && status <= 599) return status;
  throw new ScriptError('a status must be a number from 200 to 599');
}

import { STATUS_CODES } from 'node:http';
import { isAlias, usualSpelling } from '../../../base/http/header-names.ts';
import { Headers } from '../../../base/http/headers.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { FilterExchange, FilterResult } from '../filter.ts';
import type { HeaderChanges, Program, ScriptResult } from './protocol.ts';
import { ScriptQueue } from './queue.ts';
import { type PoolOptions, SandboxPool } from './sandbox-pool.ts';

/** nginx's status for closing the connection without a response. */
const CLOSE = 444;

/** Takes a script's changes to the response, to apply them when there is one. */
export type EditResponse = FilterExchange['editResponse'];

/** Runs a script for a request, and applies its result. */
export class ScriptRunner {
  readonly #queues = new WeakMap<Program, ScriptQueue>();
  readonly #requestIds = new WeakMap<FilterExchange, string>();
  readonly #pool: SandboxPool;

  constructor(private readonly options: PoolOptions) {
    this.#pool = new SandboxPool(options);
  }

  run(program: Program, exchange: FilterExchange, editResponse: EditResponse): FilterResult | Promise<FilterResult> {
    const queue = this.#queues.get(program) ?? this.#addQueue(program);
    if (queue.length >= this.options.limits.scriptQueue) {
      return errorReply(503, 'connection_limit_reached', `too many requests wait for Script ${program.key}`);
    }
    const requestId = this.#requestIds.get(exchange) ?? '';
    return new Promise((resolve, reject) => {
      const finish = (result: ScriptResult): void => {
        // A fault in one request must not keep the rest of its batch from their results.
        try {
          if (result.requestId) this.#requestIds.set(exchange, result.requestId);
          resolve(applyResult(result, exchange, program.key, editResponse));
        } catch (error) {
          reject(error);
        }
      };
      queue.add({ exchange, requestId, needsAllParts: false, resolve: finish });
      this.#pool.schedule(queue);
    });
  }

  /** Stops the sandboxes that have no work. */
  stopIdle(): void {
    this.#pool.stopIdle();
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  #addQueue(program: Program): ScriptQueue {
    const queue = new ScriptQueue(program, this.options.log);
    this.#queues.set(program, queue);
    return queue;
  }
}

function applyResult(
  result: ScriptResult,
  exchange: FilterExchange,
  key: string,
  editResponse: EditResponse,
): FilterResult {
  const { error, requestHeaders, responseHeaders, reply } = result;
  if (error !== undefined) return errorReply(500, 'proxy_configuration_error', `Script ${key} failed: ${error}`);
  const { request } = exchange;
  request.authority = result.authority ?? request.authority;
  request.path = result.path ?? request.path;
  request.query = result.query ?? request.query;
  for (const name of result.headersRead ?? []) removeAliases(request.headers, name);
  if (requestHeaders) edit(request.headers, requestHeaders);
  if (requestHeaders?.has('upgrade')) request.upgrade = undefined;
  // A gRPC client needs gRPC's content type, even on an error.
  if (request.isGrpc) responseHeaders?.delete('content-type');
  if (responseHeaders) editResponse((headers) => edit(headers, responseHeaders));
  return reply && replyOf(reply);
}

/** The backend must not find, under an alias or in a trailer, a value of `name` that the script was not shown. */
function removeAliases(headers: Headers, name: string): void {
  if (headers.get(name) === undefined) headers.remove(name);
  else headers.removeClientsWhere((other) => other !== name && isAlias(other, name));
}

function edit(headers: Headers, edits: HeaderChanges): void {
  for (const [name, { spelling, values }] of edits) {
    // A script's cookies are added to the backend's. Replacing them would end the user's session.
    if (name !== 'set-cookie' || values.length === 0) headers.remove(name);
    for (const value of values) headers.append(name, value, usualSpelling(spelling));
  }
}

function replyOf({ status, body }: NonNullable<ScriptResult['reply']>): LocalReply {
  if (status === CLOSE && body === undefined) return { status, abort: true, detail: 'a script closed the connection' };
  const text = body ?? (status >= 400 ? `${status} ${STATUS_CODES[status] ?? 'Error'}\n` : '');
  if (text === '') return { status };
  const headers = Headers.of({ 'content-type': 'text/plain; charset=utf-8' });
  return { status, headers, body: Buffer.from(text, 'latin1') };
}

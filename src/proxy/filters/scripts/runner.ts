import { STATUS_CODES } from 'node:http';
import { Headers } from '../../../base/http/headers.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { FilterExchange, FilterResult } from '../filter.ts';
import type { HeaderChanges, HeaderPair, Program, ScriptRequest, ScriptResult } from './protocol.ts';
import { ScriptQueue } from './queue.ts';
import { type PoolOptions, SandboxPool } from './sandbox-pool.ts';

/** Runs a script for a request, and applies its result. */
export class ScriptRunner {
  readonly #queues = new WeakMap<Program, ScriptQueue>();
  readonly #pool: SandboxPool;

  constructor(private readonly options: PoolOptions) {
    this.#pool = new SandboxPool(options);
  }

  run(program: Program, exchange: FilterExchange): FilterResult | Promise<FilterResult> {
    const queue = this.#queues.get(program) ?? new ScriptQueue(program, this.options.log);
    this.#queues.set(program, queue);
    if (queue.length >= this.options.limits.scriptQueue) {
      return errorReply(503, 'connection_limit_reached', `too many requests wait for Script ${program.key}`);
    }
    return new Promise<ScriptResult>((resolve) => {
      queue.add({ request: toScriptRequest(exchange), cancelled: () => exchange.answered, resolve });
      this.#pool.schedule(queue);
    }).then((result) => applyResult(result, exchange, program.key));
  }

  /** Stops the sandboxes that have no work. */
  stopIdle(): void {
    this.#pool.stopIdle();
  }

  close(): Promise<void> {
    return this.#pool.close();
  }
}

function toScriptRequest({ request, client, port, clientAddress, matchedPath }: FilterExchange): ScriptRequest {
  const { method, version, authority, hostname, path, query } = request;
  const headers: HeaderPair[] = [];
  request.headers.forEach((name, value) => {
    headers.push([name, value]);
  });
  return {
    method,
    scheme: client.scheme,
    version,
    authority,
    hostname,
    port,
    clientAddress,
    originalPath: matchedPath,
    path,
    query,
    headers,
  };
}

function applyResult(result: ScriptResult, exchange: FilterExchange, key: string): FilterResult {
  const { error, requestHeaders, responseHeaders, reply } = result;
  if (error !== undefined) return errorReply(500, 'proxy_configuration_error', `Script ${key} failed: ${error}`);
  const { request } = exchange;
  request.authority = result.authority ?? request.authority;
  request.path = result.path ?? request.path;
  request.query = result.query ?? request.query;
  if (requestHeaders) edit(request.headers, requestHeaders);
  // A gRPC client needs gRPC's content type, even on an error.
  if (request.isGrpc) responseHeaders?.delete('content-type');
  if (responseHeaders) exchange.editResponse((headers) => edit(headers, responseHeaders));
  return reply && replyOf(reply);
}

function edit(headers: Headers, edits: HeaderChanges): void {
  for (const [name, values] of edits) {
    // A script's cookies are added to the backend's. Replacing them would end the user's session.
    if (name !== 'set-cookie' || values.length === 0) headers.remove(name);
    for (const value of values) headers.append(name, value);
  }
}

function replyOf({ status, body }: NonNullable<ScriptResult['reply']>): LocalReply {
  const text = body ?? (status >= 400 ? `${status} ${STATUS_CODES[status] ?? 'Error'}\n` : '');
  if (text === '') return { status };
  const headers = Headers.of({ 'content-type': 'text/plain; charset=utf-8' });
  return { status, headers, body: Buffer.from(text, 'latin1') };
}

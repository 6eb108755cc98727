import { STATUS_CODES } from 'node:http';
import { Headers } from '../../../base/http/headers.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { FilterExchange, FilterResult } from '../filter.ts';
import { type PoolOptions, SandboxPool } from './pool.ts';
import type { Field, FieldEdits, Program, ScriptRequest, ScriptResult } from './protocol.ts';
import { ScriptQueue } from './queue.ts';

/** Takes a request to a script, and does to it what the script said. */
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
      queue.add({ call: callOf(exchange), abandoned: () => exchange.answered, resolve });
      this.#pool.offer(queue);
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

function callOf({ request, client, port, clientAddress, matchedPath }: FilterExchange): ScriptRequest {
  const { method, version, authority, hostname, path, query } = request;
  const fields: Field[] = [];
  request.headers.forEach((name, value) => {
    fields.push([name, value]);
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
    fields,
  };
}

function applyResult(result: ScriptResult, exchange: FilterExchange, key: string): FilterResult {
  const { error, requestFields, responseFields, reply } = result;
  if (error !== undefined) return errorReply(500, 'proxy_configuration_error', `Script ${key} failed: ${error}`);
  const { request } = exchange;
  request.authority = result.authority ?? request.authority;
  request.path = result.path ?? request.path;
  request.query = result.query ?? request.query;
  if (requestFields) edit(request.headers, requestFields);
  // A gRPC client reads even a refusal only under gRPC's own content type.
  if (request.isGrpc) responseFields?.delete('content-type');
  if (responseFields) exchange.editResponse((headers) => edit(headers, responseFields));
  return reply && replyOf(reply);
}

function edit(headers: Headers, edits: FieldEdits): void {
  for (const [name, values] of edits) {
    // A script's cookies go beside the backend's, as one that replaced them would end the user's session.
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

import { STATUS_CODES } from 'node:http';
import { Headers } from '../../../base/http/headers.ts';
import type { Exchange } from '../../exchange/exchange.ts';
import { errorReply, type Reply } from '../../http/message/reply.ts';
import type { Verdict } from '../filter.ts';
import { Lane } from './lane.ts';
import { type PoolOptions, SandboxPool } from './pool.ts';
import type { Call, Field, FieldEdits, Outcome, Program } from './protocol.ts';

export type RunnerOptions = PoolOptions;

/** Takes a request to a script, and does to it what the script said. */
export class ScriptRunner {
  readonly #lanes = new WeakMap<Program, Lane>();
  readonly #pool: SandboxPool;

  constructor(private readonly options: RunnerOptions) {
    this.#pool = new SandboxPool(options);
  }

  run(program: Program, exchange: Exchange): Verdict | Promise<Verdict> {
    const lane = this.#lanes.get(program) ?? new Lane(program, this.options.log);
    this.#lanes.set(program, lane);
    if (lane.length >= this.options.limits.scriptQueue) {
      return errorReply(503, 'connection_limit_reached', `too many requests wait for Script ${program.key}`);
    }
    return new Promise<Outcome>((resolve) => {
      lane.add({ call: callOf(exchange), abandoned: () => exchange.status !== 0, resolve });
      this.#pool.offer(lane);
    }).then((outcome) => carryOut(outcome, exchange, program.key));
  }

  /** Stops the sandboxes that have no work. */
  rest(): void {
    this.#pool.rest();
  }

  close(): Promise<void> {
    return this.#pool.close();
  }
}

function callOf({ request, connection, clientAddress, scheme, matchedPath }: Exchange): Call {
  const { method, version, authority, hostname, path, query } = request;
  const fields: Field[] = [];
  request.headers.forEach((name, value) => {
    fields.push([name, value]);
  });
  return {
    method,
    scheme,
    version,
    authority,
    hostname,
    port: connection.site.port,
    clientAddress,
    originalPath: matchedPath,
    path,
    query,
    fields,
  };
}

function carryOut(outcome: Outcome, exchange: Exchange, key: string): Verdict {
  const { error, requestFields, responseFields, reply } = outcome;
  if (error !== undefined) return errorReply(500, 'proxy_configuration_error', `Script ${key} failed: ${error}`);
  const { request } = exchange;
  request.authority = outcome.authority ?? request.authority;
  request.path = outcome.path ?? request.path;
  request.query = outcome.query ?? request.query;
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

function replyOf({ status, body }: NonNullable<Outcome['reply']>): Reply {
  const text = body ?? (status >= 400 ? `${status} ${STATUS_CODES[status] ?? 'Error'}\n` : '');
  if (text === '') return { status };
  const headers = Headers.of({ 'content-type': 'text/plain; charset=utf-8' });
  return { status, headers, body: Buffer.from(text, 'latin1') };
}

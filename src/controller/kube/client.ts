import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { urlToHttpOptions } from 'node:url';
import jsonPatch from 'fast-json-patch';
import { pathOf, type Target, type Verb } from './api.ts';
import type { Credentials } from './credentials.ts';
import { ApiError, type ApiStatus, ConnectionError, messageOf } from './errors.ts';

export interface CallOptions {
  query?: Record<string, string | undefined>;
  body?: unknown;
  /** Asks for objects with nothing but their metadata. */
  metadataOnly?: boolean;
  /** Of a patch. By default a list is a JSON patch, and an object a merge patch. */
  contentType?: string;
  /** Authenticates with this token instead of our own credentials. */
  bearerToken?: string;
  /** The connection's idle timeout. */
  idleMs?: number;
  signal?: AbortSignal;
}

const METHODS: Record<Verb, string> = {
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  delete: 'DELETE',
};

const IDLE_MS = 30_000;

/** Calls the API server over one pool of HTTP/1.1 connections. Failures are `ApiError` or `ConnectionError`. */
export class KubeClient {
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(private readonly credentials: Credentials) {
    this.#transport = credentials.server.protocol === 'http:' ? http : https;
    // The pool is keyed by TLS settings, so a connection is never reused with another client certificate, or without
    // one.
    this.#agent = new this.#transport.Agent({ keepAlive: true, keepAliveMsecs: 10_000, timeout: IDLE_MS });
  }

  async call<T>(verb: Verb, target: Target, options: CallOptions = {}): Promise<T> {
    return parse(await readAll(await this.#open(verb, target, options))) as T;
  }

  /** Patches `before` into `after`. Fails with 409 if the object is no longer at `resourceVersion`. */
  patch<T>(target: Target, resourceVersion: string, before: object, after: object): Promise<T> {
    // A `test` operation would fail with 422, like an invalid object. This fails as a conflict.
    const guard = { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
    return this.call('patch', target, { body: [guard, ...jsonPatch.compare(before, after)], metadataOnly: true });
  }

  /** Server-side apply: creates the object or makes its fields ours, and removes those that we no longer set. */
  apply<T>(target: Target, manifest: object): Promise<T> {
    const query = { fieldManager: 'headgate', force: 'true' };
    return this.call('patch', target, { body: manifest, query, contentType: 'application/apply-patch+yaml' });
  }

  /** Resolves once the watch is open, to its events. */
  async watch<T>(target: Target, options: CallOptions): Promise<AsyncIterable<T>> {
    const query = { ...options.query, watch: 'true' };
    return readEvents<T>(await this.#open('watch', target, { ...options, query }));
  }

  close(): void {
    this.#agent.destroy();
  }

  async #open(verb: Verb, target: Target, options: CallOptions): Promise<IncomingMessage> {
    const { bearerToken } = options;
    const identity = bearerToken === undefined ? this.credentials.own() : this.credentials.bearer(bearerToken);
    let response = await this.#send(verb, target, options, await identity);
    if (response.statusCode === 401 && bearerToken === undefined) {
      await readAll(response);
      this.credentials.invalidate(identity);
      response = await this.#send(verb, target, options, await this.credentials.own());
    }
    const code = response.statusCode ?? 0;
    if (code >= 200 && code < 300) return response;
    throw new ApiError(code, statusOf(await readAll(response)), { verb, target }, response.headers['retry-after']);
  }

  #send(verb: Verb, target: Target, options: CallOptions, identity: RequestOptions): Promise<IncomingMessage> {
    const { server } = this.credentials;
    const { idleMs = IDLE_MS, signal, body } = options;
    const payload = body === undefined ? '' : JSON.stringify(body);
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const request = this.#transport.request({
        ...urlToHttpOptions(server),
        agent: this.#agent,
        ...identity,
        method: METHODS[verb],
        path: server.pathname.replace(/\/$/, '') + pathOf(target) + searchOf(options.query),
        headers: { ...identity.headers, ...headersOf(verb, options, payload) },
        timeout: idleMs,
      });
      // A reused socket would keep the shorter timeout that a proxy's Keep-Alive header gave it in the pool.
      request.setTimeout(idleMs);
      const fail = (reason: string): void => void (response ?? request).destroy(new Error(reason));
      // The `signal` option is not used: it stays on the socket, and would abort the next call that reuses it.
      const abort = (): void => fail('cancelled');
      signal?.addEventListener('abort', abort);
      request.on('close', () => signal?.removeEventListener('abort', abort));
      request.on('response', (message) => {
        response = message;
        resolve(message);
      });
      request.on('timeout', () => {
        this.#dropIdleConnections();
        fail(`silent for ${idleMs / 1000} s`);
      });
      request.on('error', (error: NodeJS.ErrnoException) => {
        if (response) return;
        // The server closed a pooled connection as we reused it. Every write has a precondition, so it is safe to
        // retry.
        if (request.reusedSocket && error.code === 'ECONNRESET') resolve(this.#send(verb, target, options, identity));
        else reject(new ConnectionError(`cannot reach the API server at ${server.origin}: ${messageOf(error)}`));
      });
      if (signal?.aborted) abort();
      else request.end(payload);
    });
  }

  /** After one connection times out, the idle ones are probably dead too, and each would cost another timeout. */
  #dropIdleConnections(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}

function headersOf(
  verb: Verb,
  { metadataOnly, body, contentType }: CallOptions,
  payload: string,
): http.OutgoingHttpHeaders {
  const patchType = Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json';
  const partial = verb === 'list' ? 'PartialObjectMetadataList' : 'PartialObjectMetadata';
  return {
    // The API server also takes this as the name of our field manager.
    'User-Agent': 'headgate',
    Accept: metadataOnly ? `application/json;as=${partial};g=meta.k8s.io;v=v1,application/json` : 'application/json',
    ...(payload && {
      'Content-Type': verb === 'patch' ? (contentType ?? patchType) : 'application/json',
      'Content-Length': Buffer.byteLength(payload),
    }),
  };
}

function searchOf(query: CallOptions['query'] = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return search.size > 0 ? `?${search}` : '';
}

async function* readText(response: IncomingMessage): AsyncGenerator<string> {
  try {
    yield* response.setEncoding('utf8');
  } catch (error) {
    throw new ConnectionError(`lost the connection to the API server: ${messageOf(error)}`);
  }
}

async function readAll(response: IncomingMessage): Promise<string> {
  let text = '';
  for await (const chunk of readText(response)) text += chunk;
  return text;
}

async function* readEvents<T>(response: IncomingMessage): AsyncGenerator<T> {
  let partial = '';
  for await (const chunk of readText(response)) {
    const lines = chunk.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    for (const line of lines) if (line) yield parse(line) as T;
  }
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a Secret.
    throw new ConnectionError('the API server sent a reply that is not JSON');
  }
}

/** A load balancer in front of the API server may send its errors as plain text. */
function statusOf(text: string): ApiStatus {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return { message: text.trim().slice(0, 200) };
  }
}

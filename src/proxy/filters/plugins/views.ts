// The request and response that a plugin sees. Their state is private, so that no plugin can depend on proxy internals.

import { type Message, type Response, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { escapeNonAscii, resolveDotSegments } from '../../../base/http/path.ts';
import type * as Api from '../../../plugins/api/index.ts';
import { RequestBody } from '../../http/message/request-body.ts';
import type { AddBodyStage } from '../filter.ts';
import { HeadersView } from '../headers-view.ts';
import { BodyPump } from './body-pump.ts';
import type { PluginCall } from './call.ts';
import { WholeBodyStage } from './whole-body.ts';

const MAX_READ_BYTES = 16 * 1024 * 1024;
const MAX_BUFFER_BYTES = 256 * 1024 * 1024;
/** Visible ASCII except `#` and, in a path, `?`. */
const PATH = /^\/[!"$->@-~]*$/;
const QUERY = /^(?:\?[!"$-~]*)?$/;
const AUTHORITY = /^(?:[\w.-]{1,255}|\[[\da-f:.]{2,45}\])(?::\d{1,5})?$/i;

export class RequestView implements Api.Request {
  state: unknown = undefined;
  readonly #call: PluginCall;
  /** A listener's filters run before there is a rule. */
  readonly #maySetHost: boolean;
  #headers: HeadersView | undefined;

  constructor(call: PluginCall) {
    this.#call = call;
    this.#maySetHost = call.exchange.matched;
  }

  get method(): string {
    return this.#request.method;
  }

  get scheme(): 'http' | 'https' {
    return this.#call.exchange.client.scheme;
  }

  get httpVersion(): Api.Request['httpVersion'] {
    return this.#request.version;
  }

  get host(): string {
    return this.#request.authority;
  }

  get path(): string {
    return escapeNonAscii(this.#request.path);
  }

  set path(path: string) {
    if (!matches(PATH, path)) throw new TypeError('a path must start with "/", be percent-encoded, and have no query');
    this.#request.path = resolveDotSegments(path);
  }

  get query(): string {
    return escapeNonAscii(this.#request.query);
  }

  set query(query: string) {
    if (!matches(QUERY, query)) throw new TypeError('a query must be empty, or start with "?" and be percent-encoded');
    this.#request.query = query;
  }

  get headers(): HeadersView {
    const request = this.#request;
    this.#headers ??= new HeadersView(
      request,
      {
        host: () => request.authority,
        setHost: (value) => {
          if (!this.#maySetHost) return;
          if (!AUTHORITY.test(value)) throw new TypeError('Host must be a host, or a host and a port');
          request.authority = value;
        },
      },
      this.#call.instance.headerNames,
    );
    return this.#headers;
  }

  get hasBody(): boolean {
    return this.#request.hasBody;
  }

  get contentLength(): number | undefined {
    return lengthOf(this.#request);
  }

  get clientAddress(): string {
    return this.#call.exchange.clientAddress;
  }

  get isGrpc(): boolean {
    return this.#request.isGrpc;
  }

  get route(): Api.MatchedRoute | undefined {
    const { rule } = this.#call.exchange;
    if (!rule) return undefined;
    const { kind, namespace, name } = rule.route;
    return { kind, namespace, name, rule: rule.spec.index, ruleName: rule.spec.name };
  }

  get backend(): string | undefined {
    return this.#call.exchange.backend?.name;
  }

  get claims(): Api.Request['claims'] {
    return this.#call.exchange.claims;
  }

  set claims(claims: Api.Request['claims']) {
    if (claims !== undefined && (typeof claims !== 'object' || claims === null || Array.isArray(claims))) {
      throw new TypeError('claims must be an object, or undefined');
    }
    this.#call.exchange.claims = claims;
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }

  async readBody(maxBytes: number): Promise<Buffer> {
    const call = this.#call;
    requirePhase(call, 'request', 'readBody');
    requireSize(maxBytes, MAX_READ_BYTES, 'readBody');
    return call.awaitBody(call.exchange.readBody(maxBytes));
  }

  async bufferBody(maxBytes: number): Promise<boolean> {
    const call = this.#call;
    requirePhase(call, 'request', 'bufferBody');
    requireSize(maxBytes, MAX_BUFFER_BYTES, 'bufferBody');
    return call.awaitBody(call.exchange.bufferBody(maxBytes));
  }

  transformBody(transform: Api.BodyTransform): void {
    const call = this.#call;
    const { exchange } = call;
    requirePhase(call, 'request', 'request.transformBody');
    if (!this.hasBody) return;
    const before = exchange.body;
    const pump = new BodyPump(call, transform, () => before.resume());
    const after = new RequestBody(before.maxBufferBytes, pump, before.payer);
    exchange.body = after;
    exchange.request.length = UNKNOWN_LENGTH;
    // A tunnel's bytes would go around the transform.
    exchange.request.upgrade = undefined;
    call.onClose(() => {
      pump.close();
      before.close();
    });
    before.attach(pump);
    before.dropBuffer();
    pump.start({ write: (chunk) => after.push(chunk), flush: () => after.flush(), end: (last) => after.end(last) });
  }

  reserveMemory(bytes: number): boolean {
    if (!Number.isSafeInteger(bytes) || bytes < 0) throw new RangeError('reserveMemory takes a whole number of bytes');
    return this.#call.exchange.reserveMemory(bytes);
  }

  abort(reply: Api.Reply): void {
    this.#call.exchange.reply(this.#call.reply(reply));
  }

  get #request() {
    return this.#call.exchange.request;
  }
}

export class ResponseView implements Api.Response {
  readonly headers: HeadersView;
  readonly #call: PluginCall;
  readonly #response: Response;
  readonly #addStage: AddBodyStage;

  constructor(call: PluginCall, response: Response, addStage: AddBodyStage) {
    this.headers = new HeadersView(response, undefined, call.instance.headerNames);
    this.#call = call;
    this.#response = response;
    this.#addStage = addStage;
  }

  get status(): number {
    return this.#response.status;
  }

  get source(): Api.Response['source'] {
    if (this.cause) return 'proxy';
    return this.#call.exchange.repliedLocally ? 'filter' : 'backend';
  }

  get cause(): string | undefined {
    return this.#call.exchange.cause;
  }

  /** What follows a 101 is a tunnel. */
  get hasBody(): boolean {
    return this.#response.hasBody && this.status !== 101;
  }

  get contentLength(): number | undefined {
    return lengthOf(this.#response);
  }

  transformBody(transform: Api.BodyTransform, options?: Api.TransformOptions): void {
    requirePhase(this.#call, 'response', 'response.transformBody');
    if (!this.hasBody) return;
    if (!options?.keepsLength) this.#response.length = UNKNOWN_LENGTH;
    const call = this.#call;
    const whole = options?.whole;
    this.#addStage((wantMore) =>
      whole ? new WholeBodyStage(call, whole, transform, wantMore) : new BodyPump(call, transform, wantMore),
    );
  }
}

function requirePhase(call: PluginCall, phase: 'request' | 'response', method: string): void {
  if (call.phase === phase) return;
  throw new Error(`${method} can be called only during ${phase === 'request' ? 'onRequest' : 'onResponse'}`);
}

function requireSize(bytes: number, most: number, method: string): void {
  if (Number.isInteger(bytes) && bytes >= 0 && bytes <= most) return;
  throw new RangeError(`${method} takes a number of bytes, up to ${most}`);
}

function matches(pattern: RegExp, text: unknown): boolean {
  return typeof text === 'string' && pattern.test(text);
}

function lengthOf({ length }: Message): number | undefined {
  return length === UNKNOWN_LENGTH ? undefined : length;
}

import { performance } from 'node:perf_hooks';
import { plainAddress } from '../../base/addresses/address.ts';
import type { Headers } from '../../base/http/headers.ts';
import type { Response } from '../../base/http/message.ts';
import type { Request } from '../../base/http/request.ts';
import { CAUSE_STATUS, type Cause, type Failure, OUT_OF_MEMORY } from '../../table/failure.ts';
import { guardTrailers } from '../../table/forwarded.ts';
import type { Listener } from '../../table/listener.ts';
import { VariableLimitError } from '../../table/variables.ts';
import type { Client, FilterExchange, LiveFilter, ResponseHook } from '../filters/filter.ts';
import { GRPC_CANCELLED, grpcStatusOf } from '../http/message/grpc-status.ts';
import { errorReply, failureReply, type LocalReply, sendContinue, toResponse } from '../http/message/local-reply.ts';
import type { Downstream, DownstreamListener } from '../http/message/peers.ts';
import { RequestBody } from '../http/message/request-body.ts';
import { type Account, Charge } from '../memory/account.ts';
import { bytesOfHeaders, REQUEST_BYTES } from '../memory/costs.ts';
import type { Network } from '../network/network.ts';
import { CLIENT_CLOSED_REQUEST, NOT_GRPC } from '../observation/counters.ts';
import type { ExchangeObserver, ExchangeProbe, ExchangeRecord, Trace } from '../observation/observer.ts';
import type { ListenerGroup } from '../routing/listener-group.ts';
import type { PolicyChain } from '../routing/live-policies.ts';
import { type LiveBackend, type LiveRule, responseFilters } from '../routing/live-rule.ts';
import { RegexBudgetError } from '../routing/regex-budget.ts';
import type { LiveEndpoint } from '../upstreams/endpoint.ts';
import type { SignIns } from '../upstreams/sign-ins.ts';
import type { Forwarding } from './forwarding.ts';
import { HeldResponse } from './held-response.ts';
import { RequestPhases } from './request-phases.ts';
import { ExchangeTimers } from './timers.ts';

export type ExchangeContext = Pick<Network, 'limits' | 'watchdog' | 'memory' | 'log'>;

/** One request and its response, in any protocol. After its `RequestPhases` come response filters, stream, finish. */
export class Exchange implements DownstreamListener, FilterExchange, ExchangeRecord {
  readonly sheds = 'request';
  readonly startedAt = performance.now();
  body: RequestBody;
  clientAddress: string;
  claims: FilterExchange['claims'] = undefined;
  matchedPath: string;
  matchedPrefix = '';
  listener: Listener | undefined = undefined;
  rule: LiveRule | undefined = undefined;
  backend: LiveBackend | undefined = undefined;
  endpoint: LiveEndpoint | undefined = undefined;
  /** Zero until the response has begun. */
  status = 0;
  grpcStatus = NOT_GRPC;
  responseBytes = 0;
  requestId: string | undefined = undefined;
  replacedRequestId: string | undefined = undefined;
  variables: FilterExchange['variables'] = undefined;
  groups: FilterExchange['groups'] = undefined;
  variableBytes = 0;
  trace: Trace | undefined = undefined;
  probe: ExchangeProbe | undefined = undefined;
  cause: Cause | undefined = undefined;
  detail: string | undefined = undefined;
  aborted = false;
  withheldCookies: Map<string, string[]> | undefined = undefined;
  readonly timers: ExchangeTimers;
  /** The body as the client sends it. A filter may replace `body` with a transformed one. */
  readonly #clientBody: RequestBody;
  readonly #phases = new RequestPhases(this);
  /** A local reply. A response filter may delay it, so the exchange may not be finished. */
  #reply: LocalReply | undefined;
  #finished = false;
  #clientBlocked = false;
  #responseEdits: LiveFilter[] | undefined;
  #hooks: ResponseHook[] | undefined;
  #held: HeldResponse | undefined;
  readonly #charge: Charge;
  /** Those that saw it start also see it finish, even if the Gateway's settings change in between. */
  readonly #observers: readonly ExchangeObserver[];

  constructor(
    readonly request: Request,
    readonly downstream: Downstream,
    readonly client: Client,
    readonly group: ListenerGroup,
    private readonly context: ExchangeContext,
    readonly signIns: SignIns,
    headBytes: number,
  ) {
    this.body = new RequestBody(context.limits.retryBufferBytes, downstream, this);
    this.#clientBody = this.body;
    this.#observers = group.settings.observers;
    this.clientAddress = client.clientAddress;
    this.matchedPath = request.path;
    this.timers = new ExchangeTimers(this, context);
    this.#charge = new Charge(context.memory.idleConnections, this);
    // The head is held as it arrived, and again as parsed or copied.
    this.#charge.set(REQUEST_BYTES + 2 * headBytes);
  }

  get port(): number {
    return this.group.port;
  }

  get policy(): PolicyChain | undefined {
    return this.#phases.policy;
  }

  get matched(): boolean {
    return this.rule !== undefined;
  }

  get rematched(): boolean {
    return this.#phases.earlierRules !== undefined;
  }

  get ownCallsNeedProxyProtocol(): boolean {
    return this.group.settings.proxyProtocol.has(plainAddress(this.client.localAddress));
  }

  get answered(): boolean {
    return this.status !== 0;
  }

  /** Whether the request goes no further, because it has a local reply or has ended. */
  get stopped(): boolean {
    return this.#finished || this.#reply !== undefined;
  }

  get repliedLocally(): boolean {
    return this.#reply !== undefined;
  }

  get holdsResponse(): boolean {
    return this.#held !== undefined;
  }

  get account(): Account {
    return this.#charge.account;
  }

  get forwarding(): Forwarding | undefined {
    return this.#phases.forwarding;
  }

  /** Whether a backend has the request, and is not held up by a client that has stopped reading. */
  get inAttempt(): boolean {
    return this.#phases.forwarding?.inAttempt === true && !this.#clientBlocked;
  }

  get waitingForRequestBody(): boolean {
    const { forwarding } = this.#phases;
    return forwarding ? !forwarding.waitingOnBackend : this.body.awaited;
  }

  start(): void {
    this.timers.start();
    try {
      for (const observer of this.#observers) observer.started?.(this);
      this.#phases.start();
    } catch (error) {
      this.failWithException(error);
    }
  }

  resetIdleTimer(): void {
    this.timers.onProgress();
    this.#charge.touch();
  }

  /** Refuses the request if `account` holds too much. */
  joinAccount(account: Account): void {
    if (!account.allows('new_request')) {
      this.shed();
      return;
    }
    this.#charge.moveTo(account);
    this.downstream.onAccountChange();
  }

  /** Counts more memory, or less, until the exchange ends. */
  addMemory(bytes: number): void {
    if (!this.#finished) this.#charge.set(this.#charge.bytes + bytes);
  }

  reserveMemory(bytes: number): boolean {
    const allowed = this.account.allows('filter_work', bytes);
    if (allowed) this.addMemory(bytes);
    return allowed;
  }

  shed(): void {
    // A local reply that a response filter is holding up frees nothing, so the exchange ends without it.
    this.reply({ ...failureReply(OUT_OF_MEMORY), abort: this.#reply !== undefined });
  }

  onData(chunk: Buffer): void {
    this.resetIdleTimer();
    if (!this.#clientBody.push(chunk)) this.downstream.pause();
  }

  onFlush(): void {
    this.#clientBody.flush();
  }

  onEnd(trailers: Headers | undefined): void {
    this.timers.onProgress();
    if (trailers) this.addMemory(bytesOfHeaders(trailers));
    this.#clientBody.end(trailers && guardTrailers(this.request, trailers));
  }

  onDrain(): void {
    this.#clientBlocked = false;
    this.resetIdleTimer();
    if (this.#held) this.#held.onDrain();
    else this.resumeResponse();
  }

  onHalfClose(): void {
    this.timers.onHalfClose();
  }

  onMalformed(detail: string): void {
    this.reply(errorReply(400, 'http_request_error', detail, detail));
  }

  onClose(): void {
    this.status ||= CLIENT_CLOSED_REQUEST;
    this.detail ??= 'the client closed the connection';
    this.#finish();
  }

  readBody(maxBytes: number): Promise<Buffer> {
    this.#inviteBody();
    return this.body.prefix(maxBytes);
  }

  async bufferBody(maxBytes: number): Promise<boolean> {
    const { request, body } = this;
    if (!request.hasBody) return true;
    if (request.length > maxBytes) return false;
    this.#inviteBody();
    if (!(await body.whole(maxBytes))) return false;
    // A transform that was added meanwhile may change the length.
    if (this.body !== body) return true;
    request.length = body.bytes;
    // HTTP/1.1 has trailers only after chunks.
    request.headers.remove('trailer');
    return true;
  }

  /** The backend is not contacted until the body has arrived, so we send the 100 Continue ourselves. */
  #inviteBody(): void {
    const { request } = this;
    if (request.awaitsContinue) request.headers.remove('expect');
    sendContinue(request, this.downstream);
  }

  blameFirstBackend(): void {
    this.backend = this.rule?.backends[0];
  }

  editResponse(edit: (headers: Headers) => void): void {
    this.#responseEdits = [...(this.#responseEdits ?? []), { onResponse: (_, { headers }) => edit(headers) }];
  }

  addResponseHook(hook: ResponseHook): void {
    this.#hooks ??= [];
    this.#hooks.push(hook);
  }

  /** Starts the response, from a backend or a local reply. `loggedStatus` goes to logs and metrics. */
  respond(response: Response, loggedStatus = response.status): void {
    const filters = responseFilters(
      this.rule,
      this.backend,
      this.policy,
      this.#phases.listener?.filters,
      this.#responseEdits,
    );
    if (this.#hooks) {
      // A second response replaces one whose headers have not been sent.
      this.#held?.close();
      const held = new HeldResponse(this, filters, this.#hooks, response, loggedStatus);
      this.#held = held;
      held.filter(0);
      // Most hooks neither wait nor transform. The body then goes out as it does without them, and is not copied.
      if (this.#held === held && held.passesThrough) this.#held = undefined;
      return;
    }
    for (const filter of filters) filter.onResponse?.(this, response);
    this.sendHead(response, loggedStatus);
  }

  write(chunk: Buffer): boolean {
    return this.#held ? this.#held.write(chunk) : this.sendChunk(chunk);
  }

  end(trailers?: Headers): void {
    if (this.#held) this.#held.end(trailers);
    else this.sendEnd(trailers);
  }

  resumeResponse(): void {
    this.#phases.forwarding?.resume();
  }

  sendHead(response: Response, loggedStatus: number): void {
    const { endpoint, policy } = this;
    if (policy) for (const filter of policy.last) filter.onResponse?.(this, response);
    if (endpoint && !this.cause) {
      const { sessions, sticky, keyedSession } = this.#phases;
      sessions?.setToken(response, endpoint, sticky, this.client.scheme === 'https');
      keyedSession?.setCookie(response, endpoint, this.client.scheme === 'https');
    }
    if (response.headers.get('date') === undefined) response.headers.append('date', this.context.watchdog.date, 'Date');
    if (response.status === 101) this.timers.onTunnel();
    this.status = loggedStatus;
    if (!response.hasBody) this.#recordGrpcStatus(response.headers);
    this.probe?.onResponse(response);
    this.resetIdleTimer();
    this.downstream.respond(response);
  }

  sendChunk(chunk: Buffer): boolean {
    this.resetIdleTimer();
    this.responseBytes += chunk.length;
    this.#clientBlocked = !this.downstream.write(chunk);
    return !this.#clientBlocked;
  }

  sendEnd(trailers: Headers | undefined): void {
    if (trailers) this.#recordGrpcStatus(trailers);
    // Finish first, because `end` may start the connection's next exchange.
    this.#finish();
    this.downstream.end(trailers);
  }

  reply(reply: LocalReply): void {
    if (this.#finished) return;
    // An error page does not hide why the request failed, even if the page fails too.
    if (this.#reply && this.cause) {
      if (reply.cause) this.detail = `${this.detail}; then ${reply.detail}`;
    } else if (reply.cause || !this.#reply) {
      this.cause = reply.cause;
      this.detail = reply.detail;
    }
    if (reply.abort) this.status ||= reply.status;
    if (this.status !== 0) {
      this.#abort();
      return;
    }
    const response = toResponse(reply, this.request.method, this.request.isGrpc, reply.cause ?? this.cause);
    this.#reply = reply;
    this.#phases.forwarding?.cancel();
    try {
      // A gRPC error is sent as a 200, but logged with the reply's own status.
      this.respond(response, reply.status);
    } catch (err) {
      // This reply may be the 500 for the same exception, and a timer that calls here would not catch it.
      this.context.log.error({ err }, 'could not send a local reply');
      this.status = CAUSE_STATUS.proxy_internal_error;
      this.#abort();
      return;
    }
    if (this.#reply !== reply) return; // A response filter has replaced it.
    if (response.hasBody && reply.body) this.write(reply.body);
    this.end();
  }

  fail(failure: Failure): void {
    if (failure.streamReset !== 'cancel' || !this.request.isGrpc) {
      this.reply(failureReply(failure));
      return;
    }
    // A gRPC server cancels a call at its deadline. Only the client can tell that from any other cancellation.
    this.status ||= CLIENT_CLOSED_REQUEST;
    this.grpcStatus = GRPC_CANCELLED;
    this.detail = failure.detail;
    this.#abort(true);
  }

  /** Handles an exception from any phase, so that a bug fails only this request. */
  failWithException(error: unknown): void {
    if (error instanceof RegexBudgetError) {
      this.reply(error.reply);
      return;
    }
    if (error instanceof VariableLimitError) {
      this.fail({ cause: 'proxy_configuration_error', detail: error.message });
      return;
    }
    this.context.log.error({ err: error }, 'a request failed inside the proxy');
    this.fail({ cause: 'proxy_internal_error', detail: String(error) });
  }

  #abort(cancelled = false): void {
    this.aborted = true;
    this.#finish();
    this.downstream.abort(cancelled);
  }

  #recordGrpcStatus(headers: Headers): void {
    if (this.request.isGrpc) this.grpcStatus = grpcStatusOf(headers) ?? this.grpcStatus;
  }

  /** Only for the observers: to the response filters, a default backend's page is a backend's response. */
  #blameMainBackend(): void {
    const detail = `${this.rule?.backends[0]?.name} has no endpoint, so the default backend stood in`;
    this.cause = 'destination_unavailable';
    this.detail = this.detail ? `${detail}; then ${this.detail}` : detail;
  }

  #finish(): void {
    if (this.#finished) return;
    this.#finished = true;
    this.timers.stop();
    this.#charge.set(0);
    this.#phases.forwarding?.cancel();
    this.body.close();
    this.#held?.close();
    if (this.#hooks) for (const hook of this.#hooks) hook.close();
    if (this.backend && this.backend === this.rule?.defaultBackend) this.#blameMainBackend();
    const duration = performance.now() - this.startedAt;
    for (const observer of this.#observers) observer.finished(this, duration);
  }
}

import { performance } from 'node:perf_hooks';
import type { Headers } from '../../base/http/headers.ts';
import { continueResponse, type Response } from '../../base/http/message.ts';
import type { Request } from '../../base/http/request.ts';
import { CAUSE_STATUS, type Cause, type Failure } from '../../table/failure.ts';
import { FORWARDING_LOOP, setForwardedHeaders } from '../../table/forwarded.ts';
import type { Listener } from '../../table/listener.ts';
import {
  type Client,
  type FilterExchange,
  type FilterResult,
  type LiveFilter,
  NO_FILTERS,
  type ResponseHook,
} from '../filters/filter.ts';
import { grpcStatusOf } from '../http/message/grpc-status.ts';
import { applyMaxForwards, errorReply, type LocalReply, toResponse } from '../http/message/local-reply.ts';
import type { Downstream, DownstreamListener } from '../http/message/peers.ts';
import { RequestBody } from '../http/message/request-body.ts';
import type { Network } from '../network/network.ts';
import { UNWATCHED, type Watched } from '../network/watchdog.ts';
import { NOT_GRPC } from '../observation/counters.ts';
import type { ExchangeObserver, ExchangeRecord, Trace } from '../observation/observer.ts';
import type { ListenerGroup } from '../routing/listener-group.ts';
import type { LiveListener } from '../routing/live-listener.ts';
import type { LiveBackend, LiveRule } from '../routing/live-rule.ts';
import { RegexBudgetError } from '../routing/regex-budget.ts';
import type { StickyEndpoint } from '../routing/sessions.ts';
import type { LiveEndpoint } from '../upstreams/endpoint.ts';
import { Forwarding } from './forwarding.ts';
import { HeldResponse } from './held-response.ts';

/** A client that has stopped sending may be waiting or gone. It is served for as long as its answer keeps coming. */
const HALF_CLOSED_IDLE = 1_000;
/** nginx's status for a client that left before its answer, which log readers know. It is never sent. */
const CLIENT_LEFT = 499;

/** What all exchanges of one thread share. */
export interface ExchangeContext extends Pick<Network, 'limits' | 'watchdog' | 'log'> {
  readonly observers: readonly ExchangeObserver[];
}

/** The phase that a chain of request filters leads to. */
type Next = 'match' | 'pick backend' | 'send';

/**
 * One request and its response, whatever the protocols. The phases are fixed: the listener's filters, match, the
 * rule's filters, pick a backend, its filters, send, response filters, stream, finish.
 */
export class Exchange implements DownstreamListener, FilterExchange, ExchangeRecord, Watched {
  deadline = 0;
  slot = UNWATCHED;
  readonly startedAt = performance.now();
  body: RequestBody;
  clientAddress: string;
  /** The path as it was matched, before any filter of the rule. */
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
  trace: Trace | undefined = undefined;
  cause: Cause | undefined = undefined;
  detail: string | undefined = undefined;
  /** The body as the client sends it. */
  readonly #intake: RequestBody;
  #liveListener: LiveListener | undefined;
  #authority = '';
  /** The proxy's own answer. A filter may hold it back, so the exchange need not be over. */
  #reply: LocalReply | undefined;
  #finished = false;
  #halfClosed = false;
  #responseEdits: ((headers: Headers) => void)[] | undefined;
  #hooks: ResponseHook[] | undefined;
  #held: HeldResponse | undefined;
  #pin: StickyEndpoint | undefined;
  #forwarding: Forwarding | undefined;
  #idleTimeout: number;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    readonly request: Request,
    readonly downstream: Downstream,
    readonly client: Client,
    readonly group: ListenerGroup,
    private readonly context: ExchangeContext,
  ) {
    this.body = new RequestBody(context.limits.retryBufferBytes, downstream);
    this.#intake = this.body;
    this.clientAddress = client.clientAddress;
    this.matchedPath = request.path;
    this.#idleTimeout = context.limits.idleTimeout;
  }

  get port(): number {
    return this.group.port;
  }

  get matched(): boolean {
    return this.rule !== undefined;
  }

  get answered(): boolean {
    return this.status !== 0;
  }

  /** Whether the response may have to wait for a filter. */
  get holdsResponse(): boolean {
    return this.#hooks !== undefined;
  }

  get #listenerFilters(): readonly LiveFilter[] {
    return this.#liveListener?.filters ?? NO_FILTERS;
  }

  start(): void {
    this.context.watchdog.watch(this);
    try {
      for (const observer of this.context.observers) observer.started?.(this);
      this.#enter();
    } catch (error) {
      this.crash(error);
    }
    this.touch();
  }

  /** Notes that bytes have moved. */
  touch(): void {
    this.deadline = this.context.watchdog.now + this.#idleTimeout;
  }

  onData(chunk: Buffer): void {
    this.touch();
    if (!this.#intake.push(chunk)) this.downstream.pause();
  }

  onFlush(): void {
    this.#intake.flush();
  }

  onEnd(trailers: Headers | undefined): void {
    this.#intake.end(trailers);
  }

  onDrain(): void {
    this.touch();
    if (this.#held) this.#held.onDrain();
    else this.resumeResponse();
  }

  onHalfClose(): void {
    this.#halfClosed = true;
    this.#idleTimeout = HALF_CLOSED_IDLE;
    this.touch();
  }

  onMalformed(detail: string): void {
    this.reply(errorReply(400, 'http_request_error', detail, detail));
  }

  onClose(): void {
    this.status ||= CLIENT_LEFT;
    this.detail ??= 'the client closed the connection';
    this.#finish();
  }

  onDeadline(): void {
    if (this.#halfClosed) {
      this.downstream.abort();
      this.onClose();
    } else if (this.#forwarding?.awaitsBackend ?? !this.body.awaited) {
      this.fail({ cause: 'http_response_timeout', detail: `nothing moved for ${this.#idleTimeout} ms` });
    } else {
      this.reply(errorReply(408, 'http_request_error', 'the request body stalled', 'the body came too slowly'));
    }
  }

  readBody(maxBytes: number): Promise<Buffer> {
    const { request } = this;
    // The backend, whose 100 we would pass on, will not be asked until the body is here.
    if (request.hasBody && request.headers.get('expect')?.toLowerCase() === '100-continue') {
      request.headers.remove('expect');
      this.downstream.interim(continueResponse());
    }
    return this.body.prefix(maxBytes);
  }

  editResponse(edit: (headers: Headers) => void): void {
    this.#responseEdits = [...(this.#responseEdits ?? []), edit];
  }

  addResponseHook(hook: ResponseHook): void {
    this.#hooks ??= [];
    this.#hooks.push(hook);
  }

  /** Begins the response, from a backend or from the proxy. `counted` is its status in logs and metrics. */
  respond(response: Response, counted = response.status): void {
    const filters = this.#responseFilters();
    if (this.#hooks) {
      // A second response replaces one whose headers have not been sent.
      this.#held?.close();
      this.#held = new HeldResponse(this, filters, this.#hooks, response, counted);
      this.#held.filter(0);
      return;
    }
    for (const filter of filters) filter.onResponse?.(this, response);
    this.sendHead(response, counted);
  }

  write(chunk: Buffer): boolean {
    return this.#held ? this.#held.write(chunk) : this.sendChunk(chunk);
  }

  end(trailers?: Headers): void {
    if (this.#held) this.#held.end(trailers);
    else this.sendEnd(trailers);
  }

  resumeResponse(): void {
    this.#forwarding?.resume();
  }

  sendHead(response: Response, counted: number): void {
    const { rule, endpoint } = this;
    if (this.#responseEdits) for (const edit of this.#responseEdits) edit(response.headers);
    if (endpoint && !this.cause) rule?.sessions?.stamp(response, endpoint, this.#pin, this.client.scheme === 'https');
    if (response.headers.get('date') === undefined) response.headers.append('date', this.context.watchdog.date, 'Date');
    if (response.status === 101) {
      // What follows is no longer a request, so the rule's timeouts are over.
      clearTimeout(this.#timer);
      this.#idleTimeout = this.context.limits.tunnelIdleTimeout;
    }
    this.status = counted;
    if (!response.hasBody) this.#noteGrpcStatus(response.headers);
    this.touch();
    this.downstream.respond(response);
  }

  sendChunk(chunk: Buffer): boolean {
    this.touch();
    this.responseBytes += chunk.length;
    return this.downstream.write(chunk);
  }

  sendEnd(trailers: Headers | undefined): void {
    if (trailers) this.#noteGrpcStatus(trailers);
    // First, because ending may start the connection's next exchange.
    this.#finish();
    this.downstream.end(trailers);
  }

  reply(reply: LocalReply): void {
    if (this.#finished) return;
    this.cause = reply.cause;
    this.detail = reply.detail;
    if (this.status !== 0) {
      this.#abort();
      return;
    }
    const response = toResponse(reply, this.request.method, this.request.isGrpc);
    this.#reply = reply;
    this.#forwarding?.cancel();
    try {
      // A gRPC refusal travels as a 200, but is counted as what it is.
      this.respond(response, reply.status);
    } catch (err) {
      // This may be the 500 for the very same fault, and timers call here with nobody to catch for them.
      this.context.log.error({ err }, "the proxy's own answer failed");
      this.status = CAUSE_STATUS.proxy_internal_error;
      this.#abort();
      return;
    }
    // A response filter may have answered in its place.
    if (this.#reply !== reply) return;
    if (response.hasBody && reply.body) this.write(reply.body);
    this.end();
  }

  fail({ cause, detail }: Failure): void {
    this.reply(errorReply(CAUSE_STATUS[cause], cause, detail));
  }

  /** Takes what a phase has thrown. A fault of our own costs this request and no other. */
  crash(error: unknown): void {
    if (error instanceof RegexBudgetError) {
      this.reply(error.reply);
      return;
    }
    this.context.log.error({ err: error }, 'a request failed inside the proxy');
    this.fail({ cause: 'proxy_internal_error', detail: String(error) });
  }

  #enter(): void {
    const { request, client, group } = this;
    const listener = group.listeners.forRequest(request.hostname, client.serverName);
    if (listener === 'misdirected') {
      this.reply(errorReply(421, 'http_request_error', 'the host belongs to another listener than the TLS name'));
      return;
    }
    this.#liveListener = listener;
    this.listener = listener?.spec;
    this.#authority = request.authority;
    const { clientAddress, loops } = setForwardedHeaders(request, client, group.portText);
    this.clientAddress = clientAddress;
    if (loops) this.fail(FORWARDING_LOOP);
    else this.#filter(this.#listenerFilters, 0, 'match');
  }

  #match(): void {
    const { request } = this;
    const listener = this.#liveListener;
    // The host chose the listener, so the listener's filters may not change it.
    request.authority = this.#authority;
    this.matchedPath = request.path;
    if (request.path === '*') {
      // RFC 9110, 9.3.7: it asks about the server as a whole, so about no route.
      this.reply({ status: 200 });
      return;
    }
    const candidate = listener?.routes?.find(request);
    if (!candidate) {
      this.fail({
        cause: 'destination_not_found',
        detail: listener ? 'no route matches' : 'no listener has this host',
      });
      return;
    }
    this.rule = candidate.value;
    this.matchedPrefix = candidate.key;
    const { timeouts } = candidate.rule;
    if (timeouts) this.#applyTimeouts(timeouts.request, timeouts.backendRequest);
    this.#filter(this.rule.requestFilters(request.hostname), 0, 'pick backend');
  }

  #applyTimeouts(request: number | undefined, backendRequest: number | undefined): void {
    if ((request ?? backendRequest) !== undefined) this.#idleTimeout = Number.POSITIVE_INFINITY;
    if (!request) return;
    const detail = `timeouts.request of ${request} ms ran out`;
    this.#timer = setTimeout(() => this.fail({ cause: 'http_response_timeout', detail }), request);
  }

  #filter(filters: readonly LiveFilter[], from: number, next: Next): void {
    for (let i = from; i < filters.length && !this.#reply; i++) {
      const result = filters[i]?.onRequest?.(this);
      if (result === undefined) continue;
      if (result instanceof Promise) this.#await(result, filters, i + 1, next);
      else this.reply(result);
      return;
    }
    if (this.#reply) return;
    if (next === 'match') this.#match();
    else if (next === 'pick backend') this.#pickBackend();
    else this.#send();
  }

  #await(pending: Promise<FilterResult>, filters: readonly LiveFilter[], from: number, next: Next): void {
    pending
      .then((result) => {
        if (this.#finished || this.#reply) return;
        if (result) this.reply(result);
        else this.#filter(filters, from, next);
        this.body.flush();
      })
      .catch((error: unknown) => this.crash(error));
  }

  #pickBackend(): void {
    this.#pin = this.rule?.sessions?.find(this.request);
    const backend = this.#pin?.backend ?? this.rule?.nextBackend();
    this.backend = backend;
    if (backend?.state === 'resolved') this.#filter(backend.filters, 0, 'send');
    else this.fail({ cause: 'proxy_configuration_error', detail: backend?.reason ?? 'the rule has no backend' });
  }

  #send(): void {
    const { rule, backend, listener } = this;
    if (!rule || !listener || backend?.state !== 'resolved') throw new Error('nothing was picked to send to');
    const answer = applyMaxForwards(this.request);
    if (answer) {
      this.reply(answer);
      return;
    }
    this.#forwarding = new Forwarding(this, rule.spec, backend, listener);
    this.#forwarding.start(this.#pin?.endpoint);
  }

  /** In the order in which they see a response. Most requests have only the rule's, which then need no copy. */
  #responseFilters(): readonly LiveFilter[] {
    const { rule, backend } = this;
    const ofRule = rule?.filters ?? NO_FILTERS;
    const ofBackend = backend?.state === 'resolved' ? backend.filters : NO_FILTERS;
    const ofListener = this.#listenerFilters;
    return ofBackend.length + ofListener.length === 0 ? ofRule : [...ofRule, ...ofBackend, ...ofListener];
  }

  #abort(): void {
    this.#finish();
    this.downstream.abort();
  }

  #noteGrpcStatus(fields: Headers): void {
    if (this.request.isGrpc) this.grpcStatus = grpcStatusOf(fields) ?? this.grpcStatus;
  }

  #finish(): void {
    if (this.#finished) return;
    this.#finished = true;
    if (this.#timer) clearTimeout(this.#timer);
    this.context.watchdog.forget(this);
    this.#forwarding?.cancel();
    this.body.close();
    this.#held?.close();
    if (this.#hooks) for (const hook of this.#hooks) hook.close();
    const duration = performance.now() - this.startedAt;
    for (const observer of this.context.observers) observer.finished(this, duration);
  }
}

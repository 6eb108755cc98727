import type { Listener } from '../../table/listener.ts';
import type { Retry, Rule } from '../../table/route.ts';
import type { Failure, Progress } from '../message/failure.ts';
import type { Headers } from '../message/headers.ts';
import type { Response } from '../message/message.ts';
import type { Peer, UpstreamListener } from '../message/peers.ts';
import type { ResolvedBackend } from '../routing/live-rule.ts';
import type { LiveEndpoint } from '../upstreams/endpoint.ts';
import type { Exchange } from './exchange.ts';

/** How many endpoints a request without a retry policy tries to connect to. */
export const CONNECT_TRIES = 3;
const DEFAULT_BACKOFF = 25;
const MAX_BACKOFF_FACTOR = 10;

/** Gets one request to its backend, in as many attempts as are safe and allowed, and relays the answer. */
export class Forwarding implements UpstreamListener {
  #peer: Peer | undefined;
  #tried: LiveEndpoint[] | undefined;
  #retries = 0;
  #resent = false;
  #continued = false;
  /** Limits the attempt under way, or waits for the next. */
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly exchange: Exchange,
    private readonly rule: Rule,
    private readonly backend: ResolvedBackend,
    private readonly listener: Listener,
  ) {}

  /** Whether the next move is the backend's: to answer, to take more of the body, or to ask for it. */
  get awaitsBackend(): boolean {
    const { body, request } = this.exchange;
    if (body.ended || body.blocked) return true;
    return body.bytes === 0 && !this.#continued && request.headers.get('expect') !== undefined;
  }

  attempt(endpoint: LiveEndpoint | undefined, fresh: boolean): void {
    const { exchange, backend } = this;
    exchange.endpoint = endpoint;
    const link = endpoint && backend.upstream.link(endpoint, this.listener);
    if (!link) {
      exchange.fail(
        endpoint
          ? { cause: 'proxy_configuration_error', detail: "the backend's TLS settings are invalid" }
          : { cause: 'destination_unavailable', detail: 'the backend has no ready endpoint' },
      );
      return;
    }
    this.#peer = link.send(exchange.request, backend.protocol, this, fresh);
    const limit = this.rule.timeouts?.backendRequest;
    if (limit) this.#timer = setTimeout(() => this.#onTimeout(limit), limit);
    exchange.body.attach(this.#peer);
    if (!exchange.body.blocked && !exchange.body.ended) exchange.downstream.resume();
  }

  resume(): void {
    this.#peer?.resume();
  }

  cancel(): void {
    const peer = this.#peer;
    this.#release();
    peer?.abort();
  }

  onInterim(response: Response): void {
    this.#continued ||= response.status === 100;
    this.exchange.downstream.interim(response);
  }

  onResponse(response: Response): void {
    const { retry } = this.rule;
    if (retry?.codes.includes(response.status) && this.#mayRetry(retry)) {
      this.cancel();
      this.#retry(retry);
      return;
    }
    if (response.status === 101) clearTimeout(this.#timer);
    this.exchange.body.forget();
    try {
      this.exchange.respond(response);
    } catch (error) {
      this.exchange.crash(error);
    }
  }

  onData(chunk: Buffer): void {
    if (!this.exchange.write(chunk)) this.#peer?.pause();
  }

  onFlush(): void {
    this.exchange.downstream.flush();
  }

  onEnd(trailers: Headers | undefined): void {
    this.#release();
    this.exchange.end(trailers);
  }

  onDrain(): void {
    this.exchange.body.blocked = false;
    this.exchange.touch();
    this.exchange.downstream.resume();
  }

  onFailure(failure: Failure, progress: Progress): void {
    this.#release();
    if (!this.#recover(progress)) this.exchange.fail(failure);
  }

  /** Starts another attempt if the backend cannot have acted on this one, or acting twice does no harm. */
  #recover(progress: Progress): boolean {
    const { exchange } = this;
    const { retry } = this.rule;
    if (progress === 'sent' || retry?.attempts === 0 || !exchange.body.replayable) return false;
    if (progress === 'stale' && !exchange.request.idempotent) return false;
    if (progress !== 'unsent' && !this.#resent) {
      // The fault lies with the connection, so this does not count as a retry.
      this.#resent = true;
      this.#attemptAgain(
        exchange.endpoint?.retired ? this.backend.upstream.pick() : exchange.endpoint,
        progress === 'stale',
      );
      return true;
    }
    if (progress === 'stale') return false;
    if (retry) {
      if (!this.#mayRetry(retry)) return false;
      this.#retry(retry);
      return true;
    }
    const next = ++this.#retries < CONNECT_TRIES ? this.#untried() : undefined;
    if (next) this.#attemptAgain(next, false);
    return next !== undefined;
  }

  #onTimeout(limit: number): void {
    const { retry } = this.rule;
    this.cancel();
    if (retry && this.#mayRetry(retry)) this.#retry(retry);
    else
      this.exchange.fail({ cause: 'http_response_timeout', detail: `timeouts.backendRequest of ${limit} ms ran out` });
  }

  #mayRetry({ attempts }: Retry): boolean {
    return this.#retries < attempts && this.exchange.body.replayable;
  }

  /** Waits the base interval, doubled for each earlier retry, with up to a quarter more as jitter. */
  #retry({ backoff = DEFAULT_BACKOFF }: Retry): void {
    const delay = backoff * Math.min(2 ** this.#retries++, MAX_BACKOFF_FACTOR) * (1 + Math.random() / 4);
    this.#timer = setTimeout(() => this.#attemptAgain(this.#untried() ?? this.backend.upstream.pick(), false), delay);
  }

  #untried(): LiveEndpoint | undefined {
    this.#tried ??= [];
    if (this.exchange.endpoint) this.#tried.push(this.exchange.endpoint);
    return this.backend.upstream.pick(this.#tried);
  }

  #attemptAgain(endpoint: LiveEndpoint | undefined, fresh: boolean): void {
    try {
      this.attempt(endpoint, fresh);
      this.#peer?.flush();
    } catch (error) {
      this.exchange.crash(error);
    }
  }

  #release(): void {
    if (this.#timer) clearTimeout(this.#timer);
    this.#peer = undefined;
    this.exchange.body.detach();
  }
}

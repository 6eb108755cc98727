import type { Headers } from '../../base/http/headers.ts';
import type { Response } from '../../base/http/message.ts';
import type { Cause, Failure, Progress } from '../../table/failure.ts';
import type { Listener } from '../../table/listener.ts';
import type { Retry, Rule } from '../../table/route.ts';
import type { Peer, UpstreamListener } from '../http/message/peers.ts';
import type { ResolvedBackend } from '../routing/live-rule.ts';
import type { LiveEndpoint } from '../upstreams/endpoint.ts';
import { Failover } from '../upstreams/failover.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';
import type { Exchange } from './exchange.ts';

const DEFAULT_BACKOFF = 25;
const MAX_BACKOFF_FACTOR = 10;

/** Gets one request to its backend, in as many attempts as are safe and allowed, and relays the answer. */
export class Forwarding implements UpstreamListener {
  readonly #upstream: LiveUpstream;
  /** For a consistent hash. */
  #key: string | undefined;
  #peer: Peer | undefined;
  /** The endpoint of the attempt under way, which counts it as load. */
  #loaded: LiveEndpoint | undefined;
  #failover: Failover | undefined;
  #deferred = false;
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
  ) {
    this.#upstream = backend.upstream.forHost(exchange.request.hostname);
  }

  get keepsChunks(): boolean {
    return this.exchange.detour !== undefined || this.exchange.downstream.keepsChunks;
  }

  /** Whether the next move is the backend's: to answer, to take more of the body, or to ask for it. */
  get awaitsBackend(): boolean {
    const { body, request } = this.exchange;
    if (body.ended || body.blocked) return true;
    return body.bytes === 0 && !this.#continued && request.headers.get('expect') !== undefined;
  }

  /** `pinned` is a session's endpoint. If that is unwell the session moves, but within its backend. */
  start(pinned: LiveEndpoint | undefined): void {
    const { exchange } = this;
    const upstream = this.#upstream;
    this.#key = upstream.keyOf(exchange.request, exchange.clientAddress);
    const endpoint = pinned && upstream.admits(pinned) ? pinned : upstream.pick(this.#key);
    if (endpoint || !this.#defer()) this.#attempt(endpoint, false);
  }

  #defer(): boolean {
    this.#deferred = this.#upstream.defer(() => {
      if (this.#deferred && !this.#defer()) this.#attemptAgain(this.#upstream.pick(this.#key), false);
    });
    return this.#deferred;
  }

  #attempt(endpoint: LiveEndpoint | undefined, fresh: boolean): void {
    const { exchange } = this;
    const upstream = this.#upstream;
    exchange.endpoint = endpoint;
    if (!endpoint) {
      exchange.fail(upstream.vacancy);
      return;
    }
    const link = upstream.link(endpoint, this.listener);
    const protocol = upstream.protocolFor(this.backend.protocol);
    if (!link || !protocol) {
      const detail = link ? "the backend's appProtocol cannot be spoken" : "the backend's TLS settings are invalid";
      exchange.fail({ cause: 'proxy_configuration_error', detail });
      return;
    }
    this.#peer = link.send(exchange.request, protocol, this, fresh);
    this.#loaded = endpoint;
    endpoint.active++;
    const limit = this.rule.timeouts?.backendRequest;
    if (limit) this.#timer = setTimeout(() => this.#onTimeout(limit), limit);
    exchange.body.attach(this.#peer);
    if (!exchange.body.blocked && !exchange.body.ended) exchange.body.resume();
  }

  resume(): void {
    this.#peer?.resume();
  }

  cancel(): void {
    const peer = this.#peer;
    this.#deferred = false;
    this.#release();
    peer?.abort();
  }

  onInterim(response: Response): void {
    this.#continued ||= response.status === 100;
    this.exchange.downstream.interim(response);
  }

  onResponse(response: Response): void {
    const { retry } = this.rule;
    this.#loaded?.succeeded();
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
    this.exchange.body.resume();
  }

  onFailure(failure: Failure, progress: Progress): void {
    const { exchange } = this;
    const endpoint = this.#loaded;
    this.#release();
    // A healthy backend closes idle connections, and refuses streams while it goes away.
    if (progress !== 'stale' && progress !== 'refused' && exchange.status === 0) endpoint?.failed(failure);
    if (!endpoint || !this.#recover(endpoint, failure.cause, progress)) exchange.fail(failure);
  }

  /** Starts another attempt if the backend cannot have acted on this one, or acting twice does no harm. */
  #recover(failed: LiveEndpoint, cause: Cause, progress: Progress): boolean {
    const { exchange } = this;
    const { retry } = this.rule;
    const upstream = this.#upstream;
    if (progress === 'sent' || retry?.attempts === 0 || !exchange.body.replayable) return false;
    if ((progress === 'stale' || progress === 'unanswered') && !exchange.request.idempotent) return false;
    if ((progress === 'stale' || progress === 'refused') && !this.#resent) {
      // The fault lies with the connection, so this does not count as a retry.
      this.#resent = true;
      this.#attemptAgain(upstream.admits(failed) ? failed : upstream.pick(this.#key), progress === 'stale');
      return true;
    }
    if (retry) {
      if (!this.#mayRetry(retry)) return false;
      this.#retry(retry);
      return true;
    }
    const next = this.#search().after(failed, cause);
    if (next) this.#attemptAgain(next, false);
    return next !== undefined;
  }

  #onTimeout(limit: number): void {
    const { exchange } = this;
    const { retry } = this.rule;
    const detail = `timeouts.backendRequest of ${limit} ms ran out`;
    const failure: Failure = { cause: 'http_response_timeout', detail };
    // A client that is slow to send or to read is not the endpoint's fault.
    if (exchange.status === 0 && this.awaitsBackend) this.#loaded?.failed(failure);
    this.cancel();
    if (retry && this.#mayRetry(retry)) this.#retry(retry);
    else exchange.fail(failure);
  }

  #mayRetry({ attempts }: Retry): boolean {
    return this.#retries < attempts && this.exchange.body.replayable;
  }

  /** Waits the base interval, doubled for each earlier retry, with up to a quarter more as jitter. */
  #retry({ backoff = DEFAULT_BACKOFF }: Retry): void {
    const delay = backoff * Math.min(2 ** this.#retries++, MAX_BACKOFF_FACTOR) * (1 + Math.random() / 4);
    this.#timer = setTimeout(() => this.#attemptAgain(this.#search().forRetry(this.exchange.endpoint), false), delay);
  }

  #search(): Failover {
    this.#failover ??= new Failover(this.#upstream, this.#key);
    return this.#failover;
  }

  #attemptAgain(endpoint: LiveEndpoint | undefined, fresh: boolean): void {
    try {
      this.#attempt(endpoint, fresh);
      this.#peer?.flush();
    } catch (error) {
      this.exchange.crash(error);
    }
  }

  #release(): void {
    if (this.#timer) clearTimeout(this.#timer);
    if (this.#loaded) this.#loaded.active--;
    this.#loaded = undefined;
    this.#peer = undefined;
    this.exchange.body.detach();
  }
}

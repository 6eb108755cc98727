import type { Headers } from '../../base/http/headers.ts';
import type { Response } from '../../base/http/message.ts';
import { retryBudgetFailure } from '../../table/backend-faults.ts';
import type { Failure } from '../../table/failure.ts';
import type { Listener } from '../../table/listener.ts';
import type { Pauses, Retry, Rule } from '../../table/route.ts';
import { sendContinue } from '../http/message/local-reply.ts';
import type { Peer, Progress, UpstreamListener } from '../http/message/peers.ts';
import type { Account } from '../memory/account.ts';
import type { ResolvedBackend } from '../routing/live-rule.ts';
import { ConnectionPool } from '../upstreams/connection-pool.ts';
import type { LiveEndpoint } from '../upstreams/endpoint.ts';
import { EndpointPicker } from '../upstreams/endpoint-picker.ts';
import type { SignIn } from '../upstreams/sign-ins.ts';
import type { Exchange } from './exchange.ts';

const DEFAULT_BACKOFF = 25;
const MAX_BACKOFF_FACTOR = 10;
/** How long a backend gets to answer `Expect: 100-continue`. Many ignore it, and Java's client would wait for ever. */
const CONTINUE_TIMEOUT = 800;
/** Under `Retry.only`, every other method counts as idempotent. */
const NOT_IDEMPOTENT: ReadonlySet<string> = new Set(['POST', 'PATCH', 'LOCK']);

/** Sends one request to its backend, retries where that is safe and allowed, and relays the response. */
export class Forwarding implements UpstreamListener {
  readonly sheds = 'request';
  readonly #picker: EndpointPicker;
  #peer: Peer | undefined;
  #deferred = false;
  #retries = 0;
  #resent = false;
  #responded = false;
  /** By `performance.now()`. Set only if the rule limits the time for retries. */
  #retryUntil: number | undefined = undefined;
  #continueTimer: NodeJS.Timeout | undefined;
  /** The endpoint's shared pool, in the current attempt. */
  #sharedPool: ConnectionPool | undefined;
  /** Set if the current attempt's connection may be signed in by NTLM or Negotiate. */
  #signIn: SignIn | undefined;
  /** The current attempt's timeout, or the backoff before the next. */
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly exchange: Exchange,
    private readonly rule: Rule,
    private readonly backend: ResolvedBackend,
    listener: Listener,
  ) {
    const { request, clientAddress } = exchange;
    this.#picker = new EndpointPicker(
      backend.upstream.forHost(request.hostname),
      listener,
      clientAddress,
      request,
      exchange,
    );
  }

  get account(): Account {
    return this.backend.account;
  }

  get inAttempt(): boolean {
    return this.#peer !== undefined;
  }

  get keepsChunks(): boolean {
    return this.exchange.holdsResponse;
  }

  /** Whether we are waiting for the backend: to have a slot, respond, read more of the body, or send 100 Continue. */
  get waitingOnBackend(): boolean {
    const { body, request } = this.exchange;
    if (body.ended || body.blocked || this.#picker.queued) return true;
    return body.bytes === 0 && request.awaitsContinue;
  }

  /** Which of the rule's pauses applies to the current attempt. None does while a filter or an upload holds it up. */
  get awaited(): keyof Omit<Pauses, 'byDefault'> | undefined {
    const { body, request, answered } = this.exchange;
    if (this.#responded && !answered) return undefined;
    if (body.blocked) return 'send';
    // A gRPC stream may be quiet in both directions before its response has begun.
    return answered || request.isGrpc || this.waitingOnBackend ? 'read' : undefined;
  }

  /** `sticky` is a session's endpoint. If that is unhealthy, the session moves within its backend, unless it is `pinned`. */
  start(sticky: LiveEndpoint | undefined, pinned = false): void {
    const { request, downstream, signIns } = this.exchange;
    if (request.awaitsContinue) {
      // If a filter has removed the header, the backend has no reason to answer it.
      const delay = request.headers.get('expect') === undefined ? 0 : CONTINUE_TIMEOUT;
      this.#continueTimer = setTimeout(sendContinue, delay, request, downstream);
    }
    const picker = this.#picker;
    const { upstream } = picker;
    if (pinned) picker.pinned = sticky;
    const within = this.rule.retry?.only?.within;
    if (within) this.#retryUntil = performance.now() + within;
    this.#signIn = signIns.take(upstream, request);
    upstream.countRequest();
    const preferred = this.#signIn?.endpoint ?? sticky;
    if (!upstream.resolving && picker.takeSlot()) this.#attempt(picker.pick(preferred), false);
    else this.#startLater(preferred);
  }

  /** Apart from `start`, so that only a request that waits pays for the closure. */
  #startLater(preferred: LiveEndpoint | undefined): void {
    this.#attemptInTurn(() => this.#picker.pick(preferred));
  }

  /** Waits for the upstream's addresses and for a slot. The endpoint is picked last, as it may have changed by then. */
  #attemptInTurn(pick: () => LiveEndpoint | undefined): void {
    const { exchange } = this;
    const picker = this.#picker;
    this.#deferred = picker.upstream.defer(() => this.#deferred && this.#attemptInTurn(pick));
    if (this.#deferred) return;
    const proceed = (refusal?: Failure): void => {
      exchange.resetIdleTimer();
      if (refusal) exchange.fail(refusal);
      else this.#attemptAgain(pick(), false);
    };
    if (picker.takeSlot()) this.#attemptAgain(pick(), false);
    else picker.waitForSlot(proceed);
  }

  #attempt(endpoint: LiveEndpoint | undefined, newConnection: boolean): void {
    const { exchange } = this;
    exchange.endpoint = endpoint;
    const pool = this.#picker.begin(endpoint);
    if (!(pool instanceof ConnectionPool)) {
      exchange.fail(pool);
      return;
    }
    exchange.probe?.onAttempt();
    if (this.rule.pauses) exchange.resetIdleTimer();
    this.#sharedPool = pool;
    this.#signIn = exchange.signIns.forAttempt(this.#signIn, exchange.request, this.#picker, pool);
    this.#peer = (this.#signIn?.pool ?? pool).sendUnchecked(
      exchange.request,
      this.#picker.upstream.protocolFor(this.backend.protocol),
      this,
      newConnection,
    );
    const limit = this.rule.timeouts?.backendRequest;
    if (limit) this.#timer = setTimeout(() => this.onTimeout(`timeouts.backendRequest of ${limit} ms expired`), limit);
    exchange.body.attach(this.#peer);
    if (!exchange.body.blocked && !exchange.body.ended) exchange.body.resume();
  }

  resume(): void {
    this.#peer?.resume();
  }

  shed(): void {
    this.exchange.shed();
  }

  cancel(): void {
    if (this.#continueTimer) clearTimeout(this.#continueTimer);
    this.#abortAttempt();
  }

  #abortAttempt(): void {
    const peer = this.#peer;
    this.#deferred = false;
    this.#release();
    this.#picker.abort(peer);
  }

  onInterim(response: Response): void {
    const { request, downstream } = this.exchange;
    if (response.status === 100) sendContinue(request, downstream);
    else downstream.interim(response);
  }

  onResponse(response: Response): void {
    const { retry } = this.rule;
    this.#picker.answered(response.status);
    this.exchange.probe?.onBackendResponse();
    if (retry?.codes.includes(response.status) && this.#mayRetry(retry) && this.#mayRepeat(retry)) {
      this.#abortAttempt();
      this.#retryAfterBackoff(retry, `status ${response.status}`);
      return;
    }
    this.#responded = true;
    if (this.#continueTimer) clearTimeout(this.#continueTimer);
    if (response.status === 101) {
      clearTimeout(this.#timer);
      // RFC 9110, 7.8: a 100 that is due comes first.
      sendContinue(this.exchange.request, this.exchange.downstream);
    }
    const { request, signIns } = this.exchange;
    this.#signIn ??= signIns.adoptIfChallenged(request, response, this.#picker, this.#sharedPool, this.#peer);
    if (this.#signIn) this.#signIn.reusable = signIns.mayKeep(request, response);
    this.exchange.body.dropBuffer();
    try {
      this.exchange.respond(response);
    } catch (error) {
      this.exchange.failWithException(error);
    }
  }

  onData(chunk: Buffer): void {
    if (!this.exchange.write(chunk)) this.#peer?.pause();
  }

  onFlush(): void {
    this.exchange.downstream.flush();
  }

  onEnd(trailers: Headers | undefined): void {
    if (this.#signIn?.reusable) {
      this.exchange.signIns.keep(this.#signIn);
      this.#signIn = undefined;
    }
    this.#release();
    this.#picker.end();
    this.exchange.end(trailers);
  }

  onDrain(): void {
    this.exchange.body.blocked = false;
    this.exchange.resetIdleTimer();
    this.exchange.body.resume();
  }

  onFailure(failure: Failure, progress: Progress): void {
    this.#picker.failed(failure, progress);
    this.#release();
    if (this.#retryIfSafe(failure, progress)) return;
    this.#picker.end();
    this.exchange.fail(failure);
  }

  /** Starts another attempt if the backend cannot have processed the request, or the request is idempotent. */
  #retryIfSafe({ cause, detail }: Failure, progress: Progress): boolean {
    const { exchange } = this;
    const { retry } = this.rule;
    const picker = this.#picker;
    const only = retry?.only;
    if (progress === 'sent' || (retry?.attempts === 0 && !only) || !exchange.body.replayable) return false;
    const repeatable = only ? this.#mayRepeat(retry) : exchange.request.idempotent;
    if ((progress === 'stale' || progress === 'unanswered') && !repeatable) return false;
    if ((progress === 'stale' || progress === 'refused') && !this.#resent) {
      // The connection failed, not the endpoint, so this does not count as a retry.
      this.#resent = true;
      this.#attemptAgain(picker.pick(picker.endpoint), progress === 'stale');
      return true;
    }
    if (retry) {
      if (!this.#mayRetry(retry)) return false;
      if (only && !(cause === 'connection_timeout' ? only.timeouts : only.errors)) return false;
      this.#retryAfterBackoff(retry, detail);
      return true;
    }
    const next = picker.pickAfterFailure(cause);
    if (next) this.#attemptAgain(next, false);
    return next !== undefined;
  }

  /** The current attempt has taken too long. */
  onTimeout(detail: string): void {
    const { exchange } = this;
    const { retry } = this.rule;
    const failure: Failure = { cause: 'http_response_timeout', detail };
    // A client that is slow to send or to read is not the endpoint's fault.
    if (this.waitingOnBackend) this.#picker.failed(failure, 'sent');
    this.#abortAttempt();
    const wanted = retry?.only ? retry.only.timeouts && this.#mayRepeat(retry) : true;
    if (retry && wanted && this.#mayRetry(retry)) this.#retryAfterBackoff(retry, detail);
    else exchange.fail(failure);
  }

  #mayRetry({ attempts }: Retry): boolean {
    if (this.#retryUntil !== undefined && performance.now() >= this.#retryUntil) return false;
    return this.#retries < attempts && this.exchange.body.replayable;
  }

  /** Whether the rule lets this request be sent again after a backend may have acted on it. */
  #mayRepeat({ only }: Retry): boolean {
    return !only || only.nonIdempotent || !NOT_IDEMPOTENT.has(this.exchange.request.method);
  }

  /** Exponential backoff, with up to 25% jitter. Others may use the slot meanwhile. */
  #retryAfterBackoff({ backoff = DEFAULT_BACKOFF }: Retry, failed: string): void {
    const picker = this.#picker;
    picker.end();
    if (!picker.upstream.tryRetry()) {
      this.exchange.fail(retryBudgetFailure(failed));
      return;
    }
    const delay = backoff * Math.min(2 ** this.#retries++, MAX_BACKOFF_FACTOR) * (1 + Math.random() / 4);
    this.#timer = setTimeout(() => this.#attemptInTurn(() => picker.pickForRetry()), delay);
  }

  #attemptAgain(endpoint: LiveEndpoint | undefined, newConnection: boolean): void {
    try {
      this.#attempt(endpoint, newConnection);
      this.#peer?.flush();
    } catch (error) {
      this.exchange.failWithException(error);
    }
  }

  #release(): void {
    if (this.#timer) clearTimeout(this.#timer);
    this.#peer = undefined;
    this.#signIn?.pool.retire();
    this.#signIn = undefined;
    this.exchange.body.detach();
  }
}

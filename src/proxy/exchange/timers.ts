import { UNKNOWN_LENGTH } from '../../base/http/message.ts';
import type { Pauses, Rule } from '../../table/route.ts';
import { errorReply } from '../http/message/local-reply.ts';
import type { Network } from '../network/network.ts';
import { TICK, UNWATCHED, type Watched } from '../network/watchdog.ts';
import type { Exchange } from './exchange.ts';

/** A client that half-closes during its response has most likely gone. It is served for as long as bytes keep flowing. */
const HALF_CLOSED_TIMEOUT = 1_000;

/** The time limits of one exchange, apart from those of each attempt. */
export class ExchangeTimers implements Watched {
  deadline = 0;
  slot = UNWATCHED;
  #idleTimeout: number;
  #pauses: Pauses | undefined = undefined;
  /** The shortest of the idle limit and the pauses. Which of them applies is looked at only once this has passed. */
  #shortestLimit: number;
  /** Whether the rule has `timeouts`, which say how long its backend may take. */
  #ruleLimitsBackend = false;
  /** Whether a policy set the idle limit. It then holds beside the rule's timeouts, and in a tunnel. */
  #setByPolicy = false;
  #halfClosed = false;
  #requestTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly exchange: Exchange,
    private readonly context: Pick<Network, 'limits' | 'watchdog'>,
  ) {
    this.#idleTimeout = context.limits.idleTimeout;
    this.#shortestLimit = this.#idleTimeout;
  }

  start(): void {
    this.onProgress();
    this.context.watchdog.watch(this);
  }

  onProgress(): void {
    this.deadline = this.context.watchdog.now + this.#shortestLimit;
  }

  /** `idleTimeout` is a policy's. */
  onRule({ timeouts, pauses }: Rule, idleTimeout: number | undefined): void {
    if (idleTimeout !== undefined) this.#usePolicyLimit(idleTimeout);
    if (pauses || this.#pauses) this.#usePauses(pauses?.byDefault && idleTimeout !== undefined ? undefined : pauses);
    this.#ruleLimitsBackend = (timeouts?.request ?? timeouts?.backendRequest) !== undefined;
    if (!timeouts?.request) return;
    const detail = `timeouts.request of ${timeouts.request} ms expired`;
    const expire = (): void => this.exchange.fail({ cause: 'http_response_timeout', detail });
    this.#requestTimer = setTimeout(expire, timeouts.request);
  }

  #usePolicyLimit(idleTimeout: number): void {
    // A connection with a long limit, or none, must still end when its client has vanished.
    if (idleTimeout === 0 || idleTimeout > this.#idleTimeout) this.exchange.client.enableKeepAlive();
    this.#setByPolicy = true;
    this.#setIdleTimeout(idleTimeout || Number.POSITIVE_INFINITY);
  }

  #usePauses(pauses: Pauses | undefined): void {
    if (pauses && pauses.read > this.#idleTimeout) this.exchange.client.enableKeepAlive();
    this.#pauses = pauses;
    this.#setIdleTimeout(this.#idleTimeout);
  }

  #setIdleTimeout(limit: number): void {
    const pauses = this.#pauses;
    this.#idleTimeout = limit;
    this.#shortestLimit = pauses ? Math.min(limit, pauses.read, pauses.send) : limit;
    this.onProgress();
  }

  /** The rule's timeouts do not apply to a tunnel. */
  onTunnel(): void {
    clearTimeout(this.#requestTimer);
    this.#requestTimer = undefined;
    this.#ruleLimitsBackend = false;
    if (!this.#setByPolicy) this.#setIdleTimeout(this.context.limits.tunnelIdleTimeout);
  }

  onHalfClose(): void {
    this.#halfClosed = true;
    this.#setIdleTimeout(HALF_CLOSED_TIMEOUT);
  }

  onDeadline(): void {
    const { exchange } = this;
    const pauses = this.#pauses;
    const awaited = pauses && exchange.inAttempt && !this.#halfClosed ? exchange.forwarding?.awaited : undefined;
    if (pauses && awaited) {
      if (!this.#quietFor(pauses[awaited])) return;
      // A retry or an error page follows, and gets its own time.
      this.onProgress();
      const what = awaited === 'read' ? 'sent nothing' : 'took none of the request body';
      exchange.forwarding?.onTimeout(`the backend ${what} for ${pauses[awaited]} ms`);
    } else if (this.#quietFor(this.#idleTimeout)) {
      this.#onIdle();
    }
  }

  /** Only for when the deadline has passed. */
  #quietFor(limit: number): boolean {
    return (
      this.context.watchdog.now - TICK - this.deadline >= limit - this.#shortestLimit || limit === this.#shortestLimit
    );
  }

  #onIdle(): void {
    const { exchange } = this;
    if (this.#halfClosed) {
      exchange.downstream.abort();
      exchange.onClose();
    } else if (this.#coveredByRule && !this.#setByPolicy) {
      // The rule's timeouts cover this state, unless they are `0s`. Only a client that has vanished ends it then.
      exchange.client.enableKeepAlive();
      this.onProgress();
    } else if (exchange.waitingForRequestBody) {
      exchange.reply(
        errorReply(408, 'http_request_error', 'the request body stalled', 'timed out reading the request body'),
      );
    } else {
      const detail = `no data was sent or received for ${this.#idleTimeout} ms`;
      exchange.fail({ cause: 'http_response_timeout', detail });
    }
  }

  get #coveredByRule(): boolean {
    if (this.#requestTimer) return true;
    return this.#ruleLimitsBackend && this.exchange.inAttempt && !this.#uploadStalled;
  }

  /** A body of unknown length may be a stream, which is free to be quiet. */
  get #uploadStalled(): boolean {
    const { request, waitingForRequestBody, answered } = this.exchange;
    return waitingForRequestBody && !answered && request.length !== UNKNOWN_LENGTH;
  }

  stop(): void {
    if (this.#requestTimer) clearTimeout(this.#requestTimer);
    this.context.watchdog.unwatch(this);
  }
}

import type { Request } from '../../base/http/request.ts';
import { BACKEND_FAILURES, connectionFault, noEndpointFault } from '../../table/backend-faults.ts';
import type { Cause, Failure } from '../../table/failure.ts';
import type { Listener } from '../../table/listener.ts';
import type { VariableSource } from '../../table/variables.ts';
import type { Peer, Progress } from '../http/message/peers.ts';
import type { ConnectionPool } from './connection-pool.ts';
import type { LiveEndpoint } from './endpoint.ts';
import type { Waiter } from './request-slots.ts';
import type { LiveUpstream } from './upstream.ts';

/** A refused connection is quick and harmless. Any other failure took time, or may have been caused by the request. */
const REFUSAL_COST = 1;
const FAILURE_COST = 4;
const FAILOVER_BUDGET = 12;

/**
 * Picks the endpoints for one request, connection or flow, and keeps their load and health counts. Everything that
 * sends traffic to an upstream goes through one: choose an endpoint, `begin`, report `answered` or `failed`, and `end`.
 * It holds one of the upstream's slots until `end`, so a failover keeps its place under `maxRequests`.
 */
export class EndpointPicker {
  /** The endpoint of the current or last attempt. */
  endpoint: LiveEndpoint | undefined = undefined;
  /** Gets every attempt, whatever its health, for as long as the upstream lists it. */
  pinned: LiveEndpoint | undefined = undefined;
  /** For a consistent hash. */
  readonly #key: string | undefined;
  #state: 'idle' | 'waiting' | 'answered' = 'idle';
  #tried: LiveEndpoint[] | undefined = undefined;
  #failoverCost = 0;
  #hasSlot = false;
  #waiter: Waiter | undefined = undefined;

  constructor(
    readonly upstream: LiveUpstream,
    private readonly listener: Listener,
    clientAddress: string,
    request?: Request,
    variables?: VariableSource,
  ) {
    this.#key = upstream.hashKey(request, clientAddress, variables);
  }

  /** Whether it is in the upstream's queue. */
  get queued(): boolean {
    return this.#waiter !== undefined;
  }

  /** False if the upstream is at its `maxRequests`. A UDP flow needs no slot, as it outlasts its work by a minute. */
  takeSlot(): boolean {
    if (this.#hasSlot || this.listener.protocol === 'UDP') return true;
    this.#hasSlot = this.upstream.slots.take();
    return this.#hasSlot;
  }

  /** After `takeSlot` has failed. Unless `end` comes first, `done` is called once it has a slot, or is refused. */
  waitForSlot(done: (refusal?: Failure) => void): void {
    this.#waiter = this.upstream.slots.wait((refusal) => {
      this.#waiter = undefined;
      this.#hasSlot = !refusal;
      done(refusal);
    });
  }

  /** `preferred` is kept for as long as it is as healthy as any other. */
  pick(preferred?: LiveEndpoint): LiveEndpoint | undefined {
    if (this.pinned?.retired === false) return this.pinned;
    return preferred && this.upstream.admits(preferred) ? preferred : this.upstream.pick(this.#key);
  }

  /** An endpoint that has not been tried, unless twelve have refused or three have failed in other ways. */
  pickAfterFailure(cause: Cause): LiveEndpoint | undefined {
    this.#failoverCost += cause === 'connection_refused' ? REFUSAL_COST : FAILURE_COST;
    return this.#failoverCost < FAILOVER_BUDGET ? this.#pickUntried() : undefined;
  }

  /** For a retry that the rule asks for. Only an endpoint's failure leads to a backup, and a status is none unless it ejects. */
  pickForRetry(): LiveEndpoint | undefined {
    const last = this.endpoint;
    const other = this.#pickUntried();
    return other?.usable && last && last.fails > 0 ? other : this.pick(other);
  }

  /** Starts an attempt, which counts as load on `endpoint`. Returns its pool, or the reason that it cannot start. */
  begin(endpoint: LiveEndpoint | undefined): ConnectionPool | Failure {
    const { upstream, listener } = this;
    this.endpoint = endpoint;
    if (!endpoint) return BACKEND_FAILURES[noEndpointFault(upstream.key, upstream.spec)];
    const fault = connectionFault(upstream.spec, listener);
    if (fault) return BACKEND_FAILURES[fault];
    const pool = endpoint.pool(upstream.tlsOptions(listener));
    if (!this.takeSlot()) return upstream.slots.refuse();
    endpoint.active++;
    this.#state = 'waiting';
    return pool;
  }

  /** The endpoint responded. A later failure of this attempt does not count towards an ejection. */
  answered(status?: number): void {
    if (this.#state === 'idle') return;
    this.#state = 'answered';
    if (status && this.upstream.spec?.ejectOn?.includes(status)) this.endpoint?.failedWithStatus(status);
    else this.endpoint?.succeeded();
  }

  /** For a UDP flow, where each datagram awaits an answer of its own. */
  sentMore(): void {
    if (this.#state === 'answered') this.#state = 'waiting';
  }

  /** Ends the attempt but keeps the slot, and counts the failure towards an ejection if it is the endpoint's. */
  failed(failure: Failure, progress: Progress): void {
    // A healthy backend closes idle connections, refuses streams while it shuts down, and resets those it gives up on.
    const routine = progress === 'stale' || progress === 'refused' || failure.streamReset !== undefined;
    // Running out of sockets is not the endpoint's fault.
    const local = failure.cause === 'connection_limit_reached';
    if (this.#state === 'waiting' && !routine && !local) this.endpoint?.failed(failure);
    this.#endAttempt();
  }

  /** Ends the attempt, if there is one, and gives up the slot or the place in the queue. */
  end(): void {
    this.#endAttempt();
    if (this.#hasSlot) this.upstream.slots.release();
    this.#hasSlot = false;
    this.#waiter?.leave();
    this.#waiter = undefined;
  }

  /** Aborts the attempt on `peer`, and ends. A backend may work on regardless, so its slot stays taken until it stops. */
  abort(peer: Peer | undefined): void {
    if (peer?.withdraw && this.#hasSlot && this.upstream.spec?.limit) this.#withdraw(peer);
    else peer?.abort();
    this.end();
  }

  #withdraw(peer: Peer): void {
    const { slots } = this.upstream;
    this.#hasSlot = false;
    peer.withdraw?.(() => slots.release());
  }

  #endAttempt(): void {
    if (this.#state !== 'idle' && this.endpoint) this.endpoint.active--;
    this.#state = 'idle';
  }

  #pickUntried(): LiveEndpoint | undefined {
    const { endpoint } = this;
    if (!endpoint || this.pinned?.retired === false) return undefined;
    this.#tried ??= [];
    if (!this.#tried.includes(endpoint)) this.#tried.push(endpoint);
    return this.upstream.pickOther(this.#key, this.#tried);
  }
}

import type { Headers } from '../../../base/http/headers.ts';
import type { Response } from '../../../base/http/message.ts';
import type { Failure } from '../../../table/failure.ts';
import type { Filter } from '../../../table/filter.ts';
import type { Peer, Progress, UpstreamListener } from '../../http/message/peers.ts';
import type { BodyTap } from '../../http/message/request-body.ts';
import { type Account, Charge } from '../../memory/account.ts';
import { REQUEST_BYTES } from '../../memory/costs.ts';
import type { Network } from '../../network/network.ts';
import { UNWATCHED, type Watched } from '../../network/watchdog.ts';
import { TrafficSplit } from '../../upstreams/balancing/traffic-split.ts';
import { ConnectionPool } from '../../upstreams/connection-pool.ts';
import { EndpointPicker } from '../../upstreams/endpoint-picker.ts';
import type { FilterScope, LiveFilter } from '../filter.ts';

/** Nobody waits for a copy, so it times out sooner than a real request. */
const IDLE_TIMEOUT = 30_000;

/** Copies the request as it stands at this filter. A copy that cannot keep up is dropped. */
export function mirrorFilter(filter: Extract<Filter, { type: 'mirror' }>, scope: FilterScope): LiveFilter {
  const { network } = scope;
  const target = scope.upstream(filter.target.upstream);
  const split = new TrafficSplit([filter.numerator, Math.max(0, filter.denominator - filter.numerator)]);
  const inFlight = new Set<MirroredRequest>();
  return {
    onRequest({ request, listener, body, clientAddress, account }) {
      if (split.next() !== 0 || request.upgrade !== undefined) return undefined;
      if (!listener || inFlight.size >= network.limits.mirrorRequests || !account.allows('mirror')) return undefined;
      const picker = new EndpointPicker(target.forHost(request.hostname), listener, clientAddress, request);
      const pool = picker.begin(picker.pick());
      if (!(pool instanceof ConnectionPool)) return undefined;
      const protocol = picker.upstream.protocolFor(filter.target.protocol);
      const send = (copy: UpstreamListener): Peer => pool.send(request, protocol, copy, false);
      body.tap(new MirroredRequest(send, account, picker, inFlight, network));
      return undefined;
    },
  };
}

/** Without a `picker`, it goes to no upstream of the table. */
export class MirroredRequest implements BodyTap, UpstreamListener, Watched {
  readonly keepsChunks = false;
  readonly sheds = 'mirror';
  deadline = 0;
  slot = UNWATCHED;
  #peer: Peer | undefined;
  /** Bytes written since the backend last drained. */
  #backlog = 0;
  readonly #charge: Charge;

  constructor(
    send: (listener: UpstreamListener) => Peer,
    readonly account: Account,
    private readonly picker: EndpointPicker | undefined,
    private readonly inFlight: Set<MirroredRequest>,
    private readonly network: Network,
  ) {
    this.#peer = send(this);
    this.#charge = new Charge(account, this);
    this.#charge.set(REQUEST_BYTES);
    this.#resetIdleTimer();
    inFlight.add(this);
    network.watchdog.watch(this);
  }

  write(chunk: Buffer): boolean {
    this.#resetIdleTimer();
    if (this.#peer?.write(chunk) === false) this.#backlog += chunk.length;
    if (this.#backlog > this.network.limits.mirrorBufferBytes) this.abort();
    return true;
  }

  flush(): void {
    this.#peer?.flush();
  }

  end(trailers?: Headers): void {
    this.#peer?.end(trailers);
  }

  abort(): void {
    if (this.picker) this.picker.abort(this.#peer);
    else this.#peer?.abort();
    this.onEnd();
  }

  shed(): void {
    this.abort();
  }

  onDeadline(): void {
    this.abort();
  }

  onDrain(): void {
    this.#backlog = 0;
  }

  onResponse({ status }: Response): void {
    this.picker?.answered(status);
  }

  onInterim(): void {}
  onData(): void {}
  onFlush(): void {}

  onEnd(): void {
    this.#peer = undefined;
    this.#charge.set(0);
    this.inFlight.delete(this);
    this.picker?.end();
    this.network.watchdog.unwatch(this);
  }

  onFailure(failure: Failure, progress: Progress): void {
    this.picker?.failed(failure, progress);
    this.network.log.debug(failure, 'a mirrored request failed');
    this.onEnd();
  }

  #resetIdleTimer(): void {
    this.deadline = this.network.watchdog.now + IDLE_TIMEOUT;
  }
}

import type { Headers } from '../../../base/http/headers.ts';
import type { Failure, Progress } from '../../../table/failure.ts';
import type { Filter } from '../../../table/filter.ts';
import type { ProxyContext } from '../../context.ts';
import type { Peer, UpstreamListener } from '../../http/message/peers.ts';
import type { BodyTap } from '../../http/message/request-body.ts';
import { UNWATCHED, type Watched } from '../../network/watchdog.ts';
import { Shares } from '../../upstreams/balancing/shares.ts';
import type { LiveEndpoint } from '../../upstreams/endpoint.ts';
import type { FilterScope, LiveFilter } from '../filter.ts';

/** Nobody waits for a copy, so it gets less patience than a real request. */
const IDLE_TIMEOUT = 30_000;

/** Copies the request as it stands at this filter. A copy that cannot keep up is dropped. */
export function mirrorFilter(filter: Extract<Filter, { type: 'mirror' }>, scope: FilterScope): LiveFilter {
  const { context } = scope;
  const target = scope.upstream(filter.target.upstream);
  const shares = new Shares([filter.numerator, Math.max(0, filter.denominator - filter.numerator)]);
  const copies = new Set<Copy>();
  return {
    onRequest({ request, listener, body, clientAddress }) {
      if (shares.next() !== 0 || request.upgrade !== undefined) return undefined;
      if (copies.size >= context.limits.mirrorRequests) return undefined;
      const upstream = target.forHost(request.hostname);
      const protocol = upstream.protocolFor(filter.target.protocol);
      const endpoint = upstream.pick(upstream.keyOf(request, clientAddress));
      const link = endpoint && listener && upstream.link(endpoint, listener);
      if (!link || !protocol) return undefined;
      body.tap(new Copy((copy) => link.send(request, protocol, copy, false), endpoint, copies, context));
      return undefined;
    },
  };
}

class Copy implements BodyTap, UpstreamListener, Watched {
  readonly keepsChunks = false;
  deadline = 0;
  slot = UNWATCHED;
  #peer: Peer | undefined;
  /** Bytes written since the backend last kept up. */
  #backlog = 0;

  constructor(
    send: (listener: UpstreamListener) => Peer,
    private readonly endpoint: LiveEndpoint,
    private readonly copies: Set<Copy>,
    private readonly context: ProxyContext,
  ) {
    this.#peer = send(this);
    this.#touch();
    copies.add(this);
    endpoint.active++;
    context.watchdog.watch(this);
  }

  write(chunk: Buffer): boolean {
    this.#touch();
    if (this.#peer?.write(chunk) === false) this.#backlog += chunk.length;
    if (this.#backlog > this.context.limits.mirrorBufferBytes) this.abort();
    return true;
  }

  flush(): void {
    this.#peer?.flush();
  }

  end(trailers?: Headers): void {
    this.#peer?.end(trailers);
  }

  abort(): void {
    this.#peer?.abort();
    this.onEnd();
  }

  onDeadline(): void {
    this.abort();
  }

  onDrain(): void {
    this.#backlog = 0;
  }

  onResponse(): void {
    this.endpoint.succeeded();
  }

  onInterim(): void {}
  onData(): void {}
  onFlush(): void {}

  onEnd(): void {
    this.#peer = undefined;
    if (this.copies.delete(this)) this.endpoint.active--;
    this.context.watchdog.forget(this);
  }

  onFailure(failure: Failure, progress: Progress): void {
    if (progress === 'unsent' || progress === 'unanswered') this.endpoint.failed(failure);
    this.context.log.debug(failure, 'a mirrored request failed');
    this.onEnd();
  }

  #touch(): void {
    this.deadline = this.context.watchdog.now + IDLE_TIMEOUT;
  }
}

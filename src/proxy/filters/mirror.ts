import type { Filter } from '../../table/filter.ts';
import type { ProxyContext } from '../context.ts';
import type { BodyTap } from '../exchange/request-body.ts';
import type { Failure } from '../message/failure.ts';
import type { Headers } from '../message/headers.ts';
import type { Peer, UpstreamListener } from '../message/peers.ts';
import { Shares } from '../routing/shares.ts';
import type { Watched } from '../watchdog.ts';
import type { FilterScope, LiveFilter } from './filter.ts';

/** Nobody waits for a copy, so it gets less patience than a real request. */
const IDLE_TIMEOUT = 30_000;

/** Copies the request as it stands at this filter. A copy that cannot keep up is dropped. */
export function mirrorFilter(filter: Extract<Filter, { type: 'mirror' }>, scope: FilterScope): LiveFilter {
  const { context } = scope;
  const upstream = scope.upstream(filter.target.upstream);
  const shares = new Shares([filter.numerator, Math.max(0, filter.denominator - filter.numerator)]);
  const copies = new Set<Copy>();
  return {
    onRequest({ request, listener, body }) {
      if (shares.next() !== 0 || request.upgrade !== undefined) return undefined;
      const endpoint = copies.size < context.limits.mirrorRequests ? upstream.pick() : undefined;
      const link = endpoint && listener && upstream.link(endpoint, listener);
      if (link) body.tap(new Copy((copy) => link.send(request, filter.target.protocol, copy, false), copies, context));
      return undefined;
    },
  };
}

class Copy implements BodyTap, UpstreamListener, Watched {
  deadline = 0;
  #peer: Peer | undefined;
  /** Bytes written since the backend last kept up. */
  #backlog = 0;

  constructor(
    send: (listener: UpstreamListener) => Peer,
    private readonly copies: Set<Copy>,
    private readonly context: ProxyContext,
  ) {
    this.#peer = send(this);
    this.#touch();
    copies.add(this);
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

  onInterim(): void {}
  onResponse(): void {}
  onData(): void {}
  onFlush(): void {}

  onEnd(): void {
    this.#peer = undefined;
    this.copies.delete(this);
    this.context.watchdog.forget(this);
  }

  onFailure({ cause, detail }: Failure): void {
    this.context.log.debug({ cause, detail }, 'a mirrored request failed');
    this.onEnd();
  }

  #touch(): void {
    this.deadline = this.context.watchdog.now + IDLE_TIMEOUT;
  }
}

import type { Headers } from '../../../base/http/headers.ts';
import type { Request } from '../../../base/http/request.ts';
import type { Filter } from '../../../table/filter.ts';
import { WELL_KNOWN_PORT } from '../../../table/url-edit.ts';
import type { Peer, UpstreamListener } from '../../http/message/peers.ts';
import { compact } from '../../memory/costs.ts';
import type { FilterScope, LiveFilter } from '../filter.ts';
import { HeaderWriter } from '../header-writer.ts';
import { DEFAULT_TIMEOUT } from '../plugins/outbound.ts';
import { MirroredRequest } from '../standard/mirror.ts';
import { compileDestination, copyRequest, type Destination, loops } from './destination.ts';
import { Origins } from './origins.ts';

/** Copies the request as it stands at this filter. A copy that cannot be sent, or cannot keep up, is dropped. */
export function mirrorUrlFilter(spec: Extract<Filter, { type: 'mirrorUrl' }>, scope: FilterScope): LiveFilter {
  const { network } = scope;
  const destinationOf = compileDestination(spec.url);
  const writer = new HeaderWriter({ set: spec.host ? [['host', spec.host]] : [] });
  const origins = new Origins(scope);
  const inFlight = new Set<MirroredRequest>();

  function send(request: Request, destination: Destination, listener: UpstreamListener): Peer {
    const peer = new PendingPeer(listener);
    origins
      .withPools(destination, DEFAULT_TIMEOUT, ([pool]) => {
        if (pool && !peer.aborted) peer.connect(pool.send(request, 'http1', listener, false));
      })
      .catch((error: unknown) => listener.onFailure({ cause: 'dns_error', detail: String(error) }, 'unsent'));
    return peer;
  }

  return {
    onRequest(exchange) {
      const { request, account } = exchange;
      if (request.upgrade !== undefined || inFlight.size >= network.limits.mirrorRequests) return undefined;
      const destination = account.allows('mirror') ? destinationOf(exchange) : undefined;
      if (!destination) return undefined;
      const copy = copyRequest(request, request.method, destination, (name) => spec.withBody || name !== 'trailer');
      if (destination.port !== WELL_KNOWN_PORT[destination.scheme]) copy.authority += `:${destination.port}`;
      if (writer.writeRequest(copy, exchange) || loops(copy)) return undefined;
      if (spec.withBody) ({ length: copy.length, hasBody: copy.hasBody } = request);
      const mirrored = new MirroredRequest((it) => send(copy, destination, it), account, undefined, inFlight, network);
      if (spec.withBody) exchange.body.tap(mirrored);
      else mirrored.end();
      return undefined;
    },
  };
}

/** Keeps a body until its host is resolved. It reports backpressure meanwhile, so the mirror's own limit bounds it. */
class PendingPeer implements Peer {
  aborted = false;
  #peer: Peer | undefined;
  readonly #chunks: Buffer[] = [];
  #ending: { trailers: Headers | undefined } | undefined;

  constructor(private readonly listener: UpstreamListener) {}

  connect(peer: Peer): void {
    this.#peer = peer;
    let writable = true;
    for (const chunk of this.#chunks.splice(0)) writable = peer.write(chunk);
    if (this.#ending) peer.end(this.#ending.trailers);
    else peer.flush();
    if (writable) this.listener.onDrain();
  }

  write(chunk: Buffer): boolean {
    if (this.#peer) return this.#peer.write(chunk);
    this.#chunks.push(compact(chunk));
    return false;
  }

  flush(): void {
    this.#peer?.flush();
  }

  end(trailers?: Headers): void {
    if (this.#peer) this.#peer.end(trailers);
    else this.#ending = { trailers };
  }

  abort(): void {
    this.aborted = true;
    this.#chunks.length = 0;
    this.#peer?.abort();
  }

  pause(): void {}
  resume(): void {}
}

import type { Request } from '../../base/http/request.ts';
import type { Target } from '../../table/route.ts';
import { Http1Pool } from '../http/http1/pool.ts';
import { Http2Pool } from '../http/http2/pool.ts';
import type { Peer, UpstreamListener } from '../http/message/peers.ts';
import type { Dialer } from '../network/dialer.ts';

/** The pooled connections to one endpoint under one TLS configuration. */
export class ConnectionPool {
  #http1: Http1Pool | undefined;
  #http2: Http2Pool | undefined;

  constructor(readonly dialer: Dialer) {}

  /** Sends the request headers; the caller writes and ends the body. `newConnection` bypasses pooled connections. */
  send(request: Request, protocol: Target['protocol'], listener: UpstreamListener, newConnection: boolean): Peer {
    // Only HTTP/1.1 can switch protocols.
    if (protocol === 'http2' && request.upgrade === undefined) {
      this.#http2 ??= new Http2Pool(this.dialer);
      return this.#http2.send(request, listener, newConnection);
    }
    this.#http1 ??= new Http1Pool(this.dialer);
    return this.#http1.send(request, listener, newConnection);
  }

  retire(): void {
    this.#http1?.retire();
    this.#http2?.retire();
  }
}

import type { Request } from '../../../base/http/request.ts';
import type { Dialer } from '../../network/dialer.ts';
import type { Peer, UpstreamListener } from '../message/peers.ts';
import { BackendSession, type SessionOwner } from './upstream-session.ts';

/** Until the backend says otherwise: the least that RFC 9113, 6.5.2 recommends. */
const ASSUMED_STREAMS = 100;

/** The HTTP/2 sessions to one endpoint: one, and more only while its streams do not suffice. */
export class Http2Pool implements SessionOwner {
  capacity = ASSUMED_STREAMS;
  readonly scheme: string;
  readonly #sessions = new Set<BackendSession>();

  constructor(private readonly dialer: Dialer) {
    this.scheme = dialer.secure ? 'https' : 'http';
  }

  send(request: Request, listener: UpstreamListener, fresh: boolean): Peer {
    if (!fresh) for (const session of this.#sessions) if (session.available) return session.send(request, listener);
    const session = new BackendSession(this.dialer, this);
    this.#sessions.add(session);
    return session.send(request, listener);
  }

  discard(session: BackendSession): void {
    this.#sessions.delete(session);
  }

  retire(): void {
    for (const session of this.#sessions) session.retire();
  }
}

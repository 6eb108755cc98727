import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type OutgoingHttpHeaders,
} from 'node:http2';
import type { ProxyContext } from '../context.ts';
import type { Failure, Progress } from '../message/failure.ts';
import { UNKNOWN_LENGTH } from '../message/message.ts';
import type { Peer, UpstreamListener } from '../message/peers.ts';
import type { Request } from '../message/request.ts';
import { connectFailure, type Dialer } from '../upstreams/dialer.ts';
import type { Watched } from '../watchdog.ts';
import { sendFields } from './fields.ts';
import { SESSION_WINDOW, sessionOptions } from './session-options.ts';
import { BACKEND_PROBE, SilentEndCheck } from './silent-end.ts';
import { Http2Upstream, type StreamOwner } from './upstream.ts';

/** Until the backend says otherwise: the least that RFC 9113, 6.5.2 recommends. */
const ASSUMED_STREAMS = 100;
/** Well short of where stream identifiers run out. */
const STREAMS_IN_A_LIFE = 2 ** 29;

/** How many streams an endpoint allows on a session. Its sessions share this, so that a new one need not guess. */
interface Capacity {
  streams: number;
}

class BackendSession implements StreamOwner, Watched {
  deadline = Number.POSITIVE_INFINITY;
  readonly #session: ClientHttp2Session;
  #connected = false;
  #error: Error | undefined;
  #open = 0;
  #finished = 0;
  /** After a GOAWAY, the last stream that the backend may have acted on. */
  #lastAccepted = Number.POSITIVE_INFINITY;

  constructor(
    private readonly dialer: Dialer,
    private readonly context: ProxyContext,
    private readonly capacity: Capacity,
    onClose: () => void,
  ) {
    const socket = dialer.dial({ alpn: 'h2' }, () => {
      this.#connected = true;
    });
    socket.allowHalfOpen = false;
    const session = connect('http://backend', { ...sessionOptions(context.limits), createConnection: () => socket });
    const note = (error: Error): void => {
      this.#error ??= error;
    };
    socket.prependListener('error', note);
    session.on('error', note);
    session.on('connect', () => session.destroyed || session.setLocalWindowSize(SESSION_WINDOW));
    session.on('remoteSettings', ({ maxConcurrentStreams }) => {
      capacity.streams = Math.max(1, Math.min(maxConcurrentStreams ?? ASSUMED_STREAMS, context.limits.streams));
    });
    session.on('goaway', (_code: number, lastStreamId: number) => {
      this.#lastAccepted = lastStreamId;
    });
    const check = new SilentEndCheck(session, socket, context.watchdog, BACKEND_PROBE);
    session.on('close', () => {
      context.watchdog.forget(check);
      context.watchdog.forget(this);
      onClose();
    });
    context.watchdog.watch(this);
    context.watchdog.watch(check);
    this.#session = session;
  }

  get available(): boolean {
    const { closed, destroyed } = this.#session;
    return !closed && !destroyed && this.#open < this.capacity.streams && this.#finished < STREAMS_IN_A_LIFE;
  }

  send(request: Request, listener: UpstreamListener): Peer {
    const own: OutgoingHttpHeaders = {
      ':method': request.method,
      ':scheme': this.dialer.secure ? 'https' : 'http',
      ':authority': request.authority,
      ':path': request.path + request.query,
    };
    if (request.length !== UNKNOWN_LENGTH) own['content-length'] = request.length;
    if (request.acceptsTrailers) own.te = 'trailers';
    const options = { endStream: !request.hasBody, waitForTrailers: request.mayHaveTrailers };
    const stream = sendFields(own, request.headers, (fields) => this.#session.request(fields, options));
    const upstream = new Http2Upstream(stream, request.method, this, listener);
    this.#open++;
    this.deadline = Number.POSITIVE_INFINITY;
    stream.on('close', () => {
      this.#finished++;
      if (--this.#open === 0) this.deadline = this.context.watchdog.now + this.context.limits.poolIdleTimeout;
    });
    return upstream;
  }

  diagnose(stream: ClientHttp2Stream, streamError: Error | undefined): [Failure, Progress] {
    const error = this.#error ?? streamError ?? new Error('the backend closed the stream');
    if (!this.#connected) return [connectFailure(error), 'unsent'];
    const failure: Failure = { cause: 'connection_terminated', detail: error.message };
    // RFC 9113, 8.7.
    if (
      stream.id === undefined ||
      stream.id > this.#lastAccepted ||
      stream.rstCode === constants.NGHTTP2_REFUSED_STREAM
    ) {
      return [failure, 'refused'];
    }
    if (!this.#session.destroyed) return [failure, 'sent'];
    return [failure, this.#finished > 0 ? 'stale' : 'unanswered'];
  }

  onDeadline(): void {
    this.#session.destroy();
  }

  /** Lets open streams finish. */
  close(): void {
    // Closing a session that is still connecting would cancel the streams that wait for it.
    if (this.#session.connecting) this.#session.once('connect', () => setImmediate(() => this.#session.close()));
    else this.#session.close();
  }
}

/** The HTTP/2 sessions to one endpoint: one, and more only while its streams do not suffice. */
export class Http2Pool {
  readonly #sessions = new Set<BackendSession>();
  readonly #capacity: Capacity = { streams: ASSUMED_STREAMS };

  constructor(
    private readonly dialer: Dialer,
    private readonly context: ProxyContext,
  ) {}

  send(request: Request, listener: UpstreamListener, fresh: boolean): Peer {
    if (!fresh) for (const session of this.#sessions) if (session.available) return session.send(request, listener);
    const session: BackendSession = new BackendSession(this.dialer, this.context, this.#capacity, () =>
      this.#sessions.delete(session),
    );
    this.#sessions.add(session);
    return session.send(request, listener);
  }

  retire(): void {
    for (const session of this.#sessions) session.close();
  }
}

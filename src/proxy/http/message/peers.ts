// All that an exchange knows of HTTP/1.1 and HTTP/2. After a 101, the tunnel's bytes flow as the two bodies.

import type { Headers } from '../../../base/http/headers.ts';
import type { ProtocolError, Response } from '../../../base/http/message.ts';
import type { Request } from '../../../base/http/request.ts';
import type { Failure } from '../../../table/failure.ts';

/** How far a failed request got, which decides whether it is safe to send again. */
export type Progress =
  /** No connection came about. */
  | 'unsent'
  /** An HTTP/2 backend said that it did not act on it, as one does while it goes away. */
  | 'refused'
  /** A pooled connection closed as it was reused. Most likely the backend never read the request. */
  | 'stale'
  /** A connection died before any byte of the response. The backend may have acted on the request. */
  | 'unanswered'
  | 'sent';

/** Takes a body. It may keep each chunk, so the giver must not reuse one. */
export interface BodySink {
  /** False asks the giver to pause until it is told of a drain. */
  write(chunk: Buffer): boolean;
  /** No more is at hand. Until then the sink may gather a head and chunks into one write. */
  flush(): void;
  /** Ends every message, even one without a body, and flushes it. */
  end(trailers?: Headers): void;
}

/** One side of one exchange. A connection may stand for it, so it must not be touched once the exchange is over. */
export interface Peer extends BodySink {
  pause(): void;
  resume(): void;
  /** Cuts the message short in a way that the peer cannot take for its end. Its listener hears no more. */
  abort(): void;
}

export interface PeerListener {
  onData(chunk: Buffer): void;
  onFlush(): void;
  onEnd(trailers: Headers | undefined): void;
  onDrain(): void;
}

/** The client's side. */
export interface Downstream extends Peer {
  /** If not, it is done with each chunk when `write` returns, and the giver may reuse it. */
  readonly keepsChunks: boolean;
  interim(response: Response): void;
  respond(response: Response): void;
}

export interface DownstreamListener extends PeerListener {
  /** Called once the protocol is ready for an answer, which may come during the call. */
  start(): void;
  /** The client will send no more. It may be waiting for its answer, or gone. */
  onHalfClose(): void;
  /** The request's body broke its framing. */
  onMalformed(detail: string): void;
  onClose(): void;
}

/** Takes the requests of one client connection. */
export interface RequestHandler {
  createExchange(request: Request, downstream: Downstream): DownstreamListener;
  /** Hears of what could not be read as a request. The protocol answers it. */
  onInvalidRequest(error: ProtocolError): void;
}

/** Hears from the backend's side, but never during the call that sent the request. */
export interface UpstreamListener extends PeerListener {
  /** If not, it is done with each chunk when `onData` returns. */
  readonly keepsChunks: boolean;
  onInterim(response: Response): void;
  onResponse(response: Response): void;
  onFailure(failure: Failure, progress: Progress): void;
}

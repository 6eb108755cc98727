// The interfaces that hide HTTP/1.1 and HTTP/2 from an exchange. After a 101, tunnel bytes flow as the two bodies.

import type { Headers } from '../../../base/http/headers.ts';
import type { ProtocolError, Response } from '../../../base/http/message.ts';
import type { Request } from '../../../base/http/request.ts';
import type { Failure } from '../../../table/failure.ts';
import type { Payer } from '../../memory/account.ts';

/** How far a failed request got, which decides whether it is safe to send again. */
export type Progress =
  /** No connection was established. */
  | 'unsent'
  /** An HTTP/2 backend refused the stream unprocessed, as it does after a GOAWAY. */
  | 'refused'
  /** A pooled connection closed as it was reused. Most likely the backend never read the request. */
  | 'stale'
  /** A connection died before any byte of the response. The backend may have acted on the request. */
  | 'unanswered'
  | 'sent';

/** Receives a body. It may retain each chunk, so the caller must not reuse one. */
export interface BodySink {
  /** Backpressure: false asks the caller to pause until `onDrain`. */
  write(chunk: Buffer): boolean;
  /** No more data is available for now. Until this call, the sink may combine headers and chunks into one write. */
  flush(): void;
  /** Ends every message, even one without a body, and flushes it. */
  end(trailers?: Headers): void;
}

/** One side of one exchange. It may be a reusable connection, so it must not be used after the exchange ends. */
export interface Peer extends BodySink {
  pause(): void;
  resume(): void;
  /** Aborts the message so that it cannot look complete. The listener gets no further calls. */
  abort(): void;
  /** Like `abort`, and calls `onStopped` once the other side has stopped working on it. Only where a protocol shows that. */
  withdraw?(onStopped: () => void): void;
}

/** It pays for the memory of its connection or stream. */
export interface PeerListener extends Payer {
  onData(chunk: Buffer): void;
  onFlush(): void;
  onEnd(trailers: Headers | undefined): void;
  onDrain(): void;
}

/** The client's side. It is done with each chunk when `write` returns, so the caller may reuse the chunk. */
export interface Downstream extends Peer {
  interim(response: Response): void;
  respond(response: Response): void;
  /** The listener's account has changed. */
  onAccountChange(): void;
  /** `cancelled` passes on a backend's cancellation, where the protocol can tell that from an error. */
  abort(cancelled?: boolean): void;
}

export interface DownstreamListener extends PeerListener {
  /** Called once the protocol is ready for a response, which may be sent during the call. */
  start(): void;
  /** The client stopped sending after its response had begun. It may still be reading, or gone. */
  onHalfClose(): void;
  /** The request body's framing is invalid. */
  onMalformed(detail: string): void;
  onClose(): void;
}

/** Takes the requests of one client connection. */
export interface RequestHandler {
  createExchange(request: Request, downstream: Downstream, headBytes: number): DownstreamListener;
  /** Called for a request that could not be parsed. The protocol sends the error response. */
  onInvalidRequest(error: ProtocolError): void;
}

/** Receives the backend's response. It is never called synchronously from the call that sent the request. */
export interface UpstreamListener extends PeerListener {
  /** If false, it is done with each chunk when `onData` returns. */
  readonly keepsChunks: boolean;
  onInterim(response: Response): void;
  onResponse(response: Response): void;
  onFailure(failure: Failure, progress: Progress): void;
}

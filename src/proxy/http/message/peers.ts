// All that an exchange knows of HTTP/1.1 and HTTP/2. After a 101, the tunnel's bytes flow as the two bodies.

import type { Headers } from '../../../base/http/headers.ts';
import type { Response } from '../../../base/http/message.ts';
import type { Failure, Progress } from '../../../table/failure.ts';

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
  /** The client will send no more. It may be waiting for its answer, or gone. */
  onHalfClose(): void;
  /** The request's body broke its framing. */
  onMalformed(detail: string): void;
  onClose(): void;
}

/** Hears from the backend's side, but never during the call that sent the request. */
export interface UpstreamListener extends PeerListener {
  /** If not, it is done with each chunk when `onData` returns. */
  readonly keepsChunks: boolean;
  onInterim(response: Response): void;
  onResponse(response: Response): void;
  onFailure(failure: Failure, progress: Progress): void;
}

import type { Headers } from '../../base/http/headers.ts';
import type { Response } from '../../base/http/message.ts';

/**
 * Takes over a response on its way to the client, filters included, so that it can be held or changed as it streams.
 * It passes the result to the exchange's `sendHead`, `sendChunk` and `sendEnd`.
 */
export interface Detour {
  /** A second response replaces one whose head has not been sent. */
  respond(response: Response, counted: number): void;
  write(chunk: Buffer): boolean;
  end(trailers: Headers | undefined): void;
  onDrain(): void;
  /** The exchange is over. */
  close(): void;
}

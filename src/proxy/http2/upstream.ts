import { type ClientHttp2Stream, constants, type IncomingHttpHeaders, type IncomingHttpStatusHeader } from 'node:http2';
import { addAbortSignal } from 'node:stream';
import type { Failure, Progress } from '../message/failure.ts';
import type { Headers } from '../message/headers.ts';
import { allowsBody, type Response, UNKNOWN_LENGTH } from '../message/message.ts';
import type { UpstreamListener } from '../message/peers.ts';
import { readFields } from './fields.ts';
import { StreamPeer } from './stream-peer.ts';

type ResponseFields = IncomingHttpHeaders & IncomingHttpStatusHeader;

export interface StreamOwner {
  /** Why a stream closed before its response did, and how far its request got. */
  diagnose(stream: ClientHttp2Stream, error: Error | undefined): [Failure, Progress];
}

/** One stream to an HTTP/2 backend. */
export class Http2Upstream extends StreamPeer<ClientHttp2Stream, UpstreamListener> {
  #heard = false;

  constructor(stream: ClientHttp2Stream, method: string, owner: StreamOwner, listener: UpstreamListener) {
    super(stream);
    this.listener = listener;
    stream.on('headers', (fields: ResponseFields, _flags: number, raw: string[]) => {
      this.#heard = true;
      this.listener?.onInterim(readResponse(fields, raw, false));
    });
    stream.on('response', (fields: ResponseFields, flags: number, raw: string[]) => {
      const ended = (flags & constants.NGHTTP2_FLAG_END_STREAM) !== 0;
      const response = readResponse(fields, raw, !ended && allowsBody(method, fields[':status'] ?? 0));
      this.#heard = true;
      this.listener?.onResponse(response);
      if (response.hasBody) {
        this.readBody();
        this.listener?.onFlush();
      } else {
        stream.resume();
        this.bodyEnded(undefined);
      }
    });
    stream.on('close', () => {
      if (!this.listener) return;
      const [failure, progress] = owner.diagnose(stream, this.error);
      this.release()?.onFailure(failure, this.#heard ? 'sent' : progress);
    });
  }

  abort(): void {
    this.listener = undefined;
    // A signal makes the reset a CANCEL, where any other error would make it an INTERNAL_ERROR.
    addAbortSignal(AbortSignal.abort(), this.stream);
  }

  protected bodyEnded(trailers: Headers | undefined): void {
    const listener = this.release();
    // The backend has answered without waiting for the rest of the request.
    if (!this.stream.writableEnded) this.abort();
    listener?.onEnd(trailers);
  }
}

function readResponse(fields: ResponseFields, raw: string[], hasBody: boolean): Response {
  const status = fields[':status'] ?? 0;
  const length = fields['content-length'];
  return {
    status,
    phrase: undefined,
    headers: readFields(raw),
    length: length === undefined || status === 204 ? UNKNOWN_LENGTH : Number(length),
    hasBody,
    mayHaveTrailers: hasBody,
    upgrade: undefined,
  };
}

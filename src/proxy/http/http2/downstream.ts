import type { Headers } from '../../../base/http/headers.ts';
import { ProtocolError, type Response, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { Request } from '../../../base/http/request.ts';
import { sendProtocolError } from '../message/local-reply.ts';
import type { Downstream, DownstreamListener, RequestHandler } from '../message/peers.ts';
import { CANCEL, INTERNAL_ERROR, NO_ERROR } from './frames.ts';
import type { HeaderList } from './header-list.ts';
import { encodeHeader, encodeHeaders } from './hpack-encoder.ts';
import type { Http2Session } from './session.ts';
import { Stream, type StreamFailure } from './stream.ts';

const HIGHEST_STATUS = 599;
/** curl 7.88 drops an early response, such as a 413, that a reset follows at once. Given time, it ends its upload itself. */
const RESET_DELAY = 250;
const SCHEME = /^https?$/i;

export interface StreamHost extends Http2Session {
  /** Called when a response starts, unless it was an immediate local reply. */
  onResponded(): void;
}

/** One stream from an HTTP/2 client. */
export class Http2Downstream extends Stream<DownstreamListener> implements Downstream {
  #refillsOnResponse = false;
  /** Not for gRPC, where a server often ends a call first, and clients expect the reset. */
  #delaysReset = false;
  #resetTimer: NodeJS.Timeout | undefined;

  constructor(
    id: number,
    private readonly host: StreamHost,
  ) {
    super(id, host);
  }

  serve(headerList: HeaderList, last: boolean, handler: RequestHandler, date: string): void {
    this.receivedEndStream = last;
    let request: Request;
    try {
      request = readRequest(headerList, !last);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      handler.onInvalidRequest(error);
      sendProtocolError(this, error, headerList.method ?? 'GET', date);
      this.session.onStreamError();
      return;
    }
    const exchange = handler.createExchange(request, this, headerList.size);
    this.listener = exchange;
    this.expectedBytes = request.length;
    if (last) exchange.onEnd(undefined);
    else this.#delaysReset = !request.isGrpc;
    exchange.start();
    this.#refillsOnResponse = true;
  }

  onAccountChange(): void {
    this.session.chargeTo(this.account);
    this.reserveWindowIfShort();
  }

  interim({ status, headers }: Response): void {
    // A client may be waiting for its one 100. Hints can be dropped.
    if (status !== 100 && this.session.output.congested) return;
    this.sendHeaderBlock(encodeHeader(':status', String(status)) + encodeHeaders(headers), false);
  }

  respond({ status, headers, length, hasBody }: Response): void {
    if (this.#refillsOnResponse) this.host.onResponded();
    // RFC 9110, 15: a status beyond the defined range is to be read as a server error.
    let block = encodeHeader(':status', String(status > HIGHEST_STATUS ? 500 : status));
    if (length !== UNKNOWN_LENGTH) block += encodeHeader('content-length', String(length));
    this.sendHeaderBlock(block + encodeHeaders(headers), !hasBody);
  }

  override end(trailers?: Headers): void {
    this.listener = undefined;
    super.end(trailers);
  }

  abort(cancelled = false): void {
    this.listener = undefined;
    this.reset(cancelled ? CANCEL : INTERNAL_ERROR);
  }

  protected onInputEnd(trailers: Headers | undefined): void {
    this.listener?.onEnd(trailers);
  }

  /** RFC 9113, 8.1: once the response is complete, a client that is still sending is asked to stop. */
  protected onOutputEnd(): void {
    if (this.receivedEndStream) return;
    // A client that gives up may end the stream short of its Content-Length, which is no error now.
    this.expectedBytes = UNKNOWN_LENGTH;
    if (this.#delaysReset) this.#resetTimer = setTimeout(() => this.reset(NO_ERROR), RESET_DELAY);
    else this.reset(NO_ERROR);
  }

  protected override close(): void {
    if (this.#resetTimer) clearTimeout(this.#resetTimer);
    super.close();
  }

  protected onFailed(listener: DownstreamListener, failure: StreamFailure): void {
    // The 400 that follows must not refill the reset limit that this error has just consumed.
    this.#refillsOnResponse = false;
    if (failure.by === 'protocol') listener.onMalformed(failure.detail);
    else listener.onClose();
  }
}

function readRequest(headerList: HeaderList, hasBody: boolean): Request {
  const { method, scheme = '', path = '', host, authority = host, length } = headerList;
  if (headerList.error) throw headerList.error;
  if (method === undefined || authority === undefined || headerList.status !== undefined) {
    throw new ProtocolError('the pseudo-headers are not valid for a request');
  }
  const request = new Request('2', method, authority, path, headerList.headers);
  if (!SCHEME.test(scheme)) throw new ProtocolError('the scheme is not HTTP');
  if (host !== undefined && host.toLowerCase() !== authority.toLowerCase()) {
    throw new ProtocolError('Host and :authority differ');
  }
  if (length > 0 && !hasBody) throw new ProtocolError('Content-Length does not match the body');
  request.length = length;
  request.hasBody = hasBody;
  request.acceptsTrailers = headerList.acceptsTrailers;
  request.awaitsContinue = headerList.expectsContinue && hasBody;
  return request;
}

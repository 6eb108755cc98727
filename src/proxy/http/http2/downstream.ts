import type { Headers } from '../../../base/http/headers.ts';
import { ProtocolError, type Response, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { Request } from '../../../base/http/request.ts';
import { sendProtocolError } from '../message/local-reply.ts';
import type { Downstream, DownstreamListener, RequestHandler } from '../message/peers.ts';
import { INTERNAL_ERROR, NO_ERROR } from './frames.ts';
import type { HeaderList } from './header-list.ts';
import { encodeField, encodeFields } from './hpack-encoder.ts';
import type { Session } from './session.ts';
import { type Loss, Stream } from './stream.ts';

const HIGHEST_STATUS = 599;
const SCHEME = /^https?$/i;

export interface StreamHost extends Session {
  /** A request that had to wait for its response has been given it. */
  onAnswer(): void;
}

/** One stream from an HTTP/2 client. */
export class Http2Downstream extends Stream<DownstreamListener> implements Downstream {
  readonly keepsChunks = true;
  #waited = false;

  constructor(
    id: number,
    private readonly host: StreamHost,
  ) {
    super(id, host);
  }

  serve(fields: HeaderList, last: boolean, handler: RequestHandler, date: string): void {
    this.receivedAll = last;
    let request: Request;
    try {
      request = readRequest(fields, !last);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      handler.onInvalidRequest(error);
      sendProtocolError(this, error, fields.method ?? 'GET', date);
      this.session.onStreamFault();
      return;
    }
    const exchange = handler.createExchange(request, this);
    this.listener = exchange;
    this.owed = request.length;
    if (last) exchange.onEnd(undefined);
    exchange.start();
    this.#waited = true;
  }

  interim({ status, headers }: Response): void {
    if (this.session.output.congested) return;
    this.sendBlock(encodeField(':status', String(status)) + encodeFields(headers), false);
  }

  respond({ status, headers, length, hasBody }: Response): void {
    if (this.#waited) this.host.onAnswer();
    // RFC 9110, 15: a status beyond the defined range is to be read as a server error.
    let block = encodeField(':status', String(status > HIGHEST_STATUS ? 500 : status));
    if (length !== UNKNOWN_LENGTH) block += encodeField('content-length', String(length));
    this.sendBlock(block + encodeFields(headers), !hasBody);
  }

  override end(trailers?: Headers): void {
    this.listener = undefined;
    super.end(trailers);
  }

  abort(): void {
    this.listener = undefined;
    this.reset(INTERNAL_ERROR);
  }

  protected onInputEnd(trailers: Headers | undefined): void {
    this.listener?.onEnd(trailers);
  }

  /** RFC 9113, 8.1: once its answer is whole, a client that is still sending is asked to stop. */
  protected onOutputEnd(): void {
    if (!this.receivedAll) this.reset(NO_ERROR);
  }

  protected onLoss(listener: DownstreamListener, loss: Loss): void {
    // The 400 that follows is no answer: it must not earn back the reset that the client provoked.
    this.#waited = false;
    if (loss.by === 'fault') listener.onMalformed(loss.detail);
    else listener.onClose();
  }
}

function readRequest(fields: HeaderList, hasBody: boolean): Request {
  const { method, scheme = '', path = '', host, authority = host, length } = fields;
  if (fields.fault) throw fields.fault;
  if (method === undefined || authority === undefined || fields.status !== undefined) {
    throw new ProtocolError("the pseudo-fields are not a request's");
  }
  const request = new Request('2', method, authority, path, fields.headers);
  if (!SCHEME.test(scheme)) throw new ProtocolError('the scheme is not HTTP');
  if (host !== undefined && host.toLowerCase() !== authority.toLowerCase()) {
    throw new ProtocolError('Host and :authority differ');
  }
  if (length > 0 && !hasBody) throw new ProtocolError('Content-Length does not match the body');
  request.length = length;
  request.hasBody = hasBody;
  request.acceptsTrailers = fields.acceptsTrailers;
  return request;
}

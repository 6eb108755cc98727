import type { Headers } from '../../../base/http/headers.ts';
import { allowsBody, type Response, UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import type { Request } from '../../../base/http/request.ts';
import type { Failure } from '../../../table/failure.ts';
import type { Progress, UpstreamListener } from '../message/peers.ts';
import { CANCEL, PROTOCOL_ERROR } from './frames.ts';
import type { HeaderList } from './header-list.ts';
import { encodeField, encodeFields } from './hpack-encoder.ts';
import type { Session } from './session.ts';
import { type Loss, Stream } from './stream.ts';

const STATUS = /^(?!101)[1-9]\d\d$/;

export interface StreamOwner extends Session {
  /** What a stream's loss means, and how far its request got if nothing of an answer had come. */
  diagnose(loss: Loss): [Failure, Progress];
}

/** One stream to an HTTP/2 backend. */
export class Http2Upstream extends Stream<UpstreamListener> {
  #method = '';
  #heard = false;
  #inBody = false;

  constructor(
    id: number,
    private readonly owner: StreamOwner,
  ) {
    super(id, owner);
  }

  send(request: Request, scheme: string, listener: UpstreamListener): void {
    this.listener = listener;
    this.#method = request.method;
    let block = encodeField(':method', request.method) + encodeField(':scheme', scheme);
    if (request.authority !== '') block += encodeField(':authority', request.authority);
    block += encodeField(':path', request.path + request.query);
    if (request.length !== UNKNOWN_LENGTH) block += encodeField('content-length', String(request.length));
    if (request.acceptsTrailers) block += encodeField('te', 'trailers');
    this.sendBlock(block + encodeFields(request.headers), !request.hasBody);
  }

  override receiveBlock(fields: HeaderList, last: boolean): void {
    if (this.#inBody) {
      super.receiveBlock(fields, last);
      return;
    }
    this.#heard = true;
    const response = readResponse(fields, this.#method, last);
    if (typeof response === 'string') {
      this.fault(PROTOCOL_ERROR, response);
    } else if (response.status < 200) {
      this.listener?.onInterim(response);
    } else {
      this.#inBody = true;
      this.owed = response.length;
      const { hasBody } = response;
      this.listener?.onResponse(response);
      if (last) this.endInput(undefined);
      else if (!hasBody) this.onInputEnd(undefined);
    }
  }

  override receiveData(chunk: Buffer | undefined, counted: number, last: boolean): void {
    if (this.#inBody) super.receiveData(chunk, counted, last);
    else this.fault(PROTOCOL_ERROR, 'DATA comes before the response');
  }

  override settle(): void {
    if (this.#inBody) super.settle();
  }

  abort(): void {
    this.listener = undefined;
    this.reset(CANCEL);
  }

  protected onInputEnd(trailers: Headers | undefined): void {
    const { listener } = this;
    // This resets the stream only if the backend has answered without waiting for the rest of the request.
    this.abort();
    listener?.onEnd(trailers);
  }

  protected onOutputEnd(): void {
    // The response is still to come.
  }

  protected onLoss(listener: UpstreamListener, loss: Loss): void {
    const [failure, progress] = this.owner.diagnose(loss);
    listener.onFailure(failure, this.#heard ? 'sent' : progress);
  }
}

/** Gives the response, or what is wrong with it. */
function readResponse(fields: HeaderList, method: string, last: boolean): Response | string {
  if (fields.fault) return fields.fault.message;
  if (fields.pseudoCount !== 1 || !STATUS.test(fields.status ?? '')) return "the pseudo-fields are not a response's";
  const status = Number(fields.status);
  const bodyAllowed = allowsBody(method, status);
  if (last && (status < 200 || (bodyAllowed && fields.length > 0))) return 'the stream ends too early';
  const hasBody = bodyAllowed && !last;
  return {
    status,
    phrase: undefined,
    headers: fields.headers,
    length: status < 200 || status === 204 ? UNKNOWN_LENGTH : fields.length,
    hasBody,
    upgrade: undefined,
  };
}

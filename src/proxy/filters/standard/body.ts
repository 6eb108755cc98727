import { UNKNOWN_LENGTH } from '../../../base/http/message.ts';
import { errorReply, type LocalReply } from '../../http/message/local-reply.ts';
import type { BodyTap } from '../../http/message/request-body.ts';
import type { FilterExchange, LiveFilter } from '../filter.ts';

const FIRST_BUFFER_BYTES = 64 * 1024;
const MAX_BUFFER_BYTES = 32 * 1024 * 1024;

export function bodyLimitFilter(maxBytes: number): LiveFilter {
  return {
    onRequest(exchange) {
      const { length, hasBody } = exchange.request;
      if (length > maxBytes) return tooLargeReply(maxBytes);
      if (hasBody && length === UNKNOWN_LENGTH) exchange.body.tap(new BodyCounter(exchange, maxBytes));
      return undefined;
    },
  };
}

/** A tap sees each chunk before the backend does, so the one that passes the limit is not sent. */
class BodyCounter implements BodyTap {
  #bytes = 0;

  constructor(
    private readonly exchange: FilterExchange,
    private readonly maxBytes: number,
  ) {}

  write(chunk: Buffer): boolean {
    const { exchange, maxBytes } = this;
    if (this.#bytes > maxBytes || exchange.status === 101) return true;
    this.#bytes += chunk.length;
    if (this.#bytes > maxBytes) exchange.reply(tooLargeReply(maxBytes));
    return true;
  }

  flush(): void {}
  end(): void {}
  abort(): void {}
}

function tooLargeReply(maxBytes: number): LocalReply {
  const explanation = `the body is longer than ${maxBytes} bytes`;
  return errorReply(413, 'http_request_denied', explanation, explanation);
}

export const DECLARE_LENGTH: Readonly<LiveFilter> = {
  onRequest(exchange) {
    const { request } = exchange;
    if (!request.hasBody || request.length !== UNKNOWN_LENGTH) return undefined;
    return request.upgrade !== undefined || request.isGrpc ? undefined : bufferWhileAllowed(exchange);
  },
};

/** What has been read stays buffered, and goes to the backend ahead of the rest. */
async function bufferWhileAllowed(exchange: FilterExchange): Promise<undefined> {
  for (let bytes = FIRST_BUFFER_BYTES; !(await exchange.bufferBody(bytes)); bytes *= 2) {
    if (bytes >= MAX_BUFFER_BYTES || exchange.stopped || !exchange.account.allows('filter_work', bytes)) break;
  }
  return undefined;
}

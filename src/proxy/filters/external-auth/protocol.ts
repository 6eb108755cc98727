import type { Headers } from '../../../base/http/headers.ts';
import type { Request } from '../../../base/http/request.ts';
import type { Answer } from '../../../plugins/api/index.ts';
import type { Decision } from '../../../plugins/auth/decision.ts';
import type { FilterExchange } from '../filter.ts';

/** How to talk to an authorization service: HTTP or gRPC. */
export interface AuthProtocol {
  /** `body` is the client's, if that is to be forwarded. */
  createRequest(exchange: FilterExchange, body: Buffer | undefined): { request: Request; body: Buffer | undefined };
  /** May throw if the response is malformed. */
  read(answer: Answer, trailers: Headers | undefined, query: string): Decision;
}

import type { Decision } from '../../auth/decision.ts';
import type { Answer } from '../../plugin-api/index.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Headers } from '../message/headers.ts';
import type { Request } from '../message/request.ts';

/** One of the two ways to ask an authorization service. */
export interface Dialect {
  /** `body` is the client's, if that is to be forwarded. */
  ask(exchange: Exchange, body: Buffer | undefined): { request: Request; body: Buffer | undefined };
  /** May throw if the answer is malformed. */
  read(answer: Answer, trailers: Headers | undefined, query: string): Decision;
}

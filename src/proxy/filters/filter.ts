import type { Headers } from '../../base/http/headers.ts';
import type { Response } from '../../base/http/message.ts';
import type { Request } from '../../base/http/request.ts';
import type { Sender } from '../../table/forwarded.ts';
import type { Listener } from '../../table/listener.ts';
import type { Matched } from '../../table/url-edit.ts';
import type { LocalReply } from '../http/message/local-reply.ts';
import type { BodySink } from '../http/message/peers.ts';
import type { RequestBody } from '../http/message/request-body.ts';
import type { Network } from '../network/network.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';

/** A reply answers the request, and `undefined` lets it go on. */
export type FilterResult = LocalReply | undefined;

/** A filter of the table, compiled ahead of its requests. */
export interface LiveFilter {
  /** While a promise is pending, the request waits, and its body with it. */
  onRequest?(exchange: FilterExchange): FilterResult | Promise<FilterResult>;
  /** Sees every response of its listener, rule or backend, the proxy's own included. */
  onResponse?(exchange: FilterExchange, response: Response): void;
}

export const NO_FILTERS: readonly LiveFilter[] = [];

/** All that a filter may know of an exchange, and do to it. */
export interface FilterExchange extends Matched {
  readonly request: Request;
  /** As the backend will get it. A filter that transforms the body puts a new one here. */
  body: RequestBody;
  /** The real client, who may be behind proxies that the operator trusts. */
  readonly clientAddress: string;
  readonly client: Client;
  /** The port that the client sees. */
  readonly port: number;
  readonly listener: Listener | undefined;
  /** Whether a rule has matched. A listener's filters run before that. */
  readonly matched: boolean;
  /** Whether the response has begun, or the client has left. */
  readonly answered: boolean;
  /** The first `maxBytes` of the body, or all of a shorter one. It consumes nothing. */
  readBody(maxBytes: number): Promise<Buffer>;
  /** Has `edit` change the headers of whatever response comes, after all response filters. */
  editResponse(edit: (headers: Headers) => void): void;
  /** Has whatever response comes wait for `hook`. */
  addResponseHook(hook: ResponseHook): void;
  /** Answers from the proxy or, if a response has begun, aborts that one. */
  reply(reply: LocalReply): void;
}

/** All that an exchange and its filters may know of the client's connection. */
export interface Client extends Sender {
  /** Set under TLS: the name that the client asked for, which may be empty. */
  readonly serverName: string | undefined;
  readonly localAddress: string;
}

/** A filter's part in the response to one request, if that may have to wait or may change the body. */
export interface ResponseHook {
  /** The hook runs at this filter's place in the chain. */
  readonly filter: LiveFilter;
  onResponse(response: Response, addStage: AddBodyStage): FilterResult | Promise<FilterResult>;
  /** The exchange is over. */
  close(): void;
}

/** `wantMore` is to be called whenever the new stage has room for more input. */
export type AddBodyStage = (create: (wantMore: () => void) => BodyStage) => void;

/** Changes a body as it streams. */
export interface BodyStage extends BodySink {
  start(output: BodySink): void;
  /** The output has room again. */
  resume(): void;
  close(): void;
}

/** What a filter may draw on when it is compiled. */
export interface FilterScope {
  readonly network: Network;
  /** The upstream stays valid for as long as the filter's route or listener is in the table. */
  upstream(key: string): LiveUpstream;
}

import type { Headers } from '../../base/http/headers.ts';
import type { Response } from '../../base/http/message.ts';
import type { Request } from '../../base/http/request.ts';
import type { Cause } from '../../table/failure.ts';
import type { Sender } from '../../table/forwarded.ts';
import type { Listener } from '../../table/listener.ts';
import type { PatternGuard } from '../../table/pattern.ts';
import type { Route, Rule } from '../../table/route.ts';
import type { Matched } from '../../table/url-edit.ts';
import type { CertificateVariable, VariableSource } from '../../table/variables.ts';
import type { LocalReply } from '../http/message/local-reply.ts';
import type { BodySink } from '../http/message/peers.ts';
import type { RequestBody } from '../http/message/request-body.ts';
import type { Account } from '../memory/account.ts';
import type { Network } from '../network/network.ts';
import type { PresentedCertificate } from '../network/presented-certificate.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';

/** A reply short-circuits the request, and `undefined` continues the chain. */
export type FilterResult = LocalReply | undefined;

/** A rule's own filter returns this, without waiting, to have the route chosen again. Anywhere else it is a 500. */
export const REMATCH: Readonly<LocalReply> = { status: 500 };

/** A filter from the route table, compiled once for all its requests. */
export interface LiveFilter {
  /** While a promise is pending, the request waits, and its body with it. */
  onRequest?(exchange: FilterExchange): FilterResult | Promise<FilterResult>;
  /** Runs ahead of lower policies' filters, on a request for which a policy leaves this one out. */
  onSkip?(exchange: FilterExchange): FilterResult | Promise<FilterResult>;
  /** Runs for every response of its listener, rule or backend, including local replies. */
  onResponse?(exchange: FilterExchange, response: Response): void;
}

export const NO_FILTERS: readonly LiveFilter[] = [];

/** A filter's view of an exchange. */
export interface FilterExchange extends Matched, VariableSource {
  readonly request: Request;
  /** By `performance.now()`. */
  readonly startedAt: number;
  /** As the backend will get it. A filter that transforms the body puts a new one here. */
  body: RequestBody;
  /** The real client, who may be behind proxies that the operator trusts. */
  readonly clientAddress: string;
  readonly client: Client;
  /** Set by a filter that has authenticated the client. */
  claims: Readonly<Record<string, unknown>> | undefined;
  /** The port that the client sees. */
  readonly port: number;
  readonly listener: Listener | undefined;
  /** Whether a rule has matched. A listener's filters run before that. */
  readonly matched: boolean;
  /** Whether its route has been chosen again after a rewrite. */
  readonly rematched: boolean;
  readonly rule: { readonly route: Route; readonly spec: Rule } | undefined;
  readonly backend: { readonly name: string } | undefined;
  /** Whether the response is a local reply, and not the backend's. */
  readonly repliedLocally: boolean;
  /** Set if the proxy has failed the request. */
  readonly cause: Cause | undefined;
  /** Whether the request goes no further, because it has a local reply or has ended. */
  readonly stopped: boolean;
  /** Zero until the response has begun. */
  readonly status: number;
  /** Whether the listener would expect a PROXY protocol header on a connection from the proxy itself. */
  readonly ownCallsNeedProxyProtocol: boolean;
  /** Whether the response has begun, or the client has left. */
  readonly answered: boolean;
  /** The cookies of the plugins that a policy has left out, by their `cookiePrefix`. */
  withheldCookies: Map<string, string[]> | undefined;
  /** Where its memory is counted. */
  readonly account: Account;
  /** Counts `bytes` of optional work until the exchange ends. Returns false, and counts nothing, if memory is short. */
  reserveMemory(bytes: number): boolean;
  /** The first `maxBytes` of the body, or all of a shorter one. It consumes nothing. */
  readBody(maxBytes: number): Promise<Buffer>;
  /** Waits for the whole body and declares its length. False if it is longer than `maxBytes`. */
  bufferBody(maxBytes: number): Promise<boolean>;
  /** Has metrics and the log name the rule's first backend, for a reply that comes before one is picked. */
  blameFirstBackend(): void;
  /** Registers an edit to the response headers, which runs after those of the rule and the backend. */
  editResponse(edit: (headers: Headers) => void): void;
  /** Holds the response until `hook` has finished. */
  addResponseHook(hook: ResponseHook): void;
  /** Sends a local reply or, if a response has begun, aborts it. */
  reply(reply: LocalReply): void;
}

/** The view of the client's connection that an exchange and its filters get. */
export interface Client extends Sender {
  /** The SNI name, which may be empty. Undefined without TLS. */
  readonly serverName: string | undefined;
  readonly localAddress: string;
  /** Set if the handshake asked for one with a `TlsHost`'s authorities. */
  readonly certificate: PresentedCertificate | undefined;
  certificateVariable?(name: CertificateVariable): string;
  /** Turns on TCP keepalive. */
  enableKeepAlive(): void;
}

/** A filter's response handler for one request. It may be asynchronous, and may transform the body. */
export interface ResponseHook {
  /** The hook runs at this filter's place in the chain. */
  readonly filter: LiveFilter;
  onResponse(response: Response, addStage: AddBodyStage): FilterResult | Promise<FilterResult>;
  /** The exchange is over. */
  close(): void;
}

/** The new stage calls `wantMore` whenever it can take more input. */
export type AddBodyStage = (create: (wantMore: () => void) => BodyStage) => void;

/** Changes a body as it streams. */
export interface BodyStage extends BodySink {
  start(output: BodySink): void;
  /** Called when the output has drained. */
  resume(): void;
  close(): void;
}

/** The dependencies available to a filter when it is compiled. */
export interface FilterScope {
  readonly network: Network;
  /** Charges patterns to the namespace of the route or the listener. */
  readonly patternGuard: PatternGuard;
  /** The upstream stays valid for as long as the filter's route or listener is in the table. */
  upstream(key: string): LiveUpstream;
  /** `release` runs once the route or listener has left the table. Its requests may still be in flight. */
  onRelease(release: () => void): void;
}

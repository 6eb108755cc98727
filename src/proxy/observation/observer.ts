// The view of traffic that metrics, the access log and tracing get.
import type { ProtocolError, Response } from '../../base/http/message.ts';
import type { Request } from '../../base/http/request.ts';
import type { Span } from '../../base/telemetry/span.ts';
import type { Cause } from '../../table/failure.ts';
import type { Listener } from '../../table/listener.ts';
import type { Route, Rule } from '../../table/route.ts';
import type { Meter } from './counters.ts';

export interface ExchangeObserver {
  /** Runs before any filter. */
  started?(exchange: ExchangeRecord): void;
  /** Runs once for every exchange, however it ended. `duration` is in milliseconds. */
  finished(exchange: ExchangeRecord, duration: number): void;
  /** Called for a request that could not be parsed, and so has no exchange. */
  refused?(group: MeteredPort, clientAddress: string, error: ProtocolError): void;
}

export interface ExchangeRecord {
  readonly request: Request;
  readonly client: { readonly scheme: 'http' | 'https' };
  readonly clientAddress: string;
  readonly matchedPath: string;
  readonly group: MeteredPort;
  readonly listener: Listener | undefined;
  readonly policy: { readonly invalidReason: string | undefined } | undefined;
  readonly rule: MeteredRule | undefined;
  readonly backend: MeteredBackend | undefined;
  readonly endpoint: { readonly address: string } | undefined;
  readonly status: number;
  readonly grpcStatus: number;
  readonly body: { readonly bytes: number };
  readonly responseBytes: number;
  /** What went wrong, if anything did. */
  readonly cause: Cause | undefined;
  readonly detail: string | undefined;
  readonly repliedLocally: boolean;
  /** Whether the proxy reset the client's connection or stream. */
  readonly aborted: boolean;
  /** Set by the access log and by tracing, if they are on. */
  requestId: string | undefined;
  /** The client's `X-Request-Id`, which may be empty, if the access log has replaced it. */
  replacedRequestId: string | undefined;
  trace: Trace | undefined;
  probe: ExchangeProbe | undefined;
}

/** Follows one exchange between its start and its end. Without one, an exchange keeps no headers and reads no clock. */
export interface ExchangeProbe {
  /** The request is being sent to an endpoint, for the first time or again. */
  onAttempt(): void;
  onBackendResponse(): void;
  /** The headers that go to the client, after every filter. */
  onResponse(response: Response): void;
}

/** The trace of a request that is sampled. */
export type Trace = Pick<Span, 'traceId' | 'spanId' | 'parentId' | 'traceState'>;

/** Counts traffic that matches no route. Ports, rules and backends each hold their meter, to avoid a lookup. */
export interface MeteredPort {
  readonly gateway: string;
  readonly port: number;
  meter: Meter | undefined;
}

/** Counts requests that end before a backend is picked. */
export interface MeteredRule {
  readonly route: Route;
  readonly spec: Rule;
  readonly backends: readonly MeteredBackend[];
  meter: Meter | undefined;
}

export type MeteredBackend = { readonly name: string; meter: Meter | undefined } & (
  | { readonly state: 'resolved' }
  | { readonly state: 'invalid'; readonly reason: string }
);

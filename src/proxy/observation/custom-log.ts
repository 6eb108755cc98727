// The access log of a Gateway that chooses its own fields and headers.
import { performance } from 'node:perf_hooks';
import type { ProtocolError, Response } from '../../base/http/message.ts';
import type { Request } from '../../base/http/request.ts';
import { visibleHeader } from '../../base/http/visible-headers.ts';
import {
  type AccessLogField,
  type AccessLogSettings,
  DEFAULT_LOG_FIELDS,
  isCredentialHeader,
} from '../../table/listener-settings.ts';
import { type AccessLog, formatDuration } from './access-log.ts';
import { NOT_GRPC, ruleLabel } from './counters.ts';
import { escaped } from './line-buffer.ts';
import type { ExchangeObserver, ExchangeProbe, ExchangeRecord, MeteredPort } from './observer.ts';

/** All Gateways share the log's backlog, so one's clients must not be able to fill it with a few requests. */
const MAX_HEADER_LENGTH = 1024;

/** As JSON. Undefined leaves the field out. */
type Value = string | number | undefined;
type Field = (exchange: ExchangeRecord, notes: LogNotes, duration: number, log: AccessLog) => Value;

const FIELDS: Record<AccessLogField, Field> = {
  time: (_exchange, _notes, _duration, log) => `"${log.time()}"`,
  request_id: ({ requestId }) => text(requestId),
  client: ({ clientAddress }) => text(clientAddress),
  protocol: ({ request }) => `"HTTP/${request.version}"`,
  method: ({ request }) => text(request.method),
  host: ({ request }) => text(request.hostname),
  path: ({ matchedPath }) => text(matchedPath),
  status: ({ status }) => status,
  duration_ms: (_exchange, _notes, duration) => formatDuration(duration),
  bytes_in: ({ body }) => body.bytes,
  bytes_out: ({ responseBytes }) => responseBytes,
  gateway: ({ group }) => text(group.gateway),
  kind: ({ rule }) => text(rule?.route.kind),
  namespace: ({ rule }) => text(rule?.route.namespace),
  route: ({ rule }) => text(rule?.route.name),
  rule: ({ rule }) => text(rule && ruleLabel(rule.spec)),
  backend: ({ backend }) => text(backend?.name),
  endpoint: ({ endpoint }) => text(endpoint?.address),
  grpc_status: ({ grpcStatus }) => (grpcStatus === NOT_GRPC ? undefined : grpcStatus),
  trace_id: ({ trace }) => text(trace?.traceId),
  error: ({ cause }) => text(cause),
  detail: ({ detail }) => text(detail || undefined),
  user_agent: (_exchange, { userAgent }) => headerText(userAgent),
  // Like the request's own query, the referrer's often holds a secret.
  referrer: (_exchange, { referrer }) => headerText(referrer?.split(/[?#]/, 1)[0]),
  backend_duration_ms: (_exchange, notes) => notes.backendDuration(),
};

/** `log` itself, whose fixed lines are cheaper, unless `settings` ask for others. */
export function customizeLog(log: AccessLog, settings: AccessLogSettings = {}): ExchangeObserver {
  const { fields, requestHeaders, responseHeaders } = settings;
  return fields || requestHeaders?.length || responseHeaders?.length ? new CustomLog(log, settings) : log;
}

class CustomLog implements ExchangeObserver {
  readonly #fields: readonly AccessLogField[];
  readonly #headers: HeaderNames;

  constructor(
    private readonly log: AccessLog,
    { fields, requestHeaders = [], responseHeaders = [] }: AccessLogSettings,
  ) {
    // A controller of another release may know more fields, or fewer credentials.
    this.#fields = fields?.filter((name) => Object.hasOwn(FIELDS, name)) ?? DEFAULT_LOG_FIELDS;
    const loggable = (names: string[]): string[] => names.filter((name) => !isCredentialHeader(name));
    this.#headers = { request: loggable(requestHeaders), response: loggable(responseHeaders) };
  }

  started(exchange: ExchangeRecord): void {
    this.log.started(exchange);
    exchange.probe = new LogNotes(exchange.request, this.#headers);
  }

  finished(exchange: ExchangeRecord, duration: number): void {
    if (exchange.rule?.spec.unlogged) return;
    // An observer that threw has kept `started` from running.
    const notes = exchange.probe instanceof LogNotes ? exchange.probe : new LogNotes(exchange.request, this.#headers);
    let members = '';
    for (const name of this.#fields) members += member(name, FIELDS[name](exchange, notes, duration, this.log));
    members += member('request_headers', headerObject(this.#headers.request, notes.requestHeaders));
    members += member('response_headers', headerObject(this.#headers.response, notes.responseHeaders));
    this.log.add(`{${members.slice(1)}`);
  }

  refused(group: MeteredPort, clientAddress: string, { status, message }: ProtocolError): void {
    const known: Partial<Record<AccessLogField, Value>> = {
      time: text(this.log.time()),
      client: text(clientAddress),
      status,
      gateway: text(group.gateway),
      error: text('http_request_error'),
      detail: text(message),
    };
    const members = this.#fields.map((name) => member(name, known[name])).join('');
    this.log.add(`{${members.slice(1)}`);
  }
}

type HeaderNames = Record<'request' | 'response', readonly string[]>;

/** What an exchange no longer knows when it ends. */
class LogNotes implements ExchangeProbe {
  readonly userAgent: string | undefined;
  readonly referrer: string | undefined;
  /** As the client sent them: a filter may add a secret for the backend. In the order of their names. */
  readonly requestHeaders: (string | undefined)[];
  responseHeaders: (string | undefined)[] = [];
  #sentAt: number | undefined = undefined;
  #answeredAt: number | undefined = undefined;

  constructor(
    request: Request,
    private readonly names: HeaderNames,
  ) {
    this.userAgent = request.header('user-agent');
    this.referrer = request.header('referer');
    this.requestHeaders = names.request.map((name) => request.header(name));
  }

  onAttempt(): void {
    this.#sentAt ??= performance.now();
    this.#answeredAt = undefined;
  }

  onBackendResponse(): void {
    this.#answeredAt = performance.now();
  }

  onResponse(response: Response): void {
    this.responseHeaders = this.names.response.map((name) => visibleHeader(response, name));
  }

  /** It ends with the response's headers, because the time for its body depends on the client too. */
  backendDuration(): Value {
    if (this.#sentAt === undefined) return undefined;
    return formatDuration((this.#answeredAt ?? performance.now()) - this.#sentAt);
  }
}

function member(name: string, value: Value): string {
  return value === undefined ? '' : `,"${name}":${value}`;
}

function headerObject(names: readonly string[], values: readonly (string | undefined)[]): Value {
  const members = names.map((name, i) => member(escaped(name), headerText(values[i]))).join('');
  return members === '' ? undefined : `{${members.slice(1)}}`;
}

function headerText(value: string | undefined): Value {
  return text(value?.slice(0, MAX_HEADER_LENGTH));
}

function text(value: string | undefined): Value {
  return value === undefined ? undefined : `"${escaped(value)}"`;
}

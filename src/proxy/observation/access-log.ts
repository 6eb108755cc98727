import { randomUUID } from 'node:crypto';
import type { ProtocolError } from '../../base/http/message.ts';
import type { Backlog } from '../../base/telemetry/backlog.ts';
import { NOT_GRPC, ruleLabel } from './counters.ts';
import type { ExchangeObserver, ExchangeRecord, MeteredBackend, MeteredPort, MeteredRule } from './observer.ts';

const BATCH_DELAY = 50;
const BATCH_BYTES = 64 * 1024;
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024;
const REQUEST_ID = /^[\w.:=+/@-]{1,128}$/;
const NEEDS_ESCAPE = /[^ !#-[\]-~]/;
const EACH_NEEDING_ESCAPE = new RegExp(NEEDS_ESCAPE, 'g');
const THREE_DIGITS = Array.from({ length: 1000 }, (_, i) => String(i).padStart(3, '0'));

/**
 * One JSON line for each request, written in batches. The query is left out, since it often holds a secret.
 * Lines are concatenated by hand: `JSON.stringify` and `toISOString` would add a fifth to a request's CPU time.
 */
export class AccessLog implements ExchangeObserver {
  #lines = '';
  #count = 0;
  #timer: NodeJS.Timeout | undefined;
  #second = 0;
  #secondText = '';
  /** By backend or rule. */
  readonly #routeTexts = new WeakMap<object, string>();

  constructor(
    private readonly backlog: Backlog,
    private readonly output: (lines: string) => void,
  ) {}

  started(exchange: ExchangeRecord): void {
    const { headers } = exchange.request;
    let id = headers.get('x-request-id');
    if (id === undefined || !REQUEST_ID.test(id)) {
      if (id !== undefined) headers.remove('x-request-id');
      exchange.replacedRequestId = id ?? '';
      id = randomUUID();
      headers.append('x-request-id', id, 'X-Request-Id');
    }
    exchange.requestId = id;
  }

  finished(exchange: ExchangeRecord, duration: number): void {
    if (exchange.rule?.spec.unlogged) return;
    const { request, group, endpoint, cause, detail, trace } = exchange;
    let line =
      `{"time":"${this.time()}","request_id":"${exchange.requestId}","client":"${escaped(exchange.clientAddress)}` +
      `","protocol":"HTTP/${request.version}","method":"${escaped(request.method)}` +
      `","host":"${escaped(request.hostname)}","path":"${escaped(exchange.matchedPath)}","status":${exchange.status}` +
      `,"duration_ms":${formatDuration(duration)}` +
      `,"bytes_in":${exchange.body.bytes},"bytes_out":${exchange.responseBytes}` +
      `,"gateway":"${escaped(group.gateway)}"${this.#routeFields(exchange)}`;
    if (endpoint) line += `,"endpoint":"${escaped(endpoint.address)}"`;
    if (exchange.grpcStatus !== NOT_GRPC) line += `,"grpc_status":${exchange.grpcStatus}`;
    if (trace) line += `,"trace_id":"${trace.traceId}"`;
    if (cause) line += `,"error":"${cause}"`;
    if (detail) line += `,"detail":"${escaped(detail)}"`;
    this.add(line);
  }

  refused(group: MeteredPort, clientAddress: string, { status, message }: ProtocolError): void {
    this.add(
      `{"time":"${this.time()}","client":"${escaped(clientAddress)}","status":${status}` +
        `,"gateway":"${escaped(group.gateway)}","error":"http_request_error","detail":"${escaped(message)}"`,
    );
  }

  flush(): void {
    if (this.#count === 0) return;
    if (this.backlog.admit(this.#lines.length, MAX_BACKLOG_BYTES)) this.output(this.#lines);
    else this.backlog.drop(this.#count);
    this.#lines = '';
    this.#count = 0;
  }

  /** Takes a line without its closing brace. */
  add(line: string): void {
    this.#lines += `${line}}\n`;
    if (this.#count++ === 0)
      this.#timer = this.#timer?.refresh() ?? setTimeout(() => this.flush(), BATCH_DELAY).unref();
    if (this.#lines.length >= BATCH_BYTES) this.flush();
  }

  #routeFields({ rule, backend }: ExchangeRecord): string {
    if (!rule) return '';
    let text = this.#routeTexts.get(backend ?? rule);
    if (text === undefined) {
      text = formatRouteFields(rule, backend);
      this.#routeTexts.set(backend ?? rule, text);
    }
    return text;
  }

  /** Now, as `toISOString` would give it. */
  time(): string {
    const now = Date.now();
    const second = Math.floor(now / 1000);
    if (second !== this.#second) {
      this.#second = second;
      this.#secondText = new Date(now).toISOString().slice(0, -'000Z'.length);
    }
    return `${this.#secondText}${THREE_DIGITS[now - second * 1000]}Z`;
  }
}

function formatRouteFields(rule: MeteredRule, backend: MeteredBackend | undefined): string {
  const { kind, namespace, name } = rule.route;
  const fields = { kind, namespace, route: name, rule: ruleLabel(rule.spec), backend: backend?.name };
  return Object.entries(fields)
    .map(([field, value]) => (value === undefined ? '' : `,"${field}":"${escaped(value)}"`))
    .join('');
}

/** Milliseconds, with three decimals. */
export function formatDuration(milliseconds: number): string {
  const micros = Math.round(milliseconds * 1000);
  return `${Math.floor(micros / 1000)}.${THREE_DIGITS[micros % 1000]}`;
}

/** Escapes text for a JSON string as printable ASCII, which prevents log and terminal injection. */
export function escaped(text: string): string {
  if (!NEEDS_ESCAPE.test(text)) return text;
  return text.replace(EACH_NEEDING_ESCAPE, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

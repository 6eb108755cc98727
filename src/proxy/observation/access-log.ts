import type { ProtocolError } from '../../base/http/message.ts';
import type { Backlog } from '../../base/telemetry/backlog.ts';
import { NOT_GRPC, ruleLabel } from './counters.ts';
import { ascii, escaped, LineBuffer } from './line-buffer.ts';
import type { ExchangeObserver, ExchangeRecord, MeteredBackend, MeteredPort, MeteredRule } from './observer.ts';
import { RequestIds } from './request-ids.ts';

const BATCH_DELAY = 50;
/** Each batch wakes the main thread. A much larger one would be a large object to V8, with a mapping of its own. */
const BATCH_BYTES = 112 * 1024;
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024;
const REQUEST_ID = /^[\w.:=+/@-]{1,128}$/;
const THREE_DIGITS = Array.from({ length: 1000 }, (_, i) => String(i).padStart(3, '0'));

/** What stands before each value that every line has. */
const BEFORE = {
  requestId: ascii('Z","request_id":"'),
  client: ascii('","client":"'),
  version: ascii('","protocol":"HTTP/'),
  method: ascii('","method":"'),
  host: ascii('","host":"'),
  path: ascii('","path":"'),
  status: ascii('","status":'),
  duration: ascii(',"duration_ms":'),
  bytesIn: ascii(',"bytes_in":'),
  bytesOut: ascii(',"bytes_out":'),
  gateway: ascii(',"gateway":"'),
  endpoint: ascii(',"endpoint":"'),
};
const QUOTE = ascii('"');
const LINE_END = ascii('}\n');

/**
 * One JSON line for each request, written in batches. The query is left out, since it often holds a secret.
 * Lines are put together by hand: `JSON.stringify` and `toISOString` would add a fifth to a request's CPU time.
 */
export class AccessLog implements ExchangeObserver {
  /** With room for the line that fills a batch. */
  readonly #lines = new LineBuffer(BATCH_BYTES + 4096);
  readonly #ids = new RequestIds();
  #count = 0;
  #timer: NodeJS.Timeout | undefined;
  #second = 0;
  #secondText = '';
  #lineStart = ascii('');
  /** By backend or rule. */
  readonly #routeFields = new WeakMap<object, Uint8Array>();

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
      id = this.#ids.next();
      headers.append('x-request-id', id, 'X-Request-Id');
    }
    exchange.requestId = id;
  }

  finished(exchange: ExchangeRecord, duration: number): void {
    if (exchange.rule?.spec.unlogged) return;
    const { request, group, endpoint, cause, detail, trace } = exchange;
    const lines = this.#lines;
    const milliseconds = this.#readClock();
    const micros = Math.round(duration * 1000);
    lines.add(this.#lineStart).addInteger(milliseconds, 3);
    lines.add(BEFORE.requestId).addEscaped(exchange.requestId ?? '');
    lines.add(BEFORE.client).addEscaped(exchange.clientAddress);
    lines.add(BEFORE.version).addEscaped(request.version);
    lines.add(BEFORE.method).addEscaped(request.method);
    lines.add(BEFORE.host).addEscaped(request.hostname);
    lines.add(BEFORE.path).addEscaped(exchange.matchedPath);
    lines.add(BEFORE.status).addInteger(exchange.status);
    lines.add(BEFORE.duration).addInteger(Math.floor(micros / 1000));
    lines.addEscaped('.').addInteger(micros % 1000, 3);
    lines.add(BEFORE.bytesIn).addInteger(exchange.body.bytes);
    lines.add(BEFORE.bytesOut).addInteger(exchange.responseBytes);
    lines.add(BEFORE.gateway).addEscaped(group.gateway).add(QUOTE);
    if (exchange.rule) lines.add(this.#fieldsOf(exchange.rule, exchange.backend));
    if (endpoint) lines.add(BEFORE.endpoint).addEscaped(endpoint.address).add(QUOTE);
    if (exchange.grpcStatus !== NOT_GRPC) lines.addText(`,"grpc_status":${exchange.grpcStatus}`);
    if (trace) lines.addText(`,"trace_id":"${trace.traceId}"`);
    if (cause) lines.addText(`,"error":"${cause}"`);
    if (detail) lines.addText(`,"detail":"${escaped(detail)}"`);
    this.#endLine();
  }

  refused(group: MeteredPort, clientAddress: string, { status, message }: ProtocolError): void {
    this.add(
      `{"time":"${this.time()}","client":"${escaped(clientAddress)}","status":${status}` +
        `,"gateway":"${escaped(group.gateway)}","error":"http_request_error","detail":"${escaped(message)}"`,
    );
  }

  flush(): void {
    if (this.#count === 0) return;
    const lines = this.#lines.take();
    if (this.backlog.admit(lines.length, MAX_BACKLOG_BYTES)) this.output(lines);
    else this.backlog.drop(this.#count);
    this.#count = 0;
  }

  /** Takes a line without its closing brace. */
  add(line: string): void {
    this.#lines.addText(line);
    this.#endLine();
  }

  /** Now, as `toISOString` would give it. */
  time(): string {
    const milliseconds = this.#readClock();
    return `${this.#secondText}${THREE_DIGITS[milliseconds]}Z`;
  }

  #endLine(): void {
    this.#lines.add(LINE_END);
    if (this.#count++ === 0)
      this.#timer = this.#timer?.refresh() ?? setTimeout(() => this.flush(), BATCH_DELAY).unref();
    if (this.#lines.length >= BATCH_BYTES) this.flush();
  }

  #fieldsOf(rule: MeteredRule, backend: MeteredBackend | undefined): Uint8Array {
    let fields = this.#routeFields.get(backend ?? rule);
    if (!fields) {
      fields = ascii(formatRouteFields(rule, backend));
      this.#routeFields.set(backend ?? rule, fields);
    }
    return fields;
  }

  /** Brings the texts of the current second up to date, and returns the milliseconds since it began. */
  #readClock(): number {
    const now = Date.now();
    const second = Math.floor(now / 1000);
    if (second !== this.#second) {
      this.#second = second;
      this.#secondText = new Date(now).toISOString().slice(0, -'000Z'.length);
      this.#lineStart = ascii(`{"time":"${this.#secondText}`);
    }
    return now - second * 1000;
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

import { randomFillSync } from 'node:crypto';
import type { Backlog } from '../../base/telemetry/backlog.ts';
import type { Span } from '../../base/telemetry/span.ts';
import { CAUSE_STATUS } from '../../table/failure.ts';
import { NOT_GRPC, ruleLabel } from './counters.ts';
import type { ExchangeObserver, ExchangeRecord, Trace } from './observer.ts';

const BATCH_SPANS = 512;
const BATCH_DELAY = 1_000;
const MAX_BACKLOG_SPANS = 8192;
const MAX_TEXT = 1024;
const SAMPLED = 1;
/** W3C Trace Context, 3.2. A later version may have more fields. */
const TRACEPARENT = /^(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?$/;
const KNOWN_METHODS = new Set([
  'GET',
  'HEAD',
  'POST',
  'PUT',
  'DELETE',
  'CONNECT',
  'OPTIONS',
  'TRACE',
  'PATCH',
  'QUERY',
]);

/** Creates a span for each sampled request. Sampling is parent-based; `ratio` applies only to new traces. */
export class Tracing implements ExchangeObserver {
  #spans: Span[] = [];
  readonly #random = Buffer.allocUnsafeSlow(4096);
  #used = this.#random.length;

  constructor(
    private readonly ratio: number,
    private readonly backlog: Backlog,
    private readonly output: (spans: Span[]) => void,
  ) {}

  started(exchange: ExchangeRecord): void {
    const { headers } = exchange.request;
    const parent = parseTraceparent(headers.get('traceparent'));
    if (parent && !parent.sampled) return;
    if (!parent) headers.remove('tracestate');
    const sampled = parent !== undefined || Math.random() < this.ratio;
    const traceId = parent?.traceId ?? this.#newId(16);
    const spanId = this.#newId(8);
    // Sent even if not sampled, so that the backend does not begin a trace that lacks its root.
    headers.set('traceparent', `00-${traceId}-${spanId}-${sampled ? '01' : '00'}`);
    if (sampled)
      exchange.trace = {
        traceId,
        spanId,
        parentId: parent?.spanId,
        traceState: headers.get('tracestate')?.slice(0, MAX_TEXT),
      };
  }

  finished(exchange: ExchangeRecord, duration: number): void {
    if (!exchange.trace) return;
    if (this.#spans.length === 0) setTimeout(() => this.flush(), BATCH_DELAY).unref();
    if (this.#spans.push(spanOf(exchange, exchange.trace, duration)) >= BATCH_SPANS) this.flush();
  }

  flush(): void {
    const spans = this.#spans;
    if (spans.length === 0) return;
    this.#spans = [];
    if (this.backlog.admit(spans.length, MAX_BACKLOG_SPANS)) this.output(spans);
    else this.backlog.drop(spans.length);
  }

  #newId(bytes: number): string {
    if (this.#used + bytes > this.#random.length) {
      randomFillSync(this.#random);
      this.#used = 0;
    }
    this.#used += bytes;
    return this.#random.toString('hex', this.#used - bytes, this.#used);
  }
}

function parseTraceparent(text = ''): { traceId: string; spanId: string; sampled: boolean } | undefined {
  const [, version, traceId, spanId, flags = '', more] = TRACEPARENT.exec(text) ?? [];
  if (!traceId || !spanId || (version === '00' && more)) return undefined;
  return { traceId, spanId, sampled: (Number.parseInt(flags, 16) & SAMPLED) !== 0 };
}

/** A server span, named and described by OpenTelemetry's conventions for HTTP. */
function spanOf(exchange: ExchangeRecord, trace: Trace, duration: number): Span {
  const { request, rule, status, cause, grpcStatus } = exchange;
  const known = KNOWN_METHODS.has(request.method);
  const route = rule && `${rule.route.namespace}/${rule.route.name}`;
  // An error page may have another status than the error that it replaces.
  const failed = status >= 500 || (cause !== undefined && (status < 400 || CAUSE_STATUS[cause] >= 500));
  return {
    ...trace,
    name: `${known ? request.method : 'HTTP'}${route ? ` ${route}` : ''}`,
    start: Date.now() - duration,
    duration,
    failed,
    attributes: {
      'http.request.method': known ? request.method : '_OTHER',
      'http.response.status_code': status,
      'url.scheme': exchange.client.scheme,
      'url.path': exchange.matchedPath.slice(0, MAX_TEXT),
      'server.address': request.hostname.slice(0, MAX_TEXT),
      'server.port': exchange.group.port,
      'client.address': exchange.clientAddress,
      'network.protocol.version': request.version,
      'rpc.grpc.status_code': grpcStatus === NOT_GRPC ? undefined : grpcStatus,
      'error.type': failed ? (cause ?? String(status)) : undefined,
      'headgate.error': cause,
      'headgate.gateway': exchange.group.gateway,
      'headgate.namespace': rule?.route.namespace,
      'headgate.route': rule?.route.name,
      'headgate.rule': rule && ruleLabel(rule.spec),
      'headgate.backend': exchange.backend?.name,
      'headgate.endpoint': exchange.endpoint?.address,
      'headgate.request_id': exchange.requestId,
    },
  };
}

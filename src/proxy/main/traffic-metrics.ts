import { setImmediate as nextTurn } from 'node:timers/promises';
import { Family, HistogramFamily, LabelSet } from '../../base/telemetry/family.ts';
import { GRPC_STATUS_NAMES } from '../http/message/grpc-status.ts';
import {
  BYTES_IN,
  BYTES_OUT,
  CONNECTION,
  FIRST_BUCKET,
  LATENCY_BOUNDS,
  MILLISECONDS,
  TOTAL,
} from '../observation/counters.ts';
import type { SeriesTotal, TrafficTotals } from './traffic-totals.ts';

/** The main thread also answers probes and compiles routes, so it reads this many routes at a time. */
const ROUTES_PER_TURN = 250;
const TUNNEL = 101;

export async function trafficFamilies(totals: TrafficTotals): Promise<(Family | HistogramFamily)[]> {
  const families = createFamilies();
  let routes = 0;
  for (const group of totals.read()) {
    for (const series of group) record(families, series);
    if (++routes % ROUTES_PER_TURN === 0) await nextTurn();
  }
  return Object.values(families);
}

function createFamilies() {
  const counter = (name: string, help: string) => new Family(`headgate_${name}_total`, 'counter', help);
  return {
    requests: counter('requests', 'Requests that have ended, by status code.'),
    errors: counter('request_errors', 'Requests that the proxy refused or could not complete, by cause.'),
    grpc: counter('grpc_responses', 'gRPC calls that have ended, by gRPC status.'),
    bytesIn: counter('request_body_bytes', 'Bytes of request bodies.'),
    bytesOut: counter('response_body_bytes', 'Bytes of response bodies.'),
    duration: new HistogramFamily(
      'headgate_request_duration_seconds',
      'Time from the headers of a request to the end of its response.',
      LATENCY_BOUNDS.map((bound) => bound / 1000),
    ),
    connections: counter('connections', 'TCP and TLS connections and UDP flows, refused ones included.'),
    connectionErrors: counter('connection_errors', 'Connections and flows that reached no backend, by cause.'),
  };
}

function record(families: ReturnType<typeof createFamilies>, { target, result, counts }: SeriesTotal): void {
  const { gateway, status, grpcStatus, cause, reason = '' } = result;
  const { kind = '', namespace = '', name: route = '' } = target?.route ?? {};
  const labels = new LabelSet({
    gateway,
    kind,
    namespace,
    route,
    rule: target?.rule ?? '',
    backend: target?.backend ?? '',
  });
  const total = counts[TOTAL] ?? 0;
  if (status === CONNECTION) {
    families.connections.add(labels, total);
    if (cause) families.connectionErrors.add(labels.with({ error: cause, reason }), total);
    return;
  }
  const code = String(status);
  const grpc = GRPC_STATUS_NAMES[grpcStatus];
  families.requests.add(labels.with({ code }), total);
  if (cause) families.errors.add(labels.with({ code, error: cause, reason }), total);
  if (grpc) families.grpc.add(labels.with({ grpc_status: grpc }), total);
  families.bytesIn.add(labels, counts[BYTES_IN] ?? 0);
  families.bytesOut.add(labels, counts[BYTES_OUT] ?? 0);
  // A WebSocket's lifetime is not request latency.
  if (status !== TUNNEL) families.duration.add(labels, counts.slice(FIRST_BUCKET), (counts[MILLISECONDS] ?? 0) / 1000);
}

// The metrics that `run`, `serve` and `proxy` share.

import { X509Certificate } from 'node:crypto';
import { Counter, collectDefaultMetrics, Histogram, type Registry } from 'prom-client';
import { Family, LabelSet } from '../base/telemetry/family.ts';
import type { Metrics } from '../base/telemetry/metrics.ts';
import type { Collection } from '../controller/engine/collection.ts';
import { backendLimitFamilies } from '../proxy/main/backend-metrics.ts';
import { invalidSecretFamilies } from '../proxy/main/invalid-secret-metrics.ts';
import { memoryFamilies } from '../proxy/main/memory-metrics.ts';
import { trafficFamilies } from '../proxy/main/traffic-metrics.ts';
import type { EndpointState, HealthView } from '../table/data-plane.ts';
import { backendLabel, listenerLabel } from '../table/keys.ts';
import type { KeyPair, Listener } from '../table/listener.ts';
import type { TlsHost } from '../table/tls-host.ts';
import { addressOf } from '../table/upstream.ts';
import type { ControlPlane } from './control-plane.ts';
import type { LocalDataPlane } from './data-plane.ts';
import { routeFamilies } from './route-metrics.ts';
import type { StandardStreams } from './standard-streams.ts';

/** prom-client's gauges whose names Prometheus reserves for counters. Each is the sum of another. */
const MISNAMED = ['nodejs_active_handles_total', 'nodejs_active_requests_total', 'nodejs_active_resources_total'];
const RECONCILE_BUCKETS = [0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10];
const ENDPOINT_STATES = { ok: 'healthy', err: 'unhealthy', unchecked: 'unchecked' } as const;

export function addProcessMetrics(metrics: Metrics, streams: StandardStreams): void {
  const { registry } = metrics;
  collectDefaultMetrics({ register: registry });
  for (const name of MISNAMED) registry.removeSingleMetric(name);
  metrics.collect(() => {
    const help = 'Lines that could not be written or that nobody read, apart from those of the access log.';
    const family = new Family('headgate_log_dropped_lines_total', 'counter', help);
    for (const [stream, lines] of Object.entries(streams.droppedLines)) family.add(new LabelSet({ stream }), lines);
    return [family];
  });
}

export function addControlPlaneMetrics(metrics: Metrics, { graph, reconciler }: ControlPlane): void {
  const { registry } = metrics;
  const reconciles = new Histogram({
    name: 'headgate_reconcile_duration_seconds',
    help: 'Time to turn a batch of changes into the route table and status.',
    buckets: RECONCILE_BUCKETS,
    registers: [registry],
  });
  graph.timeRuns(() => reconciles.startTimer());

  addCount(registry, 'reconcile_transforms', 'Steps of compiling that have run.', () => graph.transforms);
  const expiries = new WeakMap<KeyPair, number>();
  const { listeners, tlsHosts } = reconciler.table;
  metrics.collect(() => [
    certificateExpiries(listeners, expiries),
    hostCertificateExpiries(tlsHosts, expiries),
    ...routeFamilies(reconciler.statuses),
  ]);
}

export function addDataPlaneMetrics(
  metrics: Metrics,
  { threads, health, outputs, lastGoodPairs }: LocalDataPlane,
): void {
  const { registry } = metrics;
  const { lines, spans } = outputs;
  addCount(registry, 'proxy_thread_restarts', 'Proxy threads that were replaced.', () => threads.restarts);
  addCount(registry, 'access_log_dropped_lines', 'Access log lines that nobody read.', () => lines.backlog.dropped);
  addCount(registry, 'dropped_spans', 'Spans that could not be exported.', () => spans?.backlog.dropped);
  metrics.collect(
    () => trafficFamilies(threads.totals),
    () => endpoints(health),
    () => backendLimitFamilies(threads.upstreamMemory.upstreams),
    () => memoryFamilies(threads.memoryBudget, threads.memoryUsage),
    () => invalidSecretFamilies(lastGoodPairs.invalidSecrets()),
  );
}

export function addCount(registry: Registry, name: string, help: string, read: () => number | undefined): void {
  new Counter({
    name: `headgate_${name}_total`,
    help,
    registers: [registry],
    collect() {
      this.reset();
      this.inc(read() ?? 0);
    },
  });
}

/** Counts, since a series for each Pod would come and go with every rollout. */
async function endpoints(health: HealthView): Promise<Family[]> {
  const family = new Family('headgate_backend_endpoints', 'gauge', 'Endpoints of a backend, by health.');
  // A port is several upstreams if it serves both TCP and UDP, or has variants. An endpoint fails if it does in any.
  const backends = new Map<string, { labels: LabelSet; states: Map<string, EndpointState> }>();
  for (const { kind, namespace, name, port, endpoints } of await health.upstreams()) {
    const backend = backendLabel({ namespace, name, port });
    const labels = new LabelSet({ backend_kind: kind, namespace, backend });
    const states = backends.get(labels.text)?.states ?? new Map<string, EndpointState>();
    backends.set(labels.text, { labels, states });
    for (const [index, endpoint] of endpoints.entries()) {
      // An Upstream may list one address twice.
      const id = kind === 'Service' ? addressOf(endpoint) : String(index);
      if (!states.has(id) || endpoint.state === 'err') states.set(id, endpoint.state);
    }
  }
  for (const { labels, states } of backends.values()) {
    for (const [found, state] of Object.entries(ENDPOINT_STATES)) {
      family.add(labels.with({ state }), [...states.values()].filter((it) => it === found).length);
    }
  }
  return [family];
}

export function certificateExpiries(
  listeners: { entries(): Iterable<[string, Listener]> },
  known: WeakMap<KeyPair, number>,
): Family {
  const help = "When the first of a listener's certificates expires, in Unix time.";
  const family = new Family('headgate_certificate_expiry_timestamp_seconds', 'gauge', help);
  for (const [key, { gateway, tls }] of listeners.entries()) {
    if (tls?.mode !== 'terminate' || tls.keyPairs.length === 0) continue;
    const labels = new LabelSet({ gateway, listener: listenerLabel(key) });
    family.add(labels, Math.min(...tls.keyPairs.map((pair) => expiryOf(pair, known))));
  }
  return family;
}

function hostCertificateExpiries(hosts: Collection<TlsHost>, known: WeakMap<KeyPair, number>): Family {
  const help = "When the certificate of an Ingress's host expires, in Unix time.";
  const family = new Family('headgate_host_certificate_expiry_timestamp_seconds', 'gauge', help);
  for (const [, { gateway, hostname: host, keyPair }] of hosts.entries()) {
    if (keyPair) family.add(new LabelSet({ gateway, host }), expiryOf(keyPair, known));
  }
  return family;
}

function expiryOf(pair: KeyPair, known: WeakMap<KeyPair, number>): number {
  const expiry = known.get(pair) ?? Date.parse(new X509Certificate(pair.certificate).validTo) / 1000;
  known.set(pair, expiry);
  return expiry;
}

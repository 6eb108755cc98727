// What the Pods of a Gateway's own proxies say about it.
import { socketKey } from '../../../table/listener.ts';
import { PROXY_METRICS_PORT, type ProxyPod, type WorkloadKind } from '../../resources/dedicated-proxy.ts';
import { type Problem, quote } from '../../resources/problem.ts';
import type { PlannedPort } from '../gateways/plans.ts';
import { isMetricsPort } from './desired-service.ts';
import type { Binding } from './placement.ts';

/** A Pod is ready a moment before its first report is stored. It counts from then on, so that scaling shows no fault. */
export function reportedBinding({ transport, port }: PlannedPort, pods: readonly ProxyPod[]): Binding {
  if (isMetricsPort(transport, port)) {
    return {
      state: 'unavailable',
      cause: `dedicated proxies serve metrics on ${PROXY_METRICS_PORT}; choose another port`,
    };
  }
  const socket = socketKey({ protocol: transport, bindPort: port });
  const reports = pods.flatMap(({ name, ready, ports }) => (ready && ports ? { name, ...ports } : []));
  for (const { name, failed } of reports) {
    const error = failed[socket];
    if (error === undefined) continue;
    const cause = `Pod ${name} cannot open ${socket} (${quote(error)}); free it or choose another port`;
    return { state: 'unavailable', bindPort: port, cause };
  }
  const behind = reports.find(({ open }) => !open.includes(socket));
  if (reports.length > 0 && !behind) return { state: 'bound', bindPort: port };
  const waitingFor = behind ? `Pod ${behind.name}` : 'a proxy';
  return {
    state: 'pending',
    bindPort: port,
    cause: `Waiting for ${waitingFor} to open ${socket}; if this lasts, see its log`,
  };
}

/** `key` is that of the workload. */
export function noReadyProxy(pods: readonly ProxyPod[], workload: WorkloadKind, key: string): Problem[] {
  if (pods.some(({ ready }) => ready)) return [];
  const pod = pods.find(({ cause }) => cause) ?? pods[0];
  const hint = workload === 'DaemonSet' ? ', and check that its namespace allows host ports' : '';
  const cause = pod
    ? `No proxy is ready; see the events and log of Pod ${pod.name}${pod.cause ? `, which reports ${pod.cause}` : ''}`
    : `No proxy has a Pod yet; if this lasts, see the events of ${workload} ${key}${hint}`;
  return [{ reason: 'Pending', cause }];
}

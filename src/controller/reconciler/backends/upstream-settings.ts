import { MAX_TIMER_MS, parseDuration } from '../../../base/duration.ts';
import type { Balancing, Endpoint, HealthCheck } from '../../../table/upstream.ts';
import type { UpstreamBalancer, UpstreamHealthCheck, UpstreamServer } from '../../resources/upstream.ts';

const MIN_CHECK_MS = 100;

export function compileServer({ host, port, weight, maxFails, failTimeout, backup }: UpstreamServer): Endpoint {
  return { host, port, weight, maxFails, failTimeout: timer(failTimeout, 0), backup };
}

export function compileBalancing({ type, hashBy }: UpstreamBalancer): Balancing {
  if (type !== 'ConsistentHash' || !hashBy) {
    return { type: type === 'WeightedRoundRobin' ? 'round-robin' : 'least-request' };
  }
  const { name = '' } = hashBy;
  switch (hashBy.type) {
    case 'Header':
      return { type: 'hash', source: { type: 'header', name: name.toLowerCase() } };
    case 'Cookie':
      return { type: 'hash', source: { type: 'cookie', name } };
    case 'Path':
      return { type: 'hash', source: { type: 'path' } };
    case 'ClientAddress':
      return { type: 'hash', source: { type: 'client' } };
  }
}

export function compileCheck(spec: UpstreamHealthCheck): HealthCheck | undefined {
  if (!spec.enabled) return undefined;
  const { unhealthyThreshold, healthyThreshold, path = '/', host, expectedStatuses: statuses } = spec;
  return {
    interval: timer(spec.interval, MIN_CHECK_MS),
    timeout: timer(spec.timeout, MIN_CHECK_MS),
    unhealthyThreshold,
    healthyThreshold,
    http: spec.type === 'HTTP' ? { path, host, statuses } : undefined,
  };
}

function timer(duration: string, least: number): number {
  return Math.min(Math.max(parseDuration(duration), least), MAX_TIMER_MS);
}

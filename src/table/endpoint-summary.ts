// Endpoint health in a form that is small enough to send.
import type { EndpointHealth, EndpointState, UpstreamHealth } from './data-plane.ts';
import { anyHostKey } from './keys.ts';
import { addressOf } from './upstream.ts';

export const MAX_ENDPOINTS_SHOWN = 16;

export interface EndpointSummary {
  total: number;
  failing: number;
  /** The first few, those that fail first. */
  shown: { address: string; state: EndpointState; cause?: string }[];
}

export function summarizeEndpoints(
  used: ReadonlySet<string>,
  health: readonly UpstreamHealth[],
): [upstream: string, summary: EndpointSummary][] {
  // A reference to any host leads to every Upstream of its namespace.
  const groups = new Map<string, EndpointHealth[]>();
  for (const { key, kind, namespace, endpoints } of health) {
    for (const reference of (kind === 'Upstream' ? [key, anyHostKey(namespace)] : [key]).filter((it) => used.has(it))) {
      const group = groups.get(reference) ?? [];
      groups.set(reference, group);
      group.push(...endpoints);
    }
  }
  return [...groups].map(([key, endpoints]) => [key, summarize(endpoints)]);
}

function summarize(endpoints: readonly EndpointHealth[]): EndpointSummary {
  const failing = endpoints.filter(({ state }) => state === 'err');
  const shown = [...failing, ...endpoints.filter(({ state }) => state !== 'err')]
    .slice(0, MAX_ENDPOINTS_SHOWN)
    .map(({ host, port, state, cause }) => ({ address: addressOf({ host, port }), state, cause }));
  return { total: endpoints.length, failing: failing.length, shown };
}

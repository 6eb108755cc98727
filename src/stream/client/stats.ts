import type { DataPlane, TrafficCount } from '../../table/data-plane.ts';
import { type ProxyStats, type StatsQuery, summarizeEndpoints } from '../../table/proxy-stats.ts';
import { MAX_PROXY_MESSAGE_BYTES } from '../format/messages.ts';

export type StatsSource = Pick<DataPlane, 'health' | 'traffic'>;

const idOf = ({ route, rule, backend }: TrafficCount): string => `${route} ${rule} ${backend}`;

/**
 * Answers an older controller's queries on one stream. Counts start from zero with it, or its page would show all that
 * a proxy has ever served as a burst when it connects.
 */
export function statsReader(source: StatsSource): (query: StatsQuery) => Promise<ProxyStats> {
  const earlier = new Map(source.traffic().map((row) => [idOf(row), row]));
  return async (query) => {
    const routes = new Set(query.routes);
    const others = { route: '', rule: 0, backend: '', gateway: '', total: 0, failed: 0 };
    const traffic = [others];
    for (const row of source.traffic()) {
      const before = earlier.get(idOf(row)) ?? { total: 0, failed: 0 };
      const [total, failed] = [Math.max(0, row.total - before.total), Math.max(0, row.failed - before.failed)];
      if (routes.has(row.route)) traffic.push({ ...row, total, failed });
      else Object.assign(others, { total: others.total + total, failed: others.failed + failed });
    }
    const endpoints = summarizeEndpoints(new Set(query.upstreams), await source.health.upstreams());
    // A message over the limit would end the stream.
    while (Buffer.byteLength(JSON.stringify({ type: 'stats', traffic, endpoints })) > MAX_PROXY_MESSAGE_BYTES) {
      for (const list of [traffic, endpoints]) list.length = Math.floor(list.length / 2);
    }
    return { traffic, endpoints };
  };
}

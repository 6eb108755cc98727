import { HostMap } from '../../table/host-map.ts';
import type { Listener } from '../../table/listener.ts';
import type { Model } from './model.ts';

/** One Gateway's listeners on one port, among which a hostname picks. */
export interface Site {
  gateway: string;
  port: number;
  udp: boolean;
  all: KeyedListener[];
  byHostname: HostMap<KeyedListener>;
}

export interface KeyedListener extends Listener {
  key: string;
}

export function sitesOf({ table }: Model): Site[] {
  const sites = new Map<string, Site>();
  for (const [key, spec] of table.listeners.entries()) {
    const { gateway, port, hostname } = spec;
    const udp = spec.protocol === 'UDP';
    const id = `${gateway} ${udp} ${port}`;
    const site = sites.get(id) ?? { gateway, port, udp, all: [], byHostname: new HostMap() };
    sites.set(id, site);
    const listener = { ...spec, key };
    site.all.push(listener);
    site.byHostname.set(hostname, listener);
  }
  return [...sites].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, site]) => site);
}

/** How closely a hostname pattern fits the hosts that it covers. The higher wins. */
export function specificity(pattern: string): number {
  return pattern === '' || pattern.startsWith('*') ? pattern.length : Number.POSITIVE_INFINITY;
}

/** The most specific of a route's hostnames that covers `hostname`. Naming none is naming any. */
export function coveringPattern(patterns: readonly string[], hostname: string): string | undefined {
  const map = new HostMap<string>();
  for (const pattern of patterns.length > 0 ? patterns : ['']) map.set(pattern, pattern);
  return map.best(hostname);
}

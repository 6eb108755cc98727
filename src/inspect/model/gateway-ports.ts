import { HostMap } from '../../table/host-map.ts';
import type { Listener } from '../../table/listener.ts';
import { ListenerChoice, type Opening, openingOf } from '../../table/listener-choice.ts';
import type { Model } from './model.ts';

/** One Gateway's listeners on one port. A request's hostname selects one of them. */
export interface GatewayPort {
  gateway: string;
  port: number;
  udp: boolean;
  all: KeyedListener[];
  opening: Opening;
  choice: ListenerChoice<{ spec: KeyedListener }>;
}

export interface KeyedListener extends Listener {
  key: string;
}

export function gatewayPortsOf({ table }: Model): GatewayPort[] {
  const gatewayPorts = new Map<string, Omit<GatewayPort, 'choice'>>();
  for (const [key, spec] of table.listeners.entries()) {
    const { gateway, port } = spec;
    const udp = spec.protocol === 'UDP';
    const id = `${gateway} ${udp} ${port}`;
    const gatewayPort = gatewayPorts.get(id) ?? { gateway, port, udp, opening: openingOf(spec), all: [] };
    gatewayPorts.set(id, gatewayPort);
    gatewayPort.all.push({ ...spec, key });
  }
  return [...gatewayPorts]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, it]) => ({ ...it, choice: new ListenerChoice(it.all.map((spec) => ({ spec }))) }));
}

/** How closely a hostname pattern fits the hosts that it covers. The higher wins. */
export function specificity(pattern: string): number {
  return pattern === '' || pattern.startsWith('*') ? pattern.length : Number.POSITIVE_INFINITY;
}

/** The most specific of a route's hostnames that covers `hostname`. An empty list covers every hostname. */
export function coveringPattern(patterns: readonly string[], hostname: string): string | undefined {
  const map = new HostMap<string>();
  for (const pattern of patterns.length > 0 ? patterns : ['']) map.set(pattern, pattern);
  return map.best(hostname);
}

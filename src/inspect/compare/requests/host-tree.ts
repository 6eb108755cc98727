// Names a set of hosts with as few patterns as it takes.
import { HostMap } from '../../../table/host-map.ts';
import type { Scope } from '../changes/change.ts';

/** A port's hostname patterns, each with the closest other one that covers it. */
type HostTree = ReadonlyMap<string, string | undefined>;

export function isWide(pattern: string): boolean {
  return pattern === '' || pattern.startsWith('*');
}

export function treeOf(known: ReadonlySet<string>): HostTree {
  const map = new HostMap<string>();
  for (const pattern of known) map.set(pattern, pattern);
  const other = (pattern: string, own: string): string | undefined => (pattern === own ? undefined : pattern);
  return new Map([...known].map((pattern) => [pattern, map.search(pattern, other, pattern)]));
}

export function fewestHosts(hosts: ReadonlySet<string>, tree: HostTree): Pick<Scope, 'hosts' | 'exceptHosts'> {
  const isCovered = (pattern: string): boolean => {
    const wider = tree.get(pattern);
    return wider !== undefined && hosts.has(wider);
  };
  const others = [...hosts].some(isWide) ? [...tree.keys()].filter((it) => !hosts.has(it)) : [];
  return { hosts: [...hosts].filter((it) => !isCovered(it)), exceptHosts: others.filter(isCovered) };
}

// A port's hostname patterns: a host for each, and the fewest that name a set of them.
// An Ingress's wildcard covers only one label, so `*.*.suffix` stands for the hosts with more.
import { HostMap } from '../../../table/host-map.ts';
import type { Scope } from '../changes/change.ts';
import { unusedName } from './witnesses.ts';

/** A port's hostname patterns, each with the closest other one that covers it. */
type HostTree = ReadonlyMap<string, string | undefined>;

export function isWide(pattern: string): boolean {
  return pattern === '' || pattern.startsWith('*');
}

export function treeOf(known: ReadonlySet<string>): HostTree {
  const map = new HostMap<string>();
  for (const pattern of known) map.set(pattern, pattern);
  const other = (pattern: string, own: string): string | undefined => (pattern === own ? undefined : pattern);
  const tree = new Map<string, string | undefined>();
  for (const pattern of known) {
    const wider = map.search(pattern, other, pattern);
    const isDeeper = wider && pattern.split('.').length > wider.split('.').length;
    tree.set(pattern, isDeeper ? `*.${wider}` : wider);
    if (pattern.startsWith('*')) tree.set(`*.${pattern}`, pattern);
  }
  return tree;
}

/** A host that `pattern` covers and no closer one of `known` does. */
export function hostFor(pattern: string, known: ReadonlySet<string>): string {
  if (!isWide(pattern)) return pattern;
  const suffix = pattern.replace(/^(\*\.)?\*/, '') || '.invalid';
  const name = unusedName((it) => ['', '*.', 'www.'].some((start) => known.has(start + it + suffix)));
  return `${pattern.startsWith('*.*') ? 'www.' : ''}${name}${suffix}`;
}

export function fewestHosts(hosts: ReadonlySet<string>, tree: HostTree): Pick<Scope, 'hosts' | 'exceptHosts'> {
  const isCovered = (pattern: string): boolean => {
    const wider = tree.get(pattern);
    return wider !== undefined && hosts.has(wider);
  };
  const others = [...hosts].some(isWide) ? [...tree.keys()].filter((it) => !hosts.has(it)) : [];
  return { hosts: [...hosts].filter((it) => !isCovered(it)), exceptHosts: others.filter(isCovered) };
}

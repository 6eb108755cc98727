import { HostMap } from '../../table/host-map.ts';
import type { Route, Rule } from '../../table/route.ts';
import type { Script } from '../../table/script.ts';
import type { Model } from './model.ts';

/** The scripts that run ahead of a rule's own filters because they name the request's host: the most specific first. */
export function hostScripts({ table }: Model, route: Route, rule: Rule, hostname: string): [string, Script][] {
  const byHost = new HostMap<[string, Script][]>();
  for (const entry of [...table.scripts.entries()].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const [key, { namespace, hostnames }] = entry;
    if (namespace !== route.namespace || rule.filters.some((it) => it.type === 'script' && it.key === key)) continue;
    for (const pattern of hostnames) byHost.set(pattern, [...(byHost.get(pattern) ?? []), entry]);
  }
  const found: [string, Script][] = [];
  byHost.search(hostname, (entries) => void found.push(...entries), undefined);
  return [...new Set(found)];
}

/** Whether some request to the route may meet such a script. */
export function hasHostScripts({ table }: Model, { namespace }: Route): boolean {
  return [...table.scripts.entries()].some(
    ([, script]) => script.namespace === namespace && script.hostnames.length > 0,
  );
}

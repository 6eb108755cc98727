// What a compiled rule names in the table's other sections.
import { type Filter, withNested } from '../../../table/filter.ts';
import { policyFilters } from '../../../table/policy.ts';
import type { Rule } from '../../../table/route.ts';
import { filterUpstreams } from '../rules/filters.ts';

/** The rule's own, and those of its policies and backends. */
export function filtersOf({ policies, filters, backends }: Rule): Filter[] {
  const ofBackends = backends.flatMap((backend) => (backend.state === 'resolved' ? backend.filters : []));
  return [...policyFilters(policies), ...withNested(filters), ...ofBackends];
}

export function upstreamsOf(rule: Rule): string[] {
  const targets = rule.backends.flatMap((backend) => (backend.state === 'resolved' ? [backend.target.upstream] : []));
  return [...targets, ...filterUpstreams(filtersOf(rule))];
}

/** The keys of the Filter or Script resources among `filters`. */
export function extensionKeys(type: 'plugin' | 'script', filters: readonly Filter[] = []): string[] {
  return filters.flatMap((filter) => ('key' in filter && filter.type === type ? [filter.key] : []));
}

import type { Filter } from '../../../table/filter.ts';
import { backendUse } from '../../../table/keys.ts';
import { type Listener, servesHttp } from '../../../table/listener.ts';
import { policyFilters } from '../../../table/policy.ts';
import { type Collection, KeyUnion } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { ListenerSpec } from '../../resources/gateway.ts';
import { type Problem, quote } from '../../resources/problem.ts';
import type { Referrer } from '../inputs/inputs.ts';
import { compileFilters, filterUpstreams } from '../rules/filters.ts';
import { scopeWithoutRule } from '../rules/rule-scope.ts';

const TYPES: ReadonlySet<string> = new Set(['ExternalAuth', 'ExtensionRef']);

export interface ListenerFilters {
  filters?: Filter[];
  rejections: Problem[];
  unresolved: Problem[];
}

/** They compile as a rule's do, so one that cannot be resolved fails every request of the listener. */
export function compileListenerFilters(referrer: Referrer, key: string, spec: ListenerSpec): ListenerFilters {
  const specs = spec.filters?.requests ?? [];
  if (specs.length === 0) return { rejections: [], unresolved: [] };

  const list = scopeWithoutRule(referrer, key, ['filters', 'requests']);
  if (!servesHttp(spec)) {
    list.reject(`protocol ${spec.protocol} has no requests to filter; use HTTP or HTTPS`);
  }
  list.each(specs, (scope, { type }) =>
    TYPES.has(type)
      ? undefined
      : scope.reject(
          `type ${quote(type)} is not supported on a listener; move the filter to a TrafficPolicy or to the routes`,
        ),
  );
  const { rejections, unresolved } = list.rule;
  return { rejections, unresolved, filters: rejections.length > 0 ? undefined : compileFilters(list, specs) };
}

/** The listener's own, and those of its policies. */
export function filtersOfListener({ filters = [], policies }: Listener): Filter[] {
  return [...filters, ...policyFilters(policies)];
}

/** Adds the upstreams that listeners' filters call to those that routes use. */
export function withListenerUpstreams(
  listeners: Collection<Listener>,
  ofRoutes: Collection<string>,
): Collection<string> {
  return new KeyUnion([ofRoutes, new Index(listeners, (it) => filterUpstreams(filtersOfListener(it))).keys]);
}

/** Adds a `backendUse` for each upstream that a listener's filters call to those of routes. */
export function withListenerUses(listeners: Collection<Listener>, ofRoutes: Collection<string>): Collection<string> {
  const usesOf = (listener: Listener): string[] =>
    filterUpstreams(filtersOfListener(listener)).map((upstream) => backendUse(upstream, listener.gateway, 'plaintext'));
  return new KeyUnion([ofRoutes, new Index(listeners, usesOf).keys]);
}

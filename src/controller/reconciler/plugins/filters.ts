import type { CheckedFilter, FilterChecker } from '../../../plugins/api/checked.ts';
import { type PluginFilter, secretId } from '../../../table/plugin-filter.ts';
import type { Collection, Sources } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { Projected } from '../../engine/projected.ts';
import type { Resources } from '../../resources/kinds.ts';
import { MAX_CONFIG_DEPTH, nestsDeeperThan } from '../../resources/nesting.ts';
import { type NamespacedObject, objectKey } from '../../resources/object.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { ReconcilerOptions, Trust } from '../options.ts';
import { desiredStatus, observed, resolvedRefs, summarize, unless } from '../status/conditions.ts';
import { quote } from '../status/messages.ts';
import { failure, type Problem, type Result } from '../status/problem.ts';

/** All that a route or a listener knows of a Filter, so that a new config or Secret recompiles none of them. */
export interface FilterState {
  problem: Problem | undefined;
}

export interface Filters {
  table: Collection<PluginFilter>;
  states: Collection<FilterState>;
  statuses: Collection<DesiredStatus>;
}

const NO_PLUGINS: FilterChecker = {
  checkFilter: () => ({ problem: { reason: 'PluginNotFound', message: 'spec.plugin: no plugin is installed' } }),
};

const TOO_DEEP: ReturnType<FilterChecker['checkFilter']> = {
  problem: { reason: 'InvalidConfig', message: `spec.config: it nests more than ${MAX_CONFIG_DEPTH} deep; flatten it` },
};

export function deriveFilters(graph: Graph, store: Sources<Resources>, options: ReconcilerOptions): Filters {
  const { plugins = NO_PLUGINS, suspendedFilters } = options;
  const checked = graph.derive('filter checks', store.Filter, ({ metadata, spec }) => ({
    metadata,
    check: nestsDeeperThan(spec.config, MAX_CONFIG_DEPTH) ? TOO_DEEP : plugins.checkFilter(spec),
  }));
  const outcomes = graph.derive('filters', checked, ({ metadata, check }, fetch, key) => {
    const suspension = suspendedFilters && fetch.get(suspendedFilters, key);
    const result: Result<PluginFilter> = check.problem
      ? check
      : suspension
        ? failure('Suspended', suspension)
        : withSecrets(check.value, metadata, store.Secret, fetch, options.trustUnseen);
    const problem = summarize(result.problem ? [result.problem] : []);
    const accepted = `It runs ${check.value?.plugin}@${check.value?.version}`;
    const verdicts = [unless('Accepted', check.problem && problem, accepted), resolvedRefs(problem ? [problem] : [])];
    const status = desiredStatus('Filter', metadata, { shape: 'conditions', conditions: observed(metadata, verdicts) });
    return { entry: result.value, problem, status };
  });
  return {
    table: new Projected(outcomes, ({ entry }) => entry),
    states: new Projected(outcomes, ({ problem }) => ({ problem })),
    statuses: graph.deriveMany('filter statuses', outcomes, ({ status }, _fetch, key) => [
      [statusKey('Filter', key), status],
    ]),
  };
}

/** Only the keys that the plugin names are passed on. */
function withSecrets(
  { secrets: wanted, ...filter }: CheckedFilter,
  { namespace, name }: NamespacedObject['metadata'],
  source: Sources<Resources>['Secret'],
  fetch: Fetch,
  trustUnseen: Trust | undefined,
): Result<PluginFilter> {
  const secrets: PluginFilter['secrets'] = {};
  const faults: string[] = [];
  for (const ref of wanted) {
    const id = objectKey({ namespace, name: ref.name });
    const secret = fetch.get(source, id);
    if (!secret && trustUnseen?.('Secret', id)) continue;
    const value = secret?.data && Object.hasOwn(secret.data, ref.key) ? secret.data[ref.key] : undefined;
    if (value !== undefined) secrets[secretId(ref)] = value;
    else if (secret) faults.push(`spec.config: Secret ${id} has no key ${quote(ref.key)}; add it or correct the key`);
    else faults.push(`spec.config: Secret ${id} does not exist; create it or correct the name`);
  }
  if (faults.length > 0) return failure('InvalidSecretRef', [...new Set(faults)].join('. '));
  return { value: { namespace, name, ...filter, secrets } };
}

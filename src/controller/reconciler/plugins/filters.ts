import type {
  CheckedFilter,
  FilterCheck,
  FilterChecker,
  FilterProblem,
  FilterSpec,
} from '../../../plugins/api/checked.ts';
import { encodedSecret, type PluginFilter, secretId } from '../../../table/plugin-filter.ts';
import { type Collection, Projected, type Sources } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import { parsePath } from '../../resources/field-path.ts';
import { MAX_CONFIG_DEPTH, nestsDeeperThan } from '../../resources/filter.ts';
import type { Resources } from '../../resources/kinds.ts';
import { type NamespacedObject, objectKey } from '../../resources/object.ts';
import { type Problem, quote } from '../../resources/problem.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { FilterState } from '../inputs/inputs.ts';
import type { ReconcilerOptions } from '../inputs/options.ts';
import { conditionFor, desiredStatus, resolvedRefs } from '../status/conditions.ts';

export interface Filters {
  table: Collection<PluginFilter>;
  states: Collection<FilterState>;
  statuses: Collection<DesiredStatus>;
}

const NO_PLUGINS: FilterChecker = {
  checkFilter: () => ({
    problems: [{ reason: 'PluginNotFound', field: 'spec.plugin', cause: 'no plugin is installed' }],
  }),
  checkSecrets: () => [],
};

const TOO_DEEP: FilterCheck = {
  problems: [
    { reason: 'InvalidConfig', field: 'spec.config', cause: `it nests more than ${MAX_CONFIG_DEPTH} deep; flatten it` },
  ],
};

/** A Filter has a table entry only if it has no problem. */
interface ResolvedFilter {
  entry?: PluginFilter;
  problems: Problem[];
}

/** By the Secret's key. One that is `unseen` is assumed to be valid. */
type SecretSource = (id: string) => Resources['Secret'] | 'unseen' | undefined;

export function deriveFilters(graph: Graph, store: Sources<Resources>, options: ReconcilerOptions): Filters {
  const { plugins = NO_PLUGINS, suspendedFilters } = options;
  const unseen = (id: string) => (options.trustUnseen?.('Secret', id) ? 'unseen' : undefined);
  const checked = graph.derive('filter checks', store.Filter, ({ metadata, spec }) => ({
    metadata,
    check: nestsDeeperThan(spec.config, MAX_CONFIG_DEPTH) ? TOO_DEEP : plugins.checkFilter(spec),
  }));

  const results = graph.derive('filters', checked, ({ metadata, check }, fetch, key) => {
    const suspension = suspendedFilters && fetch.get(suspendedFilters, key);
    const { entry, problems }: ResolvedFilter = check.problems
      ? { problems: check.problems.map(fromFilterProblem) }
      : suspension
        ? { problems: [{ reason: 'Suspended', field: ['spec', 'plugin'], cause: suspension }] }
        : withSecrets(check.value, metadata, (id) => fetch.get(store.Secret, id) ?? unseen(id), options);
    const accepted = `It runs ${check.value?.plugin}@${check.value?.version}`;
    const conditions = [conditionFor('Accepted', check.problems ? problems : [], accepted), resolvedRefs(problems)];
    return { entry, problems, status: desiredStatus('Filter', metadata, { shape: 'conditions', conditions }) };
  });

  return {
    table: new Projected(results, ({ entry }) => entry),
    states: new Projected(results, ({ entry, problems }) => ({
      problems,
      hasSecrets: Object.keys(entry?.secrets ?? {}).length > 0,
    })),
    statuses: graph.deriveMany('filter statuses', results, ({ status }, _fetch, key) => [
      [statusKey('Filter', key), status],
    ]),
  };
}

/** For a filter that no resource stands for. */
export function resolveFilter(
  spec: FilterSpec,
  metadata: NamespacedObject['metadata'],
  readSecret: SecretSource,
  options: ReconcilerOptions,
): ResolvedFilter {
  const { value, problems } = (options.plugins ?? NO_PLUGINS).checkFilter(spec);
  return problems ? { problems: problems.map(fromFilterProblem) } : withSecrets(value, metadata, readSecret, options);
}

export function fromFilterProblem({ reason, field, cause }: FilterProblem): Problem {
  return { reason, field: parsePath(field), cause };
}

/** Only the Secret keys that the plugin names go into the table. */
function withSecrets(
  checked: CheckedFilter,
  { namespace, name }: NamespacedObject['metadata'],
  readSecret: SecretSource,
  { plugins = NO_PLUGINS }: ReconcilerOptions,
): ResolvedFilter {
  const { secrets: wanted, ...filter } = checked;
  const secrets: PluginFilter['secrets'] = {};
  const causes = new Set<string>();
  for (const ref of wanted) {
    const id = objectKey({ namespace, name: ref.name });
    const secret = readSecret(id);
    if (secret === 'unseen') continue;
    const value = secret?.data && Object.hasOwn(secret.data, ref.key) ? secret.data[ref.key] : undefined;
    if (value !== undefined) secrets[secretId(ref)] = value;
    else if (secret) causes.add(`Secret ${id} has no key ${quote(ref.key)}; add it or correct the key`);
    else causes.add(`Secret ${id} does not exist; create it or correct the name`);
  }
  const problems = wanted.every((ref) => secretId(ref) in secrets)
    ? plugins.checkSecrets(checked, (ref) => Buffer.from(encodedSecret(secrets, ref), 'base64')).map(fromFilterProblem)
    : [...causes].map((cause) => ({ reason: 'InvalidSecretRef', field: ['spec', 'config'], cause }));
  return { entry: problems.length > 0 ? undefined : { namespace, name, ...filter, secrets }, problems };
}

// What a slice's listeners and routes reach in the rest of the table.
import type { Filter } from '../../../table/filter.ts';
import { isAnyHostKey, namespacedKey, parseNamespacedKey, upstreamNamespace } from '../../../table/keys.ts';
import type { Route } from '../../../table/route.ts';
import type { Script } from '../../../table/script.ts';
import { type Collection, KeyUnion, Projected } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { filtersOfListener } from '../listeners/listener-filters.ts';
import { extensionKeys, filtersOf, upstreamsOf } from '../routes/references.ts';
import { filterUpstreams } from '../rules/filters.ts';
import { entryKey, parseEntryKey, type SliceEntry } from './entry.ts';

/** The references that name no entry, but a part of a namespace. */
type Implicit = 'anyHost' | 'hostScripts' | 'lua';

/** A Script without its code, so that an edit to that reruns nothing here. */
interface ScriptRole {
  namespace: string;
  key: string;
  byHost: boolean;
  isModule: boolean;
}

/** The `entryKey` of each entry that `roots` reach, whether the table has it or not. */
export function deriveNeeds(
  graph: Graph,
  roots: Collection<SliceEntry>,
  scripts: Collection<Script>,
  upstreamKeysByNamespace: Index<string>,
): Collection<string> {
  const roles = new Index(new Projected(scripts, roleOf), ({ namespace }) => [namespace]);

  function expand(need: string, fetch: Fetch): string[] {
    const { gateway, part, key: namespace } = parseEntryKey<Implicit>(need);
    if (part === 'anyHost') {
      return fetch.lookup(upstreamKeysByNamespace, namespace).map((key) => entryKey(gateway, 'upstreams', key));
    }
    const all = fetch.lookup(roles, namespace);
    const byHost = part === 'hostScripts' ? all.filter((script) => script.byHost) : [];
    // Modules and settings go only where some script of their namespace can run.
    if (part === 'hostScripts' && byHost.length === 0) return [];
    const keys = [...byHost, ...all.filter(({ isModule }) => isModule)].map(({ key }) => key);
    return [...keys.map((key) => entryKey(gateway, 'scripts', key)), entryKey(gateway, 'scriptSettings', namespace)];
  }

  const expanded = graph.derive('implicit references', new Index(roots, implicitNeeds).keys, expand);
  return new KeyUnion([new Index(roots, namedNeeds).keys, new Index(expanded, (keys) => keys).keys]);
}

function roleOf(script: Script): ScriptRole | undefined {
  const byHost = script.hostnames.length > 0;
  const isModule = script.module !== undefined;
  return byHost || isModule ? { namespace: script.namespace, key: namespacedKey(script), byHost, isModule } : undefined;
}

function referencesOf(root: SliceEntry): { filters: Filter[]; upstreams: string[] } {
  if (root.section === 'routes') {
    return { filters: root.value.rules.flatMap(filtersOf), upstreams: root.value.rules.flatMap(upstreamsOf) };
  }
  const filters = root.section === 'listeners' ? filtersOfListener(root.value) : [];
  return { filters, upstreams: filterUpstreams(filters) };
}

function namedNeeds(root: SliceEntry): string[] {
  const { gateway } = root;
  const { filters, upstreams } = referencesOf(root);
  return [
    ...upstreams.filter((key) => !isAnyHostKey(key)).map((key) => entryKey(gateway, 'upstreams', key)),
    ...extensionKeys('plugin', filters).map((key) => entryKey(gateway, 'filters', key)),
    ...extensionKeys('script', filters).map((key) => entryKey(gateway, 'scripts', key)),
  ];
}

function implicitNeeds(root: SliceEntry): string[] {
  const { filters, upstreams } = referencesOf(root);
  const need = (part: Implicit, namespace: string): string => entryKey(root.gateway, part, namespace);
  return [
    ...upstreams.filter(isAnyHostKey).map((key) => need('anyHost', upstreamNamespace(key))),
    ...extensionKeys('script', filters).map((key) => need('lua', parseNamespacedKey(key).namespace)),
    ...(root.section === 'routes' && runsHostScripts(root.value) ? [need('hostScripts', root.value.namespace)] : []),
  ];
}

/** No script runs ahead of a rule that has an invalid filter. */
function runsHostScripts({ kind, rules }: Route): boolean {
  const http = kind === 'HTTPRoute' || kind === 'GRPCRoute' || kind === 'Ingress';
  return http && rules.some(({ filters }) => filters.every(({ type }) => type !== 'invalid'));
}

import type { Logger } from '../../../base/telemetry/logger.ts';
import { type Collection, Source } from '../../engine/collection.ts';
import type { ConfigMap } from '../../resources/core.ts';
import { nestsDeeperThan } from '../../resources/filter.ts';
import { describeProblem, type Problem } from '../../resources/problem.ts';
import { holdsScriptSettings } from '../../resources/script.ts';
import type { NamespaceSettings } from '../inputs/options.ts';

/** Well within what Lua's compiler takes. */
const MAX_DEPTH = 32;

/** The settings of one ConfigMap. */
interface ConfigMapSettings {
  values: Map<string, string>;
  problems: Problem[];
}

/** Follows the labelled ConfigMaps, and gives each namespace's settings. A bad value leaves the last good one. */
export function followScriptSettings(
  configMaps: Collection<ConfigMap>,
  namespaces: readonly string[] | undefined,
  log: Logger,
): Collection<NamespaceSettings> {
  const settings = new Source<NamespaceSettings>();
  const byNamespace = new Map<string, Map<string, ConfigMapSettings>>();

  configMaps.observe((_key, before, after) => {
    const labelled = [after, before].find((map) => map && holdsScriptSettings(map.metadata, namespaces));
    if (!labelled) return;
    const { namespace, name } = labelled.metadata;
    const byName = byNamespace.get(namespace) ?? new Map<string, ConfigMapSettings>();
    if (labelled === after) byName.set(name, read(after, byName.get(name)));
    else byName.delete(name);

    if (byName.size === 0) {
      byNamespace.delete(namespace);
      settings.delete(namespace);
      return;
    }
    byNamespace.set(namespace, byName);
    const merged = merge(byName);
    const known = new Set(settings.peek(namespace)?.problems.map(({ cause }) => cause));
    for (const problem of merged.problems)
      if (!known.has(problem.cause)) log.warn({ namespace }, describeProblem(problem));
    settings.set(namespace, merged);
  });
  return settings;
}

function read({ metadata, data }: ConfigMap, previous: ConfigMapSettings | undefined): ConfigMapSettings {
  const settings: ConfigMapSettings = { values: new Map(), problems: [] };
  for (const [key, text] of Object.entries(data ?? {})) {
    const problem = key === 'exit' ? 'is taken by slardar.exit; rename it' : jsonProblem(text);
    const value = problem ? previous?.values.get(key) : text;
    if (value !== undefined) settings.values.set(key, value);
    // The problem is the same with or without a last good value, so that old and new replicas agree on the status.
    if (problem) settings.problems.push(invalidSetting(metadata.name, key, problem));
  }
  return settings;
}

function invalidSetting(configMap: string, key: string, predicate: string): Problem {
  return { reason: 'InvalidSettings', cause: `ConfigMap ${configMap}: data.${key} ${predicate}` };
}

/** It never quotes the text, as the JSON parser's own message would. */
function jsonProblem(text: string): string | undefined {
  const advice = 'correct it (scripts keep the last good value, if there was one)';
  try {
    return nestsDeeperThan(JSON.parse(text), MAX_DEPTH)
      ? `is nested more than ${MAX_DEPTH} deep; ${advice}`
      : undefined;
  } catch {
    return `is not valid JSON; ${advice}`;
  }
}

function merge(byName: ReadonlyMap<string, ConfigMapSettings>): NamespaceSettings {
  const merged: NamespaceSettings = { values: [], problems: [] };
  const owners = new Map<string, string>();
  for (const [name, { values, problems }] of [...byName].sort(([a], [b]) => (a < b ? -1 : 1))) {
    merged.problems.push(...problems);
    for (const [key, json] of values) {
      const owner = owners.get(key);
      if (owner) {
        merged.problems.push(invalidSetting(name, key, `is also in ${owner}, whose value counts; remove one`));
      } else {
        owners.set(key, name);
        merged.values.push([key, json]);
      }
    }
  }
  return merged;
}

// Infers from a cluster's status which plugins and flags Headgate runs with there.
import { isDeepStrictEqual } from 'node:util';
import type { Sources } from '../../controller/engine/collection.ts';
import { formatPath, isWithin } from '../../controller/resources/field-path.ts';
import type { Resources } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { describeEffect, readProblems } from '../../controller/resources/problem.ts';
import { type Condition, isRouteFault } from '../../controller/resources/status.ts';
import type { FilterCheck, FilterChecker, FilterSpec } from '../../plugins/api/checked.ts';
import { type ObjectReference, referencesOf } from '../check/references.ts';
import type { ReportedStatus } from './reported-status.ts';

type Store = Sources<Resources>;

/** The plugin of a Filter that stands in for one which could not be read. No plugin's name has a blank. */
export const UNREAD_PLUGIN = 'not readable';

/** Whether some route leads to a DNS name, and its current status has no fault that could be the refusal of that. */
export function allowsExternalNames(store: Store, reported: ReportedStatus): boolean {
  return [...reported.routes.values()].some(({ kind, object, parents }) => {
    const conditions = parents.flatMap((parent) => (parent.state === 'current' ? parent.conditions : []));
    const faults = conditions.filter(isRouteFault).map(({ message }) => readProblems(message));
    if (conditions.length === 0 || faults.some(({ omitted }) => omitted > 0)) return false;
    const refused = faults.flatMap(({ problems }) => problems);
    return referencesOf({ kind, object }).some(
      (ref) => isExternal(store, ref) && !refused.some(({ field }) => isWithin(field, ref.path.slice(1))),
    );
  });
}

function isExternal(store: Store, { kind, key, namespace }: ObjectReference): boolean {
  if (kind === 'XBackend') return store.XBackend.peek(key)?.spec.type === 'ExternalHostname';
  const wrapped = kind === 'Upstream' ? store.Upstream.peek(key)?.spec.service : undefined;
  const service = wrapped ? objectKey({ namespace, name: wrapped.name }) : kind === 'Service' && key;
  return service !== false && store.Service.peek(service)?.spec.type === 'ExternalName';
}

/**
 * Judges a Filter as the cluster has. Where it has not, the local plugins do, except that one which is missing here is
 * assumed to be installed there if the cluster has a Filter for it that it has not refused.
 */
export function withReportedPlugins(local: FilterChecker, store: Store, reported: ReportedStatus): FilterChecker {
  const judged = new Map<string, { spec: FilterSpec; accepted: Condition | undefined }[]>();
  for (const [key, { spec }] of store.Filter.entries()) {
    const conditions = reported.current('Filter', key).filter(({ type }) => type === 'Accepted');
    const ofPlugin = judged.get(spec.plugin) ?? [];
    ofPlugin.push({ spec, accepted: conditions.find(({ status }) => status === 'True') ?? conditions[0] });
    judged.set(spec.plugin, ofPlugin);
  }
  const assumed = new WeakSet<object>();
  const assume = ({ plugin, version = '', config }: FilterSpec): FilterCheck => {
    const value = { plugin, version, config, secrets: [], memoryBytes: 0 };
    assumed.add(value);
    return { value };
  };
  return {
    checkFilter(spec) {
      const ofPlugin = judged.get(spec.plugin) ?? [];
      const accepted = ofPlugin.find((it) => it.accepted && isDeepStrictEqual(it.spec, spec))?.accepted;
      if (accepted?.status === 'False') return refusal(accepted);
      const check = local.checkFilter(spec);
      if (!check.problems) return check;
      const isMissing = check.problems.some(({ reason }) => /^(PluginNotFound|VersionNotInstalled)$/.test(reason));
      const isInstalled = spec.plugin === UNREAD_PLUGIN || ofPlugin.some((it) => it.accepted?.status !== 'False');
      return accepted || (isMissing && isInstalled) ? assume(spec) : check;
    },
    checkSecrets: (filter, read) => (assumed.has(filter) ? [] : local.checkSecrets(filter, read)),
  };
}

function refusal({ reason, message }: Condition): FilterCheck {
  const problems = readProblems(message).problems.map((problem) => ({
    // A later release may have more reasons, and they are only shown.
    reason: reason as 'InvalidConfig',
    field: formatPath(problem.field ?? ['spec']),
    cause: describeEffect({ ...problem, reason }),
  }));
  return { problems };
}

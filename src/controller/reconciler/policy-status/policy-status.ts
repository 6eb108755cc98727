import { effectivePolicy, type IgnoredPart } from '../../../table/policy.ts';
import type { Collection } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import { objectKey } from '../../resources/object.ts';
import { distinctProblems, type Problem } from '../../resources/problem.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import { targetsOf } from '../policies/attached.ts';
import type { CompiledPolicy } from '../policies/compile-policy.ts';
import { MAX_STATUS_ANCESTORS } from '../status/ancestors.ts';
import {
  conditionFor,
  type DraftCondition,
  desiredStatus,
  ignoredFields,
  resolvedRefs,
  withReason,
} from '../status/conditions.ts';
import { type TargetInputs, type TargetUse, usesOf } from './target-uses.ts';

/** One entry for each Gateway that carries the traffic of a policy's targets (GEP-713). */
export function derivePolicyStatuses(
  graph: Graph,
  inputs: TargetInputs,
  policies: Collection<CompiledPolicy>,
): Collection<DesiredStatus> {
  return graph.deriveMany('TrafficPolicy statuses', policies, (compiled, fetch, key) => {
    const byAncestor = new Map<string, { ancestorRef: TargetUse['ancestor']; uses: TargetUse[] }>();
    for (const use of targetsOf(compiled).flatMap((target) => usesOf(fetch, inputs, target))) {
      const id = `${use.ancestor.kind}/${objectKey(use.ancestor)}`;
      const group = byAncestor.get(id) ?? { ancestorRef: use.ancestor, uses: [] };
      byAncestor.set(id, group);
      group.uses.push(use);
    }
    if (byAncestor.size === 0) return [];
    const ancestors = [...byAncestor.values()]
      .slice(0, MAX_STATUS_ANCESTORS)
      .map(({ ancestorRef, uses }) => ({ ancestorRef, conditions: conditionsOf(compiled, uses) }));
    const status = desiredStatus('TrafficPolicy', compiled.metadata, { shape: 'ancestors', ancestors });
    return [[statusKey('TrafficPolicy', key), status] as const];
  });
}

function conditionsOf(compiled: CompiledPolicy, uses: readonly TargetUse[]): DraftCondition[] {
  const merged = uses.filter(({ problem }) => !problem).map(({ policies }) => effectivePolicy(policies));
  const lost = merged.flatMap(({ ignored }) => ignored).filter(({ policy }) => policy.key === compiled.policy.key);
  const problems = lost.map((part) => lostPart(compiled, part));
  const rejections = [
    ...withReason('Invalid', compiled.invalid),
    ...uses.flatMap(({ problem }) => problem ?? []),
    ...problems.filter(({ reason }) => reason === 'Conflicted'),
  ];
  const ignored = [
    ...problems.filter(({ reason }) => reason !== 'Conflicted'),
    ...(merged.length > 0 ? unknownNames(compiled, uses) : []),
    ...compiled.ignored,
  ];
  return [
    conditionFor('Accepted', distinctProblems(rejections), 'The policy is in force'),
    resolvedRefs(compiled.unresolved),
    ...ignoredFields(distinctProblems(ignored)),
  ];
}

function lostPart({ spec }: CompiledPolicy, { field, name, reason, winner }: IgnoredPart): Problem {
  const names = field === 'filters' ? spec.filters?.map((it) => it.name) : spec.disable;
  const path: FieldPath = field === 'idleTimeout' ? [field] : [field, names?.indexOf(name) ?? 0];
  const consequence = 'it is ignored, and the rest of this policy applies';
  if (reason === 'Conflicted') {
    const part = field === 'idleTimeout' ? 'sets it' : `names the filter "${name}"`;
    const cause = `the older TrafficPolicy ${winner.key} has the same target and also ${part}; remove it from one of the two`;
    return { reason, field: path, cause, consequence };
  }
  const action = field === 'disable' ? 'disabled' : 'replaced';
  const cause = `the filter "${name}" is enforced by TrafficPolicy ${winner.key}, so it cannot be ${action}; remove the entry, or ask that policy's owner`;
  return { reason, field: path, cause, consequence };
}

/** A mistyped name would otherwise leave the filter running without a word. */
function unknownNames({ policy }: CompiledPolicy, uses: readonly TargetUse[]): Problem[] {
  const others = uses.flatMap(({ policies }) => policies).filter(({ key }) => key !== policy.key);
  const known = new Set(others.flatMap(({ filters }) => filters.map(({ name }) => name)));
  return policy.disable.flatMap((name, index): Problem | [] => {
    if (known.has(name)) return [];
    const cause = `no policy above this one has a filter named "${name}"; correct the name, or remove it`;
    return { reason: 'FilterNotFound', field: ['disable', index], cause, consequence: 'it is ignored' };
  });
}

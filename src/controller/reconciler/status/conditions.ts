import type { Kind } from '../../resources/kinds.ts';
import type { Metadata } from '../../resources/object.ts';
import { describeProblems, type Problem } from '../../resources/problem.ts';
import {
  type Condition,
  type ConditionProblems,
  type DesiredStatus,
  isHealthyCondition,
  type OwnedStatus,
} from '../../resources/status.ts';

/** A condition before it has a message and a generation. The message will be `text`, followed by the problems. */
export interface DraftCondition extends Pick<Condition, 'type' | 'status' | 'reason'> {
  text?: string;
  problems?: readonly Problem[];
}

export function trueCondition(type: string, text: string): DraftCondition {
  return { type, status: 'True', reason: type, text };
}

export function falseCondition(type: string, problem: Problem): DraftCondition {
  return { type, status: 'False', reason: problem.reason, problems: [problem] };
}

/** For a type with negative polarity, such as `Conflicted`, where `True` reports the problem. */
export function warningCondition(type: string, problem: Problem): DraftCondition {
  return { ...falseCondition(type, problem), status: 'True' };
}

/** True with `text` if there is no problem. Otherwise False, with the reason of the first problem. */
export function conditionFor(type: string, problems: readonly Problem[], text: string): DraftCondition {
  const [first] = problems;
  return first ? { type, status: 'False', reason: first.reason, problems } : trueCondition(type, text);
}

export function resolvedRefs(problems: readonly Problem[]): DraftCondition {
  return conditionFor('ResolvedRefs', problems, 'All references are resolved');
}

/** Absent unless a listener or a policy has TLS options of another implementation. */
export function ignoredOptions(problems: readonly Problem[] = []): DraftCondition[] {
  const [first] = problems;
  return first ? [{ ...warningCondition('headgate.dev/IgnoredTLSOptions', first), problems }] : [];
}

/** Absent unless some settings have no effect. */
export function ignoredFields(problems: readonly Problem[]): DraftCondition[] {
  const [first] = problems;
  return first ? [{ ...warningCondition('headgate.dev/IgnoredFields', first), problems }] : [];
}

/** The same problems, for a condition that reports all of them under one reason. */
export function withReason(reason: string, problems: readonly Problem[]): Problem[] {
  return problems.map((problem) => ({ ...problem, reason }));
}

/** Writes each condition's message, and keeps the problems behind the unhealthy ones. */
export function desiredStatus(kind: Kind, metadata: Metadata, draft: OwnedStatus<DraftCondition>): DesiredStatus {
  const { namespace, name, uid, generation = 1 } = metadata;
  const found: ConditionProblems[] = [];
  const owned = mapConditions(draft, ({ type, status, reason, text = '', problems }, subject) => {
    if (problems && !isHealthyCondition({ type, status }))
      found.push({ condition: { type, reason }, ...subject, problems });
    const message = problems ? text + describeProblems(problems) : text;
    return { type, status, reason, message, observedGeneration: generation };
  });
  return { kind, namespace, name, uid, generation, owned, problems: found.length > 0 ? found : undefined };
}

type Subject = Pick<ConditionProblems, 'listener' | 'parent'>;

function mapConditions(
  draft: OwnedStatus<DraftCondition>,
  finish: (condition: DraftCondition, subject?: Subject) => Condition,
): OwnedStatus {
  const finished = <E extends { conditions: DraftCondition[] }>(entry: E, subject?: Subject) => ({
    ...entry,
    conditions: entry.conditions.map((condition) => finish(condition, subject)),
  });
  switch (draft.shape) {
    case 'conditions':
    case 'ingress':
      return finished(draft);
    case 'listeners':
      return {
        ...finished(draft),
        listeners: draft.listeners.map((entry) => finished(entry, { listener: entry.name })),
      };
    case 'parents':
      return { ...draft, parents: draft.parents.map((entry, parent) => finished(entry, { parent })) };
    case 'ancestors':
      return { ...draft, ancestors: draft.ancestors.map((entry) => finished(entry)) };
  }
}

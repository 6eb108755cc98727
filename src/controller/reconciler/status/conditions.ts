import type { Kind } from '../../resources/kinds.ts';
import type { Metadata } from '../../resources/object.ts';
import type { Condition, DesiredStatus, OwnedStatus } from '../../resources/status.ts';
import { joinCapped } from './messages.ts';
import type { Problem } from './problem.ts';

/** A condition before it is tied to a generation. */
export type Verdict = Omit<Condition, 'observedGeneration'>;

export function holds(type: string, message: string, reason = type): Verdict {
  return { type, status: 'True', reason, message };
}

export function fails(type: string, { reason, message }: Problem): Verdict {
  return { type, status: 'False', reason, message };
}

/** Several problems as one: the first gives the reason, and all give the message. */
export function summarize(problems: readonly Problem[]): Problem | undefined {
  const [first] = problems;
  return first && { reason: first.reason, message: joinCapped(problems.map(({ message }) => message)) };
}

/** A condition that holds unless there is a problem. */
export function unless(type: string, problem: Problem | undefined, message: string): Verdict {
  return problem ? fails(type, problem) : holds(type, message);
}

export function resolvedRefs(problems: readonly Problem[]): Verdict {
  return unless('ResolvedRefs', summarize(problems), 'All references are resolved');
}

export function observed(metadata: Metadata, verdicts: readonly Verdict[]): Condition[] {
  const observedGeneration = generationOf(metadata);
  return verdicts.map(({ type, status, reason, message }) => ({ type, status, reason, message, observedGeneration }));
}

export function desiredStatus(kind: Kind, metadata: Metadata, owned: OwnedStatus): DesiredStatus {
  const { namespace, name, uid } = metadata;
  return { kind, namespace, name, uid, generation: generationOf(metadata), owned };
}

function generationOf(metadata: Metadata): number {
  return metadata.generation ?? 1;
}

// The problems in the status that Headgate wrote for a route. For its owner, nothing else may tell what is at fault.
import { describeProblem, describeProblems, type Problem, readProblems } from '../../controller/resources/problem.ts';
import {
  type Condition,
  type ConditionProblems,
  DEGRADED,
  isHealthyCondition,
  OWNED_CONDITION_TYPES,
} from '../../controller/resources/status.ts';
import type { ReportedParent } from '../load/reported-status.ts';

export interface WrittenProblems extends ConditionProblems {
  /** How many more did not fit in the message. */
  omitted: number;
}

/** A condition's reason is that of its first problem, so the others get these. */
const GENERAL_REASONS: Partial<Record<string, string>> = { ResolvedRefs: 'UnresolvedRef', [DEGRADED]: 'Degraded' };

const REFUSALS: ReadonlySet<string> = new Set([
  'NoMatchingParent',
  'NotAllowedByListeners',
  'NoMatchingListenerHostname',
]);

/** Those that were also `computed` here are taken from there, with their own reasons and with no parsing. */
export function writtenProblems(
  parents: readonly ReportedParent[],
  computed: readonly ConditionProblems[],
): WrittenProblems[] {
  const lists = new Map(computed.map(({ problems }) => [describeProblems(problems), problems]));
  const singles = new Map(computed.flatMap(({ problems }) => problems.map((it) => [describeProblem(it), it])));
  const read = ({ type, reason, message }: Condition): Pick<WrittenProblems, 'problems' | 'omitted'> => {
    const text = message.replace(/^Dropped Rule: /, '');
    const same = lists.get(text);
    if (same) return { problems: same, omitted: 0 };
    const { problems, omitted } = readProblems(text);
    const withReasons = problems.map(
      (it, index): Problem => ({ ...it, reason: index === 0 ? reason : (GENERAL_REASONS[type] ?? reason) }),
    );
    return { problems: withReasons.map((it) => singles.get(describeProblem(it)) ?? it), omitted };
  };
  return parents.flatMap(({ state, conditions }, parent) =>
    conditions
      .filter((it) => state === 'current' && OWNED_CONDITION_TYPES.has(it.type) && !isHealthyCondition(it))
      .map((it) => ({ condition: { type: it.type, reason: it.reason }, parent, ...read(it) })),
  );
}

/** A route whose rules are all invalid is not accepted either, but stays attached to fail its traffic. */
export function refusalBy({ state, conditions }: ReportedParent): Condition | undefined {
  return conditions.find(({ type, reason }) => state === 'current' && type === 'Accepted' && REFUSALS.has(reason));
}

import type { Problem } from '../../controller/resources/problem.ts';
import type { ConditionProblems, DesiredStatus } from '../../controller/resources/status.ts';

/** A problem, with the condition, listener and parent that report it. */
export interface ReportedProblem extends Problem, Omit<ConditionProblems, 'problems'> {}

/** Each problem once, though several conditions and parents may repeat it. `parent` selects one of a route's parents. */
export function problemsOf(status: DesiredStatus | undefined, parent?: number): ReportedProblem[] {
  const entries = (status?.problems ?? []).filter((entry) => parent === undefined || entry.parent === parent);
  const found = new Map<string, ReportedProblem>();
  for (const subject of new Set(entries.map(subjectOf))) {
    // Programmed repeats the problems of other conditions under a vaguer reason, so it goes last.
    const own = entries
      .filter((entry) => subjectOf(entry) === subject)
      .sort((a, b) => isProgrammed(a) - isProgrammed(b));
    for (const { problems, ...source } of own) {
      for (const problem of problems) {
        const { field, cause, nested, consequence, summary } = problem;
        const id = JSON.stringify([source.listener, field, cause, nested, consequence]);
        if (!summary && !found.has(id)) found.set(id, { ...problem, ...source });
      }
    }
  }
  return [...found.values()];
}

function isProgrammed({ condition }: ConditionProblems): number {
  return Number(condition.type === 'Programmed');
}

function subjectOf({ listener, parent }: ConditionProblems): string | number | undefined {
  return listener ?? parent;
}

// What is wrong with an object, as data, and the functions that turn it into text for people.
import { INTERNAL_ERROR_REASON } from '../../table/apply.ts';
import { type FieldPath, formatPath, parsePath } from './field-path.ts';

/** Well under the CRDs' limit of 32,768, because a route repeats a message for each of up to 32 parents. */
const MAX_LIST_LENGTH = 8000;
const MAX_ITEM_LENGTH = 2000;
/** A single problem may hold a full list of names, and a sentence around it. */
const MAX_SINGLE_LENGTH = 10_000;
const MAX_QUOTE_LENGTH = 100;

/** In a route's message, the separator ahead of a rule's problem. */
const BEFORE_RULE = /\. (?=rules\[\d+][\w.[\]]*: )/g;
const PROBLEM = /^(?:((?:hostnames|spec|rules\[\d+])[\w.[\]]*): )?(.*?)(?: \(([^()]*)\))?$/s;
const OMITTED = /, and (\d+) more$/;

export interface Problem {
  /** A condition's reason, such as `BackendNotFound`. */
  reason: string;
  /** Relative to the object's spec, or to the listener for a listener's problem. Filters and Scripts start at `spec`. */
  field?: FieldPath;
  /** What is wrong and how to fix it. It may quote a user's text, so no code may depend on its words. */
  cause: string;
  /** The problems of a referenced object, which `cause` names. Their fields are that object's. */
  nested?: readonly Problem[];
  /** What happens to traffic as a result, such as `20% of the rule's requests get 500`. */
  consequence?: string;
  /**
   * Of a degraded route: what fails it, and perhaps many other routes. `listener` is a key of the table's listeners, and
   * `backend` a `backendLabel`.
   */
  origin?: { listener: string; backend?: undefined } | { backend: string; listener?: undefined };
  /** It only points to the listeners' own problems, so a list of all problems leaves it out. */
  summary?: true;
}

/** For an object that could not be compiled because of a bug in Headgate. */
export function internalError(consequence: string): Problem {
  return {
    reason: INTERNAL_ERROR_REASON,
    cause: 'Headgate failed to compile it; report the error in its log as a bug',
    consequence,
  };
}

export type Result<T> = { value: T; problem?: undefined } | { value?: undefined; problem: Problem };

export function failure(reason: string, cause: string, field?: FieldPath): { problem: Problem } {
  return { problem: { reason, field, cause } };
}

/** Places a problem under the field at `path`. */
export function at(path: FieldPath, problem: Problem): Problem {
  return { ...problem, field: [...path, ...(problem.field ?? [])] };
}

/** Resolves each item of the list at `path`, and separates the values from the problems. */
export function resolveEach<I, T>(
  path: FieldPath,
  items: readonly I[],
  resolve: (item: I) => Result<T>,
): { values: T[]; problems: Problem[] } {
  const values: T[] = [];
  const problems: Problem[] = [];
  for (const [index, item] of items.entries()) {
    const result = resolve(item);
    if (result.problem) problems.push(at([...path, index], result.problem));
    else values.push(result.value);
  }
  return { values, problems };
}

/** `field: cause (consequence)`. */
export function describeProblem(problem: Problem): string {
  const text = describeEffect(problem);
  return problem.field ? `${formatPath(problem.field)}: ${text}` : text;
}

/** `cause (consequence)`, for a report that shows the field separately. */
export function describeEffect(problem: Problem): string {
  const text = describeCause(problem);
  return problem.consequence ? `${text} (${problem.consequence})` : text;
}

export function describeCause({ cause, nested }: Problem): string {
  return nested ? `${cause}: ${describeProblems(nested)}` : cause;
}

/** Each once, since a route on several listeners meets the same problem on each. */
export function distinctProblems(problems: readonly Problem[]): Problem[] {
  return [...new Map(problems.map((problem) => [describeProblem(problem), problem])).values()];
}

/** As many problems as fit in a condition's message. */
export function describeProblems(problems: readonly Problem[]): string {
  // A second blank keeps a user's text from passing for the start of another problem.
  const texts = problems.map((problem) => describeProblem(problem).replace(BEFORE_RULE, '.  '));
  return texts.length > 1 ? joinCapped(texts) : truncate(texts[0] ?? '', MAX_SINGLE_LENGTH);
}

/**
 * The inverse of `describeProblems`, as far as it places problems in a route's rules. Text that names no rule stays
 * in one piece. `omitted` counts the problems that did not fit.
 */
export function readProblems(message: string): { problems: Omit<Problem, 'reason'>[]; omitted: number } {
  const count = message.search(BEFORE_RULE) < 0 ? null : OMITTED.exec(message);
  const problems = message
    .slice(0, count?.index)
    .split(BEFORE_RULE)
    .map((text) => {
      const [, field, cause = text, consequence] = PROBLEM.exec(text) ?? [];
      return { field: field ? parsePath(field) : undefined, cause, consequence };
    });
  return { problems, omitted: Number(count?.[1] ?? 0) };
}

/** Joins as many items as fit in a condition's message, and counts the rest. */
export function joinCapped(items: readonly string[], separator = '. '): string {
  const kept: string[] = [];
  let length = 0;
  for (const item of items) {
    const text = truncate(item, MAX_ITEM_LENGTH);
    length += text.length + separator.length;
    if (length > MAX_LIST_LENGTH) return `${kept.join(separator)}, and ${items.length - kept.length} more`;
    kept.push(text);
  }
  return kept.join(separator);
}

/** A user's text in quotes, with control characters escaped. */
export function quote(text: string): string {
  return JSON.stringify(truncate(text, MAX_QUOTE_LENGTH));
}

/** Such as `Service` or `Widget.example.com`. */
export function kindName({ group, kind }: { group: string; kind: string }): string {
  return group ? `${kind}.${group}` : kind;
}

function truncate(text: string, limit: number): string {
  // The API server would replace half a surrogate pair, and the stored status would then never equal ours.
  return text.length > limit ? `${text.slice(0, limit).replace(/[\ud800-\udbff]$/, '')}...` : text;
}

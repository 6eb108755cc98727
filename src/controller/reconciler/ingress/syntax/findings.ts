import type { FieldPath } from '../../../resources/field-path.ts';
import { ANNOTATION_PREFIX, DIFFERS } from '../../../resources/ingress.ts';
import type { Problem } from '../../../resources/problem.ts';

export const PATHS_FAIL = 'its paths answer 503';
const LISTS = ['refusals', 'unresolved', 'notes'] as const;
/** Each new problem is compared with those that are kept. */
const MAX_WITH_ONE_REASON = 100;

/** What is reported of an Ingress. The fields of its problems start at the object, and not at its spec. */
export interface Findings {
  /** Headgate does not serve something that the Ingress asks for. */
  refusals: Problem[];
  unresolved: Problem[];
  /** A part that is skipped, or works otherwise. */
  notes: Problem[];
  /** The reason of the first problem that makes all of its paths answer 503. */
  failsAll?: string;
}

export function noFindings(): Findings {
  return { refusals: [], unresolved: [], notes: [] };
}

export function copyFindings({ refusals, unresolved, notes, failsAll }: Findings): Findings {
  return { refusals: [...refusals], unresolved: [...unresolved], notes: [...notes], failsAll };
}

export function annotationField(name: string): FieldPath {
  return ['metadata', 'annotations', ANNOTATION_PREFIX + name];
}

/** Files problems under one field. Several paths may meet the same problem, which is kept once. */
export class Report {
  constructor(
    private readonly findings: Findings,
    private readonly field?: FieldPath,
  ) {}

  at(field: FieldPath): Report {
    return new Report(this.findings, field);
  }

  on(annotation: string): Report {
    return this.at(annotationField(annotation));
  }

  /** In these two, no `consequence` means that all of the Ingress's paths fail. */
  refuse(cause: string, consequence?: string, reason = 'UnsupportedValue'): undefined {
    if (!consequence) this.findings.failsAll ??= reason;
    return this.#add('refusals', { reason, cause, consequence: consequence ?? PATHS_FAIL });
  }

  missing(reason: string, cause: string, consequence?: string): undefined {
    if (!consequence) this.findings.failsAll ??= reason;
    return this.#add('unresolved', { reason, cause, consequence: consequence ?? PATHS_FAIL });
  }

  include(others: Findings): void {
    for (const list of LISTS) for (const problem of others[list]) this.#add(list, problem, problem.field);
  }

  /** For what ingress-nginx would have done otherwise. */
  differs(cause: string): undefined {
    return this.#add('notes', { reason: DIFFERS, cause });
  }

  /** For what ingress-nginx ignores too, or what changes nothing here. */
  ignore(cause: string): undefined {
    return this.#add('notes', { reason: 'Ignored', cause });
  }

  #add(list: (typeof LISTS)[number], problem: Problem, field = this.field): undefined {
    const alike = this.findings[list].filter(({ reason }) => reason === problem.reason);
    if (alike.length >= MAX_WITH_ONE_REASON) return undefined;
    const known = alike.some((it) => it.cause === problem.cause && it.field?.join() === field?.join());
    if (!known) this.findings[list].push({ ...problem, field });
    return undefined;
  }
}

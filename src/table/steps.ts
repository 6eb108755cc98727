// A short program that answers or rewrites a request. It never waits, so `explain` runs it as the proxy does.
import type { Condition, Template } from './template.ts';

/** How often steps may have one request's route chosen again. */
export const MAX_REMATCHES = 10;

export interface ReturnStep {
  do: 'return';
  /** 444 closes the connection. Without a `body`, an error gets the proxy's usual text. */
  status: number;
  /** One that starts with a slash gets the connection's scheme and the host, without a port, unless it is `relative`. */
  location?: Template;
  relative?: true;
  body?: Template;
  contentType?: string;
}

/** It does nothing unless `pattern` matches somewhere in the decoded path. */
export interface RewriteStep {
  do: 'rewrite';
  pattern: string;
  /** The whole new path, which is then percent-encoded. An empty one is 500, and one with a `..` segment is 400. */
  path: Template;
  /** Parameters that go before the client's. */
  query?: Template;
  dropsQuery?: true;
  /**
   * `break` and `rematch` end the program, and `rematch` then has the route chosen again. So does a program that ends
   * after a `continue`. A status redirects to `path`, which may then be a URL.
   */
  next: 'continue' | 'break' | 'rematch' | 301 | 302;
}

export type Step =
  | { do: 'if'; condition: Condition; steps: Step[] }
  | { do: 'set'; variable: string; value: Template }
  | ReturnStep
  | RewriteStep;

/** The steps, each followed by those that it holds. */
export function allSteps(steps: readonly Step[]): Step[] {
  return steps.flatMap((step) => (step.do === 'if' ? [step, ...allSteps(step.steps)] : step));
}

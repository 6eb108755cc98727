// Whether a rule's requests need a backend, as far as that can be told without a request.
import type { Filter } from './filter.ts';
import type { ChainEntry } from './policy.ts';
import { allSteps, type Step } from './steps.ts';

/** These only change messages. */
const PASSIVE_FILTERS: ReadonlySet<Filter['type']> = new Set([
  'requestHeaders',
  'responseHeaders',
  'rewrite',
  'mirror',
]);

export function mayAnswer({ type }: Filter): boolean {
  return !PASSIVE_FILTERS.has(type);
}

/** Whether it may stand in for a backend. A whole Gateway's login or rate limit must not hide a rule that has none. */
export function servesRule({ policy: { level }, spec: { filter } }: ChainEntry): boolean {
  return filter.type === 'redirect' || ((level === 'route' || level === 'rule') && mayAnswer(filter));
}

export function redirects(filters: readonly Filter[]): boolean {
  return filters.some(({ type }) => type === 'redirect');
}

/** Whether a step answers whatever the request is. */
export function alwaysReturns(filters: readonly Filter[]): boolean {
  const steps = filters.flatMap((filter) => (filter.type === 'steps' && !filter.once ? filter.steps : []));
  const rewrites = (step: Step): boolean => allSteps([step]).some((it) => it.do === 'rewrite');
  return steps.find((step) => step.do === 'return' || rewrites(step))?.do === 'return';
}

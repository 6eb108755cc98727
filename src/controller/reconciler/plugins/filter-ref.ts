import type { Filter } from '../../../table/filter.ts';
import { namespacedKey } from '../../../table/keys.ts';
import type { RuleScope } from '../rules/rule-scope.ts';

/** An ExtensionRef to a Filter, which is always in the referrer's own namespace. */
export function compileFilterRef(scope: RuleScope, name: string): Filter {
  const { namespace, inputs, fetch } = scope.rule.referrer;
  const key = namespacedKey({ namespace, name });
  const state = fetch.get(inputs.filters, key);
  if (state && !state.problem) return { type: 'plugin', key };
  const problem = state?.problem
    ? { reason: state.problem.reason, message: `Filter ${key}: ${state.problem.message}` }
    : { reason: 'FilterNotFound', message: `Filter ${key} does not exist; create it or correct the name` };
  scope.unresolved(problem, 'every request that it would see fails');
  return { type: 'invalid', reason: problem.reason };
}

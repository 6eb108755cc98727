import type { Filter } from '../../../table/filter.ts';
import { namespacedKey } from '../../../table/keys.ts';
import type { RuleScope } from '../rules/rule-scope.ts';
import type { Problem } from '../status/problem.ts';
import type { ScriptStanding } from './scripts.ts';

export function compileScriptRef(scope: RuleScope, name: string): Filter {
  const { namespace, inputs, fetch } = scope.rule.referrer;
  const key = namespacedKey({ namespace, name });
  const problem = problemOf(key, fetch.get(inputs.scripts, key));
  if (!problem) return { type: 'script', key };
  scope.unresolved(problem, 'every request that it would see fails');
  return { type: 'invalid', reason: problem.reason };
}

function problemOf(key: string, standing: ScriptStanding | undefined): Problem | undefined {
  if (!standing) return { reason: 'ScriptNotFound', message: `Script ${key} does not exist; create it` };
  const cause = standing.isModule ? 'it is a module; name a script that requires it' : standing.problem?.message;
  return cause ? { reason: 'InvalidScript', message: `Script ${key} cannot run: ${cause}` } : undefined;
}

// An ExtensionRef names a Filter or a Script, always in the referrer's own namespace.
import type { Filter } from '../../../table/filter.ts';
import { namespacedKey } from '../../../table/keys.ts';
import { HEADGATE_GROUP } from '../../resources/names.ts';
import type { LocalReference } from '../../resources/object.ts';
import { failure, kindName, type Result } from '../../resources/problem.ts';
import type { Referrer } from '../inputs/inputs.ts';
import type { RuleScope } from './rule-scope.ts';

export function compileExtension(scope: RuleScope, ref: LocalReference): Filter {
  const { value, problem } = resolveExtension(scope.rule.referrer, ref);
  if (!problem) return value;
  scope.unresolved(problem, 'every request that it would see fails');
  return { type: 'invalid', reason: problem.reason };
}

function resolveExtension(referrer: Referrer, ref: LocalReference): Result<Filter> {
  const key = namespacedKey({ namespace: referrer.namespace, name: ref.name });
  if (ref.group === HEADGATE_GROUP && ref.kind === 'Filter') return resolveFilter(referrer, key);
  if (ref.group === HEADGATE_GROUP && ref.kind === 'Script') return resolveScript(referrer, key);
  return failure(
    'InvalidKind',
    `kind ${kindName(ref)} is not supported; replace it with a Filter or Script that does the same`,
  );
}

function resolveFilter({ inputs, fetch }: Referrer, key: string): Result<Filter> {
  const state = fetch.get(inputs.filters, key);
  if (!state) return failure('FilterNotFound', `Filter ${key} does not exist; create it or correct the name`);
  const [first] = state.problems;
  if (first) return { problem: { reason: first.reason, cause: `Filter ${key}`, nested: state.problems } };
  return { value: { type: 'plugin', key } };
}

function resolveScript({ inputs, fetch }: Referrer, key: string): Result<Filter> {
  const state = fetch.get(inputs.scripts, key);
  if (!state) return failure('ScriptNotFound', `Script ${key} does not exist; create it`);
  const cause = `Script ${key} cannot run`;
  if (state.isModule) return failure('InvalidScript', `${cause}: it is a module; name a script that requires it`);
  if (state.problem) return { problem: { reason: 'InvalidScript', cause, nested: [state.problem] } };
  return { value: { type: 'script', key } };
}

import type { ReconcilerOptions } from '../controller/reconciler/inputs/options.ts';
import { checkParameters } from '../controller/reconciler/parameters/check.ts';
import { formatPath } from '../controller/resources/field-path.ts';
import type { ParametersSpec } from '../controller/resources/gateway-parameters.ts';
import { describeProblems } from '../controller/resources/problem.ts';
import { Validator } from '../controller/schemas/validator.ts';

/** No API server has checked these. A mistake stops the start, so that a rollout halts while the old Pods serve. */
export function parseGatewayDefaults(json: string, exposure: ReconcilerOptions['exposure']): ParametersSpec {
  const refuse = (cause: string) => new Error(`--gateway-defaults is not valid: ${cause}`);
  let spec: ParametersSpec;
  try {
    spec = JSON.parse(json);
  } catch (error) {
    throw refuse((error as Error).message);
  }
  const kind = { kind: 'GatewayParameters', version: 'v1alpha1' } as const;
  const errors = new Validator().check(kind, { metadata: { name: 'defaults' }, spec });
  if (errors.length > 0) throw refuse(errors.map(({ path, message }) => `${formatPath(path)}: ${message}`).join('. '));
  const problems = checkParameters(spec, exposure);
  if (problems.length > 0) throw refuse(describeProblems(problems));
  return spec;
}

import type { Collection } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { GatewayParameters, ParametersSpec } from '../../resources/gateway-parameters.ts';
import { HEADGATE_GROUP } from '../../resources/names.ts';
import { objectKey, type Reference } from '../../resources/object.ts';
import { failure, kindName, type Result } from '../../resources/problem.ts';
import type { ReconcilerOptions } from '../inputs/options.ts';
import { checkParameters, classOnlyFields, INVALID_PARAMETERS } from './check.ts';
import { mergeParameters } from './merge.ts';

export interface ParametersContext {
  objects: Collection<GatewayParameters>;
  exposure: ReconcilerOptions['exposure'];
  /** Only a class can name parameters outside these. */
  watchNamespaces?: readonly string[];
  fetch: Fetch;
}

/** Puts the parameters that `ref` names over `under`. A problem has no field: the caller knows where `ref` is. */
export function resolveParameters(
  { objects, exposure, watchNamespaces, fetch }: ParametersContext,
  referrer: 'GatewayClass' | 'Gateway',
  ref: Reference | undefined,
  under: ParametersSpec,
): Result<ParametersSpec> {
  if (!ref) return { value: under };
  if (ref.group !== HEADGATE_GROUP || ref.kind !== 'GatewayParameters') {
    const cause = `kind ${kindName(ref)} is not supported; name a GatewayParameters of group ${HEADGATE_GROUP}`;
    return failure(INVALID_PARAMETERS, cause);
  }
  if (!ref.namespace) return failure(INVALID_PARAMETERS, 'GatewayParameters are namespaced; add the namespace');
  const key = objectKey(ref);
  if (watchNamespaces?.includes(ref.namespace) === false) {
    const cause = `GatewayParameters ${key} is in a namespace that Headgate does not watch; move it, or add "${ref.namespace}" to --watch-namespaces`;
    return failure(INVALID_PARAMETERS, cause);
  }
  const object = fetch.get(objects, key);
  if (!object) {
    return failure(INVALID_PARAMETERS, `GatewayParameters ${key} does not exist; create it or correct the name`);
  }
  const value = mergeParameters(under, object.spec);
  const nested = [
    ...(referrer === 'Gateway' ? classOnlyFields(object.spec, under) : []),
    ...checkParameters(value, exposure),
  ];
  if (nested.length === 0) return { value };
  return { problem: { reason: INVALID_PARAMETERS, cause: `GatewayParameters ${key} is not valid`, nested } };
}

import type { FieldPath } from '../../resources/field-path.ts';
import { MAX_CONFIG_DEPTH, nestsDeeperThan } from '../../resources/filter.ts';
import type { ClassProxyParameters, ParametersSpec } from '../../resources/gateway-parameters.ts';
import type { Problem } from '../../resources/problem.ts';
import type { ReconcilerOptions } from '../inputs/options.ts';
import { compileListenerSettings } from './listener-settings.ts';

export const INVALID_PARAMETERS = 'InvalidParameters';

/** A record, so that the compiler notices a field that is missing here. */
const CLASS_ONLY: Record<keyof ClassProxyParameters, true> = {
  daemonSet: true,
  image: true,
  imagePullPolicy: true,
  imagePullSecrets: true,
  env: true,
  volumes: true,
  volumeMounts: true,
  priorityClassName: true,
  securityContext: true,
  podSecurityContext: true,
  allowDefaultRouteSecrets: true,
};

/** For a DaemonSet, these choose the nodes whose ports it takes. */
const PLACEMENT: readonly string[] = ['nodeSelector', 'tolerations', 'affinity'];

export function classOnlyFields({ proxy = {} }: ParametersSpec, ofClass: ParametersSpec): Problem[] {
  return Object.keys(proxy)
    .filter((field) => Object.hasOwn(CLASS_ONLY, field) || (ofClass.proxy?.daemonSet && PLACEMENT.includes(field)))
    .map((field) => invalid(['proxy', field], "only a GatewayClass's parameters may set it; move it there"));
}

/** What a schema cannot find in merged parameters. The API server checks what is passed on to a Pod or a Service. */
export function checkParameters(spec: ParametersSpec, exposure: ReconcilerOptions['exposure']): Problem[] {
  const { proxy = {} } = spec;
  const { autoscaling, disruptionBudget } = proxy;
  const problems = [...compileListenerSettings(spec).problems];
  if (nestsDeeperThan(proxy, MAX_CONFIG_DEPTH)) {
    problems.push(invalid(['proxy'], `it is nested more than ${MAX_CONFIG_DEPTH} deep, which no Pod is`));
  }
  if (autoscaling && (autoscaling.minReplicas ?? 1) > autoscaling.maxReplicas) {
    problems.push(invalid(['proxy', 'autoscaling'], 'minReplicas is above maxReplicas; change one'));
  }
  if (disruptionBudget?.minAvailable !== undefined && disruptionBudget.maxUnavailable !== undefined) {
    problems.push(invalid(['proxy', 'disruptionBudget'], 'it has both minAvailable and maxUnavailable; remove one'));
  }
  if (proxy.mode !== 'Dedicated' || exposure.mode !== 'service') return problems;
  if (!exposure.dedicated) {
    const cause = "dedicated proxies are off in this install; set the chart's dedicatedProxies.enabled, or use Shared";
    problems.push(invalid(['proxy', 'mode'], cause));
  } else if (!proxy.image) {
    problems.push(invalid(['proxy', 'image'], "dedicated proxies need one; set it in the class's parameters"));
  }
  return problems;
}

function invalid(field: FieldPath, cause: string): Problem {
  return { reason: INVALID_PARAMETERS, field, cause };
}

import type { ListenerSettings } from '../../../table/listener-settings.ts';
import { type Collection, Source, type Sources } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import type { Gateway } from '../../resources/gateway.ts';
import type { ParametersSpec } from '../../resources/gateway-parameters.ts';
import type { Resources } from '../../resources/kinds.ts';
import { at, failure, type Problem, quote, type Result } from '../../resources/problem.ts';
import type { OwnClass } from '../classes/gateway-classes.ts';
import type { ReconcilerOptions } from '../inputs/options.ts';
import { INVALID_PARAMETERS } from '../parameters/check.ts';
import { compileListenerSettings } from '../parameters/listener-settings.ts';
import { type ParametersContext, resolveParameters } from '../parameters/resolve.ts';

/** A Gateway that this install serves. */
export interface OwnGateway extends Gateway {
  /** Why the whole Gateway cannot be served, regardless of its listeners. */
  rejections: Problem[];
  /** Absent if they cannot be used. */
  parameters?: ParametersSpec;
  /** Why they cannot be used, if the Gateway was running. It then goes on as it was. */
  parametersProblem?: Problem;
  settings?: ListenerSettings;
  allowDefaultRouteSecrets: boolean;
}

/** The settings that a Gateway is being served with. Absent if it is not running. */
export type RunningSettings = (gateway: string, fetch: Fetch) => { settings?: ListenerSettings } | undefined;

/**
 * Keyed as in the store. `stored` knows what is running even after a restart. Without it, this process remembers, and
 * a Gateway whose class is gone stops being ours.
 */
export function deriveOwnGateways(
  graph: Graph,
  store: Sources<Resources>,
  classes: Collection<OwnClass>,
  { exposure }: ReconcilerOptions,
  stored: RunningSettings | undefined,
): Collection<OwnGateway> {
  const remembered = new Source<{ settings?: ListenerSettings }>();
  const running: RunningSettings = stored ?? ((key, fetch) => fetch.get(remembered, key));

  // By class. It is not stored on a Service with the other settings, since a Gateway's owner may be able to edit that.
  const lastAllowed = new Source<boolean>();
  classes.observe((name, _before, after) => {
    const parameters = after?.parameters.value;
    if (parameters) lastAllowed.set(name, parameters.proxy?.allowDefaultRouteSecrets ?? false);
  });

  const gateways = graph.derive('gateways', store.Gateway, (gateway, fetch, key): OwnGateway | undefined => {
    const className = gateway.spec.gatewayClassName;
    const ownClass = fetch.get(classes, className);
    if (!ownClass && (fetch.get(store.GatewayClass, className) || !stored?.(key, fetch))) return undefined;

    const allowDefaultRouteSecrets = fetch.get(lastAllowed, className) ?? false;
    const own = { ...gateway, rejections: unsupportedAddresses(gateway), allowDefaultRouteSecrets };
    const context = { objects: store.GatewayParameters, exposure, fetch };
    const { value: parameters, problem } = parametersOf(gateway, ownClass, context);
    if (!problem) return { ...own, parameters, settings: compileListenerSettings(parameters).settings };

    const last = running(key, fetch);
    if (!last) return { ...own, rejections: [problem] };
    const consequence = 'the Gateway keeps its address, and is served with its last valid parameters';
    return { ...own, parametersProblem: { ...problem, consequence }, settings: last.settings };
  });

  if (!stored) {
    gateways.observe((key, _before, after) => {
      if (!after) remembered.delete(key);
      else if (after.parameters) remembered.set(key, { settings: after.settings });
    });
  }
  return gateways;
}

function parametersOf(
  { metadata, spec }: Gateway,
  ownClass: OwnClass | undefined,
  context: ParametersContext,
): Result<ParametersSpec> {
  const className = spec.gatewayClassName;
  if (!ownClass) {
    const cause = `GatewayClass ${className} does not exist; create it or correct the name`;
    return failure('Invalid', cause, ['gatewayClassName']);
  }
  const under = ownClass.parameters.value;
  if (!under)
    return failure(INVALID_PARAMETERS, `GatewayClass ${className} is not accepted; fix what its status names`);
  const local = spec.infrastructure?.parametersRef;
  const result = resolveParameters(context, 'Gateway', local && { ...local, namespace: metadata.namespace }, under);
  return result.problem ? { problem: at(['infrastructure', 'parametersRef'], result.problem) } : result;
}

function unsupportedAddresses({ spec }: Gateway): Problem[] {
  return (spec.addresses ?? []).flatMap(({ type }, index) => {
    if (type === 'IPAddress' || type === 'Hostname') return [];
    const cause = `${quote(type)} is not supported; use IPAddress or Hostname`;
    return [{ reason: 'UnsupportedAddress', field: ['addresses', index, 'type'], cause }];
  });
}

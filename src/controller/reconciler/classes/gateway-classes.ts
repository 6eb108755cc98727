import semver from 'semver';
import type { Collection, Sources } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import type { CustomResourceDefinition } from '../../resources/core.ts';
import type { ParametersSpec } from '../../resources/gateway-parameters.ts';
import type { Resources } from '../../resources/kinds.ts';
import { BUNDLE_VERSION_ANNOTATION, CONTROLLER_NAME, GATEWAY_GROUP } from '../../resources/names.ts';
import type { Metadata } from '../../resources/object.ts';
import { at, joinCapped, quote, type Result } from '../../resources/problem.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { ReconcilerOptions } from '../inputs/options.ts';
import { resolveParameters } from '../parameters/resolve.ts';
import {
  conditionFor,
  type DraftCondition,
  desiredStatus,
  falseCondition,
  trueCondition,
} from '../status/conditions.ts';
import { supportedFeatures } from './features.ts';

/** A GatewayClass that names our controller. */
export interface OwnClass {
  metadata: Metadata;
  /** Merged over the install's defaults. */
  parameters: Result<ParametersSpec>;
}

export function deriveClasses(
  graph: Graph,
  store: Sources<Resources>,
  { controllerName = CONTROLLER_NAME, gatewayDefaults = {}, exposure, watchNamespaces }: ReconcilerOptions,
): Collection<OwnClass> {
  return graph.derive('classes', store.GatewayClass, ({ metadata, spec }, fetch): OwnClass | undefined => {
    if (spec.controllerName !== controllerName) return undefined;
    const context = { objects: store.GatewayParameters, exposure, watchNamespaces, fetch };
    return { metadata, parameters: resolveParameters(context, 'GatewayClass', spec.parametersRef, gatewayDefaults) };
  });
}

export function deriveClassStatuses(
  graph: Graph,
  store: Sources<Resources>,
  classes: Collection<OwnClass>,
  { exposure }: ReconcilerOptions,
): Collection<DesiredStatus> {
  const canDedicate = exposure.mode === 'service' && exposure.dedicated !== undefined;
  const definitionsByGroup = new Index(store.CustomResourceDefinition, ({ metadata: { name } }) => [
    name.slice(name.indexOf('.') + 1),
  ]);
  return graph.deriveMany('class statuses', classes, ({ metadata, parameters }, fetch, key) => {
    const problems = parameters.problem ? [at(['parametersRef'], parameters.problem)] : [];
    const conditions = [
      conditionFor('Accepted', problems, 'Headgate serves the Gateways of this class'),
      supportedVersion(fetch.lookup(definitionsByGroup, GATEWAY_GROUP)),
    ];
    const features = supportedFeatures(canDedicate && parameters.value?.proxy?.mode === 'Dedicated');
    const status = desiredStatus('GatewayClass', metadata, {
      shape: 'conditions',
      conditions,
      supportedFeatures: features,
    });
    return [[statusKey('GatewayClass', key), status]];
  });
}

const SUPPORTED_RANGE = '1.2 - 1.7';
const SUPPORTED_BUNDLES = 'v1.2 to v1.7';

function supportedVersion(definitions: readonly CustomResourceDefinition[]): DraftCondition {
  const unsupported = definitions.flatMap(({ metadata }) => {
    const version = metadata.annotations?.[BUNDLE_VERSION_ANNOTATION];
    if (version === undefined) return [`${metadata.name} has no ${BUNDLE_VERSION_ANNOTATION} annotation`];
    const supported = semver.satisfies(version, SUPPORTED_RANGE, { includePrerelease: true });
    return supported ? [] : [`${metadata.name} is at ${quote(version)}`];
  });
  if (unsupported.length === 0)
    return trueCondition('SupportedVersion', `Gateway API ${SUPPORTED_BUNDLES} is supported`);
  return falseCondition('SupportedVersion', {
    reason: 'UnsupportedVersion',
    cause: `${joinCapped(unsupported, ', ')}; install Gateway API ${SUPPORTED_BUNDLES}. Until then, fields from other versions may have no effect`,
  });
}

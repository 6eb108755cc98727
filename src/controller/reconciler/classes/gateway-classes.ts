import type { Collection, Sources } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import type { CustomResourceDefinition } from '../../resources/core.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import type { Resources } from '../../resources/kinds.ts';
import { BUNDLE_VERSION_ANNOTATION, CONTROLLER_NAME, GATEWAY_GROUP } from '../../resources/names.ts';
import type { LocalReference, Metadata } from '../../resources/object.ts';
import { joinCapped, kindName, type Problem, quote } from '../../resources/problem.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { ReconcilerOptions } from '../inputs/options.ts';
import {
  conditionFor,
  type DraftCondition,
  desiredStatus,
  falseCondition,
  trueCondition,
} from '../status/conditions.ts';
import { SUPPORTED_FEATURES } from './features.ts';

/** A GatewayClass that names our controller. */
export interface OwnClass {
  metadata: Metadata;
  rejection?: Problem;
}

export function deriveClasses(
  graph: Graph,
  store: Sources<Resources>,
  { controllerName = CONTROLLER_NAME }: ReconcilerOptions,
): Collection<OwnClass> {
  return graph.derive('classes', store.GatewayClass, ({ metadata, spec }): OwnClass | undefined => {
    if (spec.controllerName !== controllerName) return undefined;
    return { metadata, rejection: parametersProblem(['parametersRef'], spec.parametersRef) };
  });
}

export function deriveClassStatuses(
  graph: Graph,
  store: Sources<Resources>,
  classes: Collection<OwnClass>,
): Collection<DesiredStatus> {
  const definitionsByGroup = new Index(store.CustomResourceDefinition, ({ metadata: { name } }) => [
    name.slice(name.indexOf('.') + 1),
  ]);
  return graph.deriveMany('class statuses', classes, ({ metadata, rejection }, fetch, key) => {
    const conditions = [
      conditionFor('Accepted', rejection ? [rejection] : [], 'Headgate serves the Gateways of this class'),
      supportedVersion(fetch.lookup(definitionsByGroup, GATEWAY_GROUP)),
    ];
    const supportedFeatures = SUPPORTED_FEATURES.map((name) => ({ name }));
    const status = desiredStatus('GatewayClass', metadata, { shape: 'conditions', conditions, supportedFeatures });
    return [[statusKey('GatewayClass', key), status]];
  });
}

/** Headgate defines no kind of parameters, so any reference is rejected. */
export function parametersProblem(field: FieldPath, ref: LocalReference | undefined): Problem | undefined {
  if (!ref) return undefined;
  return {
    reason: 'InvalidParameters',
    field,
    cause: `kind ${kindName(ref)} is not supported, as Headgate takes no parameters; remove the field`,
  };
}

import semver from 'semver';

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

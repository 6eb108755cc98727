import type { Collection, Sources } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import type { Resources } from '../../resources/kinds.ts';
import { CONTROLLER_NAME, GATEWAY_GROUP } from '../../resources/names.ts';
import type { LocalReference, Metadata } from '../../resources/object.ts';
import { kindName, type Problem } from '../../resources/problem.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import { conditionFor, desiredStatus } from '../status/conditions.ts';
import { SUPPORTED_FEATURES } from './features.ts';
import { supportedVersion } from './supported-version.ts';

/** A GatewayClass that names our controller. */
export interface OwnClass {
  metadata: Metadata;
  rejection?: Problem;
}

export function deriveClasses(graph: Graph, store: Sources<Resources>): Collection<OwnClass> {
  return graph.derive('classes', store.GatewayClass, ({ metadata, spec }): OwnClass | undefined => {
    if (spec.controllerName !== CONTROLLER_NAME) return undefined;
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

/** Headgate defines no kind of parameters, so any reference asks for something that would not happen. */
export function parametersProblem(field: FieldPath, ref: LocalReference | undefined): Problem | undefined {
  if (!ref) return undefined;
  return {
    reason: 'InvalidParameters',
    field,
    cause: `kind ${kindName(ref)} is not supported, as Headgate takes no parameters; remove the field`,
  };
}

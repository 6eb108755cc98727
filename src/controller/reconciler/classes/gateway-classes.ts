import type { Collection, Sources } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import type { Resources } from '../../resources/kinds.ts';
import { CONTROLLER_NAME, GATEWAY_GROUP } from '../../resources/names.ts';
import type { LocalReference, Metadata } from '../../resources/object.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import { desiredStatus, observed, unless } from '../status/conditions.ts';
import { kindName } from '../status/messages.ts';
import type { Problem } from '../status/problem.ts';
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
    return { metadata, rejection: parametersProblem('parametersRef', spec.parametersRef) };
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
    const conditions = observed(metadata, [
      unless('Accepted', rejection, 'Headgate serves the Gateways of this class'),
      supportedVersion(fetch.lookup(definitionsByGroup, GATEWAY_GROUP)),
    ]);
    const supportedFeatures = SUPPORTED_FEATURES.map((name) => ({ name }));
    const status = desiredStatus('GatewayClass', metadata, { shape: 'conditions', conditions, supportedFeatures });
    return [[statusKey('GatewayClass', key), status]];
  });
}

/** Headgate defines no kind of parameters, so any reference asks for something that would not happen. */
export function parametersProblem(path: string, ref: LocalReference | undefined): Problem | undefined {
  if (!ref) return undefined;
  return {
    reason: 'InvalidParameters',
    message: `${path}: kind ${kindName(ref)} is not supported, as Headgate takes no parameters; remove the field`,
  };
}

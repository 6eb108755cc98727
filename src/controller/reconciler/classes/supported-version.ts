import semver from 'semver';
import type { CustomResourceDefinition } from '../../resources/core.ts';
import { BUNDLE_VERSION_ANNOTATION } from '../../resources/names.ts';
import { joinCapped, quote } from '../../resources/problem.ts';
import { type DraftCondition, falseCondition, trueCondition } from '../status/conditions.ts';

const SUPPORTED_RANGE = '1.2 - 1.7';
const SUPPORTED_BUNDLES = 'v1.2 to v1.7';

export function supportedVersion(definitions: readonly CustomResourceDefinition[]): DraftCondition {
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

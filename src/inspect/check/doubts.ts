// Why an error in the compiled manifests may not be one in the cluster.
import { dirname } from 'node:path';
import { hostnamesIntersect } from '../../controller/reconciler/listeners/hostnames.ts';
import { type FieldPath, isWithin } from '../../controller/resources/field-path.ts';
import type { Gateway, NamespaceRule } from '../../controller/resources/gateway.ts';
import { resolveParentRef } from '../../controller/resources/parent-refs.ts';
import type { ParentRef } from '../../controller/resources/routes.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { listAt, valueAt } from '../../controller/schemas/fields.ts';
import type { Layout } from '../../controller/sources/files/layout.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import type { Model } from '../model/model.ts';
import { clash, describeVariant } from './duplicates.ts';
import { orDidYouMean, referencesOf } from './references.ts';
import { PASS_NAMESPACE, type Unseen } from './unseen.ts';

export interface Evidence {
  model: Model;
  manifests: ManifestSet;
  layout: Layout;
  unseen: Unseen;
}

/** An error, and the other objects that have a part in it. */
export interface Claim {
  manifest: Manifest;
  reason: string;
  path: FieldPath;
  rivals?: readonly Manifest[];
}

/** The fields of a parent's listeners that decide each reason for which it refuses a route or a ListenerSet. */
const DECIDING_FIELDS: Readonly<Record<string, readonly unknown[]>> = {
  NoMatchingParent: ['name', 'port'],
  NoMatchingListenerHostname: ['hostname'],
  NotAllowedByListeners: ['allowedRoutes', 'protocol'],
  NotAllowed: [],
};

/** Those that decide whether a reference to a Service resolves. */
const SERVICE_FIELDS: readonly unknown[] = ['ports', 'type', 'externalName'];

const NAME_LABEL = 'kubernetes.io/metadata.name';

/** Completes "not checked, because". Nothing if the error is certain. */
export function doubtAbout(evidence: Evidence, claim: Claim): string | undefined {
  const { manifest, path, reason, rivals = [] } = claim;
  if (rivals.length > 0) return firstOf(rivals, (rival) => doubtAboutRival(evidence, manifest, rival));
  if (isBadExpression(claim)) return undefined;
  return (
    doubtAboutField(manifest, path) ??
    doubtAboutReference(evidence, claim) ??
    (reason in DECIDING_FIELDS ? doubtAboutParents(evidence, claim) : undefined)
  );
}

/** Whether a placeholder or a patch decides the field. */
export function doubtAboutField(manifest: Manifest, path: FieldPath): string | undefined {
  return openField(manifest, (it) => overlap(it, path));
}

function overlap(a: FieldPath, b: FieldPath): boolean {
  return isWithin(a, b) || isWithin(b, a);
}

/** RE2 takes a placeholder as plain text, so the mistake is in the rest of the expression. */
function isBadExpression({ manifest, reason, path }: Claim): boolean {
  const isExpression = valueAt(manifest.object, ...path, 'type') === 'RegularExpression';
  const isPatched = manifest.openFields?.some((it) => it.decidedBy === 'patch' && overlap(path, it.path));
  return reason === 'UnsupportedValue' && isExpression && !isPatched;
}

function doubtAboutReference(evidence: Evidence, { manifest, path }: Claim): string | undefined {
  const ref = referencesOf(manifest).findLast((it) => isWithin(path, it.path));
  if (!ref) return undefined;
  const target = evidence.manifests.find(ref.kind, ref.key);
  const matters = ([section, field = 'ports']: FieldPath): boolean =>
    section !== 'metadata' && (ref.kind !== 'Service' || SERVICE_FIELDS.includes(field));
  if (target) return openField(target, matters) ?? variantOf(evidence, target);
  // These have stand-ins, so an error on them has another cause, such as a missing grant.
  if (ref.port !== undefined || ref.kind === 'Secret' || ref.kind === 'ConfigMap') return undefined;
  const cause = evidence.unseen.whyItMayExist(manifest, ref);
  return (
    cause && `${ref.kind} ${ref.key} is not in the manifests, and ${cause}${orDidYouMean(evidence.manifests, ref)}`
  );
}

function doubtAboutParents(evidence: Evidence, claim: Claim): string | undefined {
  const { manifest, path, reason } = claim;
  const refs = parentRefsOf(manifest).filter((_ref, index) => path[1] !== 'parentRefs' || path[2] === index);
  const decides = ([, list, , field]: FieldPath): boolean => {
    if (list !== 'listeners') return list === undefined || list === 'allowedListeners';
    return field === undefined || Boolean(DECIDING_FIELDS[reason]?.includes(field));
  };
  return firstOf(refs, (ref) => {
    const id = resolveParentRef(ref, manifest.object.metadata.namespace ?? '');
    const parent = id && evidence.manifests.find(id.kind, id.key);
    if (!parent) return undefined;
    return (
      openField(manifest, ([, field]) => field === 'parentRefs') ??
      openField(parent, decides) ??
      variantOf(evidence, parent) ??
      firstOf(namespaceRules(evidence, claim, parent, ref), (rule) =>
        doubtAboutNamespace(evidence, manifest, parent, rule),
      )
    );
  });
}

/** The rules on namespaces that have refused the object, unless it was refused for something else. */
function namespaceRules({ model }: Evidence, { manifest, reason }: Claim, parent: Manifest, ref: ParentRef) {
  const { spec } = parent.object as Gateway;
  if (reason === 'NotAllowed') return [spec.allowedListeners?.namespaces ?? { from: 'None' }];
  const owned = model.statuses.peek(statusKey(parent.kind, parent.key))?.owned;
  if (reason === 'NoMatchingParent' || owned?.shape !== 'listeners') return [];
  const takesKind = owned.listeners.filter((it) => it.supportedKinds.some(({ kind }) => kind === manifest.kind));
  return spec.listeners
    .filter(({ name, port }) => (ref.sectionName ?? name) === name && (ref.port ?? port) === port)
    .filter(({ name }) => takesKind.some((it) => it.name === name))
    .filter(({ hostname }) => reason === 'NotAllowedByListeners' || servesAHostname(manifest, hostname))
    .map(({ allowedRoutes }) => allowedRoutes?.namespaces ?? { from: 'Same' });
}

function servesAHostname({ object }: Manifest, hostname = ''): boolean {
  return listAt(object, 'spec', 'hostnames').some((own) => hostnamesIntersect(String(own), hostname));
}

function doubtAboutNamespace(
  evidence: Evidence,
  manifest: Manifest,
  parent: Manifest,
  { from = 'Same', selector }: NamespaceRule,
): string | undefined {
  if (from !== 'Same' && from !== 'Selector') return undefined;
  const lacking = [manifest, ...(from === 'Same' ? [parent] : [])].find((it) => it.namespaceAssumed);
  if (lacking) return `${lacking.kind} ${lacking.object.metadata.name} has no namespace; ${PASS_NAMESPACE}`;
  const keys = [...Object.keys(selector?.matchLabels ?? {}), ...(selector?.matchExpressions ?? []).map((it) => it.key)];
  if (from === 'Same' || keys.every((key) => key === NAME_LABEL)) return undefined;
  const name = manifest.object.metadata.namespace ?? '';
  const namespace = evidence.manifests.find('Namespace', name);
  if (namespace) return openField(namespace, ([, field]) => field === 'labels') ?? variantOf(evidence, namespace);
  return `${parent.kind} ${parent.key} selects namespaces by label, and Namespace ${name} is not in the manifests`;
}

/** Two routes compete only if they reach one cluster, one Gateway and one host. */
function doubtAboutRival(evidence: Evidence, manifest: Manifest, rival: Manifest): string | undefined {
  const isInMatch = ([, field, , within]: FieldPath) => field === 'rules' && (within ?? 'matches') === 'matches';
  if (rival === manifest) return openField(manifest, isInMatch);
  const title = `${rival.kind} ${rival.key} at ${rival.file}:${rival.line}`;
  if (evidence.layout.areAlternatives(manifest.file, rival.file)) {
    return `${title} has the same match, but is probably for another cluster; check the folders one at a time`;
  }
  const hasUnknownParent = (it: Manifest) => it.namespaceAssumed && parentRefsOf(it).some((ref) => !ref.namespace);
  if (dirname(manifest.file) !== dirname(rival.file) && [manifest, rival].some(hasUnknownParent)) {
    return `${title} has the same match, but may be for another namespace's Gateway; ${PASS_NAMESPACE}`;
  }
  const places = (path: FieldPath) => path[0] === 'spec' && (path[1] !== 'rules' || isInMatch(path));
  const cause = firstOf([manifest, rival], (it) => openField(it, places));
  return cause && `${title} has the same match, but ${cause}`;
}

function parentRefsOf({ object }: Manifest): ParentRef[] {
  // The object has passed its kind's schema.
  return [valueAt(object, 'spec', 'parentRef') ?? [], listAt(object, 'spec', 'parentRefs')].flat() as ParentRef[];
}

function openField({ openFields = [] }: Manifest, matters: (path: FieldPath) => boolean): string | undefined {
  return openFields.find(({ path }) => matters(path))?.cause;
}

function variantOf({ manifests, layout }: Evidence, used: Manifest): string | undefined {
  const variant = manifests.definitions(used.kind, used.key).find((it) => it !== used && !clash(layout, used, it));
  return variant && describeVariant(variant);
}

function firstOf<T>(items: readonly T[], find: (item: T) => string | undefined): string | undefined {
  return items.map(find).find((it) => it !== undefined);
}

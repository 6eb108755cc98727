// Objects of kinds that Headgate does not read, and that were meant to change traffic which it serves.
import { type FieldPath, formatPath } from '../../controller/resources/field-path.ts';
import { KINDS } from '../../controller/resources/kinds.ts';
import { EXPERIMENTAL_GROUP } from '../../controller/resources/names.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { kindName } from '../../controller/resources/problem.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { textAt, valueAt } from '../../controller/schemas/fields.ts';
import { fieldLines, type Manifest } from '../../controller/sources/files/manifest.ts';
import type { OtherObject } from '../../controller/sources/files/repository-reader.ts';
import { someOf } from '../model/labels.ts';
import type { Evidence } from './doubts.ts';
import { describeEquivalents, type Feature, featuresOf, hasGuard } from './equivalents.ts';
import type { Finding } from './finding.ts';
import { type ForeignTarget, foreignTargetsOf } from './foreign-targets.ts';
import { isGuarded, routesUsing } from './own-guards.ts';

export interface ForeignInput extends Pick<Evidence, 'model' | 'manifests' | 'layout'> {
  others: readonly OtherObject[];
}

/** The reason of the error for a login or another guard that nothing of Headgate's replaces. */
export const GUARD_IGNORED = 'GuardIgnored';

/** A policy on a Service may well be a mesh's, which still enforces it. These are a load balancer's. */
const GATEWAY_GROUPS = /gke\.io$|konghq\.com$|gateway/;

/** At most one finding for each object. */
export function foreignPolicyFindings(input: ForeignInput): Finding[] {
  return input.others.flatMap((policy): Finding | [] => {
    if (policy.leftOut || policy.invalid) return [];
    const targets = foreignTargetsOf(policy, input.manifests).filter((it) => mayBeOurs(input, it));
    if (targets.length === 0) return policy.group === EXPERIMENTAL_GROUP ? unservedKind(policy) : [];
    const features = featuresOf(policy);
    const open = targets.filter((it) => isCertain(input, policy, it) && lacksGuard(input, it, features));
    const named = open.length > 0 ? open : targets;
    const start = `Headgate does not read ${kindName(policy)}`;
    const advice = features.size > 0 ? `; ${describeEquivalents(features)}` : '';
    const place = placeOfOther(policy, named[0]?.path);
    if (open.length > 0) {
      const message = `${start}, so it would serve ${describeTargets(open)} without this guard; add Headgate's own first, with a TrafficPolicy${advice}`;
      return { level: 'error', reason: GUARD_IGNORED, ...place, message };
    }
    const replaced = hasGuard(features) && targets.every((it) => !lacksGuard(input, it, features));
    const end = replaced ? "; make sure that Headgate's own guard there is as strict" : advice;
    const message = `${start}, so it does not apply this to ${describeTargets(targets)}${end}`;
    return { level: 'note', reason: 'PolicyIgnored', ...place, message };
  });
}

/** What to use in place of the object that a finding's `extensionRef` names, if the manifests have that object. */
export function equivalentOfExtension(others: readonly OtherObject[], { object }: Manifest, path: FieldPath): string {
  const ref = path.at(-1) === 'extensionRef' ? valueAt(object, ...path) : undefined;
  const named = others.filter((it) => ref && it.kind === textAt(ref, 'kind') && it.name === textAt(ref, 'name'));
  const filter = named.find((it) => it.namespace === object.metadata.namespace) ?? named[0];
  return filter ? describeEquivalents(featuresOf(filter)) : '';
}

function mayBeOurs({ model }: ForeignInput, { kind, key, manifest }: ForeignTarget): boolean {
  if (kind === 'Service') return key !== undefined && routesUsing(model, key).length > 0;
  const isOurs = key !== undefined && model.statuses.peek(statusKey(kind, key)) !== undefined;
  return isOurs || (!manifest && kind !== 'GatewayClass');
}

/** A target that the manifests lack is taken to be Headgate's, as a parent is, unless they show another controller. */
function isCertain({ model, manifests, layout }: ForeignInput, policy: OtherObject, target: ForeignTarget): boolean {
  const { kind, key, manifest } = target;
  if (kind === 'Service' && !GATEWAY_GROUPS.test(policy.group)) return false;
  if (layout.isUnlisted(policy.file)) return false;
  if (manifest) return true;
  const isOurs = (id: string) => model.statuses.peek(id) !== undefined;
  if (key !== undefined && isOurs(statusKey(kind, key))) return true;
  return manifests.inUse('Gateway').every((it) => isOurs(statusKey('Gateway', it.key)));
}

function lacksGuard({ model }: ForeignInput, target: ForeignTarget, features: ReadonlyMap<string, Feature>): boolean {
  return [...features.values()].some(({ guards }) => guards && !isGuarded(model, target, guards));
}

function describeTargets(targets: readonly ForeignTarget[]): string {
  const titles = [...new Set(targets.map(({ kind, key }) => (key ? `${kind} ${key}` : `any ${kind} that it selects`)))];
  return someOf(titles);
}

function unservedKind(object: OtherObject): Finding {
  const advice = object.kind === 'XListenerSet' ? '; use a ListenerSet of gateway.networking.k8s.io/v1' : '';
  const message = `Headgate does not serve ${object.kind}, so the object has no effect on its traffic${advice}`;
  return { level: 'note', reason: 'KindNotServed', ...placeOfOther(object), message };
}

/** The group tells another project's TrafficPolicy from ours. */
function placeOfOther(other: OtherObject, path: FieldPath = []) {
  const object = `${Object.hasOwn(KINDS, other.kind) ? kindName(other) : other.kind} ${objectKey(other)}`;
  const line = path.length > 0 ? fieldLines(other)(path) : other.line;
  return { file: other.file, line, object, field: formatPath(path) || undefined };
}

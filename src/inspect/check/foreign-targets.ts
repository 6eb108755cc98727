// The objects to which another implementation's policy is attached.
import { selects } from '../../controller/reconciler/references/namespaces.ts';
import type { FieldPath } from '../../controller/resources/field-path.ts';
import { KINDS, type Kind } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { isMapping, listAt, textAt, valueAt } from '../../controller/schemas/fields.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import { placeholderIn } from '../../controller/sources/files/placeholders.ts';
import type { OtherObject } from '../../controller/sources/files/repository-reader.ts';
import { ROUTE_KINDS } from '../model/model.ts';

export interface ForeignTarget {
  /** In the policy. */
  path: FieldPath;
  kind: Kind;
  /** Absent for a selector that selects nothing in the manifests. */
  key?: string;
  section?: string;
  /** Absent if the manifests lack it. */
  manifest?: Manifest;
}

const TARGET_KINDS: readonly Kind[] = ['GatewayClass', 'Gateway', 'ListenerSet', ...ROUTE_KINDS, 'Service'];
/** Istio's policies may select a Gateway's Pods by these labels. */
const GATEWAY_LABELS = ['gateway.networking.k8s.io/gateway-name', 'istio.io/gateway-name'];
const KONG_PLUGINS = 'konghq.com/plugins';

export function foreignTargetsOf(policy: OtherObject, manifests: ManifestSet): ForeignTarget[] {
  const { spec } = policy.value;
  const listed = (field: string) => listAt(spec, field).map((ref, index) => ({ ref, path: ['spec', field, index] }));
  const labels = policy.group.endsWith('istio.io') ? GATEWAY_LABELS : [];
  const gateways = labels.flatMap((label) => textAt(spec, 'selector', 'matchLabels', label) ?? []);
  const refs = [
    { ref: valueAt(spec, 'targetRef'), path: ['spec', 'targetRef'] },
    ...listed('targetRefs'),
    ...listed('targetSelectors'),
    ...gateways.map((name) => ({ ref: { kind: 'Gateway', name }, path: ['spec', 'selector'] })),
  ];
  return [...refs.flatMap(({ ref, path }) => resolve(policy, ref, path, manifests)), ...kongTargets(policy, manifests)];
}

function resolve(policy: OtherObject, ref: unknown, path: FieldPath, manifests: ManifestSet): ForeignTarget[] {
  const wanted = placeholderIn(textAt(ref, 'kind')) ? 'HTTPRoute' : textAt(ref, 'kind');
  const kind = TARGET_KINDS.find((it) => it === wanted);
  if (!kind || ![undefined, 'core', KINDS[kind].group].includes(textAt(ref, 'group'))) return [];
  const [name, written] = [textAt(ref, 'name'), textAt(ref, 'namespace')];
  const namespace = KINDS[kind].namespaced ? (written ?? policy.namespace) : undefined;
  const key = name && objectKey({ namespace, name });
  const target = { path, kind, key, section: textAt(ref, 'sectionName') };
  const exact = key ? manifests.find(kind, key) : undefined;
  if (exact) return [{ ...target, manifest: exact }];

  const anyNamespace = (policy.namespaceAssumed && !written) || valueAt(ref, 'namespaces') !== undefined;
  const found = manifests.inUse(kind).filter(({ object: { metadata }, namespaceAssumed }) => {
    if (metadata.namespace !== namespace && !namespaceAssumed && !anyNamespace) return false;
    return name ? metadata.name === name : hasLabels(ref, metadata.labels);
  });
  return found.length > 0 ? found.map((manifest) => ({ ...target, key: manifest.key, manifest })) : [target];
}

function hasLabels(selector: unknown, labels: Record<string, string> = {}): boolean {
  const wanted = valueAt(selector, 'matchLabels');
  const matchLabels = Object.fromEntries(
    Object.entries(isMapping(wanted) ? wanted : {}).map(([k, v]) => [k, String(v)]),
  );
  const matchExpressions = listAt(selector, 'matchExpressions').map((it) => ({
    key: textAt(it, 'key') ?? '',
    operator: textAt(it, 'operator') ?? '',
    values: listAt(it, 'values').map(String),
  }));
  return selects({ matchLabels, matchExpressions }, new Map(Object.entries(labels)));
}

/** Here it is the target that names the policy, in an annotation. */
function kongTargets({ kind, name, namespace }: OtherObject, manifests: ManifestSet): ForeignTarget[] {
  if (kind !== 'KongPlugin' && kind !== 'KongClusterPlugin') return [];
  return TARGET_KINDS.flatMap((it) => manifests.inUse(it))
    .filter(({ object: { metadata } }) => kind === 'KongClusterPlugin' || metadata.namespace === namespace)
    .filter(({ object: { metadata } }) => metadata.annotations?.[KONG_PLUGINS]?.split(/\s*,\s*/).includes(name))
    .map((manifest) => ({ path: [], kind: manifest.kind, key: manifest.key, manifest }));
}

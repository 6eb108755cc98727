// Makes up the Services and grants that may exist unseen, so that the rest of each route is still checked.
import type { Sources } from '../../controller/engine/collection.ts';
import type { ServicePort } from '../../controller/resources/core.ts';
import { KINDS, type Resources } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import { UNKNOWN_PORT } from '../model/model.ts';
import { type Finding, placeOf } from './finding.ts';
import { type ObjectReference, orDidYouMean, referencesOf } from './references.ts';
import { PASS_NAMESPACE, type Unseen } from './unseen.ts';

type Store = Sources<Resources>;

/** The note on one assumption. It matters only if `referrer` turns out to be Headgate's. */
export interface Assumption {
  referrer: Manifest;
  finding: Finding;
}

export function addStandIns(store: Store, manifests: ManifestSet, unseen: Unseen): Assumption[] {
  const references = manifests.inUse().flatMap((referrer) => referencesOf(referrer).map((ref) => ({ referrer, ref })));
  const assumptions: Assumption[] = [];
  const noted = new Set<string>();
  const note = (referrer: Manifest, { path, key }: ObjectReference, reason: string, message: string): void => {
    const id = [referrer.kind, referrer.key, reason, key].join();
    if (noted.has(id)) return;
    noted.add(id);
    assumptions.push({ referrer, finding: { level: 'note', reason, ...placeOf(referrer, path), message } });
  };
  const ungranted = references.filter(({ referrer, ref }) => !isGranted(store, referrer, ref));
  for (const { referrer, ref } of ungranted) {
    const cause = referrer.namespaceAssumed
      ? `the ${referrer.kind} has no namespace; ${PASS_NAMESPACE}`
      : unseen.whyItMayExist(referrer, { ...ref, kind: 'ReferenceGrant', name: undefined });
    if (!cause) continue;
    addGrant(store, referrer, ref);
    note(
      referrer,
      ref,
      'RefNotPermitted',
      `the reference to ${ref.kind} ${ref.key} is assumed to be allowed: ${cause}`,
    );
  }

  const missing = references.filter(({ ref }) => ref.kind === 'Service' && !manifests.find('Service', ref.key));
  const standIns = new Set<string>();
  for (const { referrer, ref } of missing.filter(({ ref }) => ref.port !== undefined)) {
    const cause = unseen.whyItMayExist(referrer, ref);
    if (!cause) continue;
    const protocol = referrer.kind === 'UDPRoute' ? 'UDP' : 'TCP';
    addPort(store, ref, { name: `${ref.port}:${protocol}`, port: ref.port ?? UNKNOWN_PORT, protocol });
    standIns.add(ref.key);
    const message = `Service ${ref.key} does not exist in the manifests, and is assumed to exist in the cluster: ${cause}`;
    note(referrer, ref, 'BackendNotFound', message + orDidYouMean(manifests, ref));
  }
  // A policy for a port that the stand-in lacked would close all of its ports.
  for (const { ref } of missing.filter(({ ref }) => ref.sectionName && standIns.has(ref.key))) {
    addPort(store, ref, { name: ref.sectionName, port: UNKNOWN_PORT, protocol: 'TCP' });
  }
  return assumptions;
}

function isGranted({ ReferenceGrant }: Store, { kind, object }: Manifest, ref: ObjectReference): boolean {
  const own = object.metadata.namespace;
  if (!own || own === ref.namespace) return true;
  return [...ReferenceGrant.entries()].some(
    ([, { metadata, spec }]) =>
      metadata.namespace === ref.namespace &&
      spec.from.some((it) => it.group === KINDS[kind].group && it.kind === kind && it.namespace === own) &&
      spec.to.some(
        (it) => it.group === KINDS[ref.kind].group && it.kind === ref.kind && (it.name || ref.name) === ref.name,
      ),
  );
}

/** No object's name has a colon, so the grant's is free. */
function addGrant({ ReferenceGrant }: Store, { kind, object }: Manifest, ref: ObjectReference): void {
  const from = { group: KINDS[kind].group, kind, namespace: object.metadata.namespace ?? '' };
  const to = { group: KINDS[ref.kind].group, kind: ref.kind, name: ref.name };
  const metadata = { namespace: ref.namespace, name: [kind, from.namespace, to.kind, to.name].join(':') };
  ReferenceGrant.set(objectKey(metadata), { metadata, spec: { from: [from], to: [to] } });
}

export function addPort({ Service }: Store, { key, namespace, name }: ObjectReference, port: ServicePort): void {
  const others = Service.peek(key)?.spec.ports?.filter((it) => it.name !== port.name) ?? [];
  Service.set(key, { metadata: { namespace, name }, spec: { type: 'ClusterIP', ports: [...others, port] } });
}

// A cluster, and the same cluster once manifests are applied to it.
import { equal } from '../../../controller/engine/equal.ts';
import { splitKey } from '../../../controller/resources/object.ts';
import type { Manifest } from '../../../controller/sources/files/manifest.ts';
import { ManifestSet } from '../../../controller/sources/files/manifest-set.ts';
import type { ReadOnceResult } from '../../../controller/sources/files/read-once.ts';
import { type Finding, placeOf } from '../../check/finding.ts';
import type { Cluster } from '../../load/from-cluster.ts';
import { type Model, missingGateways, ROUTE_KINDS } from '../../model/model.ts';
import { listSome } from '../changes/scope-wording.ts';
import type { Doubt } from '../differences/differences.ts';
import { blindSpots } from './blind-spots.ts';
import { newlyIgnoredPolicies } from './foreign-policies.ts';
import { newRefusals, unappliedFindings } from './refusals.ts';
import type { Sides } from './sides.ts';
import { storeOf } from './stand-ins.ts';

export async function sidesOfCluster(cluster: Cluster, read: ReadOnceResult): Promise<Sides> {
  const manifests = new ManifestSet(storeOf([]));
  manifests.update(read.files);
  const applied = manifests.inUse().filter(({ openFields = [] }) => openFields.length === 0);
  const { model: before } = await cluster.compile();
  const { model: after, notes, unread } = await cluster.compile(applied);

  const { onlyNamespace, options } = cluster;
  const unseen = [
    onlyNamespace && `you may read only the routes of ${onlyNamespace}, so those of other namespaces are left out`,
    unread.length > 0 && `you may not read ${listSome(unread)}; each is assumed to exist and to work`,
    ...notes,
    !options.ingress &&
      applied.some(({ kind }) => kind === 'Ingress') &&
      'Ingresses are left out; to include them, pass the --ingress-* flags that Headgate runs with',
  ];
  const unrendered = manifests.inUse().flatMap((manifest): Finding | [] => {
    const [open] = manifest.openFields ?? [];
    return open
      ? {
          level: 'note',
          reason: 'NotRendered',
          ...placeOf(manifest, []),
          message: `not compared, because ${open.cause}`,
        }
      : [];
  });
  return {
    before,
    after,
    manifests,
    ignoredGateways: new Set(),
    doubt: endpointsToCome(before, after),
    findings: [
      ...unappliedFindings([], [...read.problems, ...manifests.duplicates()]),
      ...applied.flatMap((manifest) => missingParents(cluster, before, after, manifest)),
      ...newRefusals(before, after, manifests),
      ...newlyIgnoredPolicies({ ...read, manifests, model: before }, { ...read, manifests, model: after }),
      ...blindSpots([...unrendered, ...read.remarks.map((it): Finding => ({ level: 'note', ...it }))]),
      ...unseen.flatMap((message): Finding | [] => (message ? { level: 'note', reason: 'NotSeen', message } : [])),
    ],
  };
}

/** EndpointSlices name a Service's ports, and follow a change only once it is applied. */
function endpointsToCome(before: Model, after: Model): Doubt {
  return (_outcome, { to, fault }) => {
    const [old, now] = [before, after].map(({ store }) =>
      store.Service.peek(to.replace(/:\d+$/, ''))?.spec.ports?.map(({ name = '' }) => name),
    );
    if (fault?.reason !== 'NoEndpoints' || equal(old, now)) return undefined;
    return "its Service's ports change, and the cluster has no endpoint for this one yet";
  };
}

/** No status tells of a Gateway that does not exist. */
function missingParents({ covers }: Cluster, before: Model, after: Model, manifest: Manifest): Finding[] {
  const kind = ROUTE_KINDS.find((it) => it === manifest.kind);
  const [old, now = []] = [before, after].map(({ store }) => {
    const route = kind && store[kind].peek(manifest.key);
    return route && missingGateways(store, route);
  });
  return now
    .filter((key) => !old?.includes(key))
    .map((key): Finding => {
      const about = { reason: 'ParentNotFound', ...placeOf(manifest, ['spec', 'parentRefs']) };
      if (!covers('Gateway', splitKey(key).namespace)) {
        return { level: 'note', ...about, message: `not compared, because you may not read Gateway ${key}` };
      }
      return { level: 'error', ...about, message: `Gateway ${key} does not exist; create it or correct the name` };
    });
}

// What a change to a kustomization does to manifests that are not rendered.
import { equal } from '../../../controller/engine/equal.ts';
import type { Manifest } from '../../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../../controller/sources/files/manifest-set.ts';
import type { ReadOnceResult } from '../../../controller/sources/files/read-once.ts';
import { type Finding, placeOf } from '../../check/finding.ts';
import { manifestsOf } from './stand-ins.ts';

/** An object that only the kustomizations of `other` list is not applied on `side`, though its file is there. */
export function withoutUnlisted(side: ReadOnceResult, other: ReadOnceResult): ReadOnceResult {
  // A file that is not listed does not get its kustomization's namespace.
  const idOf = ({ kind, object }: Manifest): string => `${kind} ${object.metadata.name}`;
  const listed = new Set(manifestsOf(other).flatMap((it) => (other.layout.uses(it.file).length > 0 ? idOf(it) : [])));
  const isApplied = (it: Manifest): boolean => !(listed.has(idOf(it)) && side.layout.isUnlisted(it.file));
  return { ...side, files: new Map([...side.files].map(([file, manifests]) => [file, manifests.filter(isApplied)])) };
}

/** Patches are not applied. Those that stay may have new values, and `blindSpots` tells of them. */
export function patchFindings(before: ManifestSet, after: ManifestSet): Finding[] {
  return after.inUse().flatMap((manifest): Finding | [] => {
    const [old, now] = [before.find(manifest.kind, manifest.key), manifest].map((it) =>
      (it?.openFields ?? []).filter(({ decidedBy, path }) => decidedBy === 'patch' && path[0] !== 'metadata'),
    );
    const cause = (now?.[0] ?? old?.[0])?.cause.split(';')[0];
    if (!cause) return [];
    const isSame = equal(
      old?.map(({ path }) => path),
      now?.map(({ path }) => path),
    );
    const what = isSame ? `patches are not compared (${cause})` : `its patches change, and are not compared (${cause})`;
    const message = `${what}; render both sides first`;
    return { level: isSame ? 'note' : 'warning', reason: 'NotRendered', ...placeOf(manifest, []), message };
  });
}

// An object that is defined twice is a mistake only if both definitions reach one cluster.
import { basename, dirname } from 'node:path';
import { KINDS } from '../../controller/resources/kinds.ts';
import type { Layout } from '../../controller/sources/files/layout.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import { type Finding, placeOf } from './finding.ts';
import { referencesOf } from './references.ts';

export function clash(layout: Layout, a: Manifest, b: Manifest): boolean {
  if (layout.areAlternatives(a.file, b.file)) return false;
  const together = layout.areTogether(a.file, b.file);
  if (together && dirname(a.file) === dirname(b.file)) return true;
  if (a.namespaceAssumed || b.namespaceAssumed) return false;
  // Such as eu/route.yaml and us/route.yaml.
  const isParallel = layout.uses(a.file).length === 0 && basename(a.file) === basename(b.file);
  if (together && !isParallel) return true;
  // Folders that are applied apart may each declare the Namespace or the Secret that they need.
  if (KINDS[a.kind].group === '') return false;
  // With other backends it is no variant, but a copy that has kept its name.
  return layout.shareCluster(a.file, b.file) || servicesOf(a) !== servicesOf(b);
}

function servicesOf(manifest: Manifest): string {
  return [...new Set(referencesOf(manifest).flatMap(({ kind, key }) => (kind === 'Service' ? key : [])))].sort().join();
}

/** Only of the objects for which `matters` holds: many folders declare the same Namespace or ConfigMap. */
export function variantFindings(layout: Layout, manifests: ManifestSet, matters: (it: Manifest) => boolean): Finding[] {
  return manifests.inUse().flatMap((first) => {
    const all = manifests.definitions(first.kind, first.key);
    const variants = all.filter((it, index) => index > 0 && !all.slice(0, index).some((was) => clash(layout, was, it)));
    const message = `not checked, because ${describeVariant(first)}`;
    return variants.length > 0 && matters(first)
      ? variants.map((it): Finding => ({ level: 'note', reason: 'Duplicate', ...placeOf(it, []), message }))
      : [];
  });
}

export function describeVariant({ kind, key, file, line }: Manifest): string {
  return `${kind} ${key} is also defined at ${file}:${line}, probably for another cluster or namespace; check the folders one at a time`;
}

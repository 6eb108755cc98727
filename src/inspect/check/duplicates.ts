// An object that is defined twice is a mistake only if both definitions reach one cluster.
import { basename, dirname } from 'node:path';
import type { Layout } from '../../controller/sources/files/layout.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import type { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import { type Finding, placeOf } from './finding.ts';

export function clash(layout: Layout, a: Manifest, b: Manifest): boolean {
  if (!layout.areTogether(a.file, b.file) || layout.areAlternatives(a.file, b.file)) return false;
  if (dirname(a.file) === dirname(b.file)) return true;
  if (a.namespaceAssumed || b.namespaceAssumed) return false;
  // Such as eu/gateway.yaml and us/gateway.yaml.
  return layout.uses(a.file).length > 0 || basename(a.file) !== basename(b.file);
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

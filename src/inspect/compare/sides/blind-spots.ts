// What is not compiled, such as patches, charts and encrypted objects, and so could hide a change.
import type { ReadOnceResult } from '../../../controller/sources/files/read-once.ts';
import type { Finding } from '../../check/finding.ts';
import { manifestsOf } from './stand-ins.ts';

const BLIND: ReadonlySet<string> = new Set(['NotRendered', 'Encrypted', 'Duplicate']);
/** Their objects may hold patches. */
const GITOPS_GROUPS: ReadonlySet<string> = new Set(['kustomize.toolkit.fluxcd.io', 'argoproj.io']);

export function isBlindSpot({ reason }: Finding): boolean {
  return BLIND.has(reason);
}

/** In one line. */
export function blindSpots(findings: readonly Finding[]): Finding[] {
  const [first, ...others] = findings.filter(isBlindSpot);
  const more = others.length > 0 ? ` (and ${others.length} more)` : '';
  return first ? [{ ...first, message: first.message + more }] : [];
}

/** Whether the sides differ in a file whose effect is not fully compiled. */
export function mayHideChange(base: ReadOnceResult, read: ReadOnceResult): boolean {
  return hasOwnHidingFile(base, read) || hasOwnHidingFile(read, base);
}

function hasOwnHidingFile(side: ReadOnceResult, other: ReadOnceResult): boolean {
  const manifests = manifestsOf(side);
  const definitions = new Map<string, number>();
  for (const { kind, key } of manifests)
    definitions.set(`${kind} ${key}`, (definitions.get(`${kind} ${key}`) ?? 0) + 1);
  const withObjects = new Set([...manifests, ...side.others].map(({ file }) => file));
  const hiding = [
    ...side.remarks.filter(({ reason }) => BLIND.has(reason)),
    ...side.others.filter(({ group, leftOut }) => leftOut || GITOPS_GROUPS.has(group)),
    ...manifests.filter(({ openFields }) => openFields?.some(({ decidedBy }) => decidedBy === 'patch')),
    ...manifests.filter(({ kind, key }) => definitions.get(`${kind} ${key}`) !== 1),
  ];
  const hidingFiles = new Set(hiding.map(({ file }) => file));
  const known = new Set(other.texts.values());
  return [...side.texts].some(([file, text]) => !known.has(text) && (hidingFiles.has(file) || !withObjects.has(file)));
}

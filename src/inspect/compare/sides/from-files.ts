// Two sets of manifests, each taken as all that there is.

import type { Manifest } from '../../../controller/sources/files/manifest.ts';
import type { ReadOnceResult } from '../../../controller/sources/files/read-once.ts';
import { checkModel } from '../../check/check.ts';
import { type Finding, placeOf } from '../../check/finding.ts';
import { Unseen } from '../../check/unseen.ts';
import { asApplied } from '../../load/from-cluster.ts';
import { compileManifests, type FileOptions, type FromFiles } from '../../load/from-files.ts';
import { servedIngresses } from '../../load/ingress-assumptions.ts';
import type { InferredSettings } from '../../load/offline.ts';
import { UNREAD_PLUGIN } from '../../load/reported-settings.ts';
import type { Model } from '../../model/model.ts';
import { isPlaceholder } from '../outcomes/routing.ts';
import { blindSpots, mayHideChange } from './blind-spots.ts';
import { doubtsOf, isDoubted, unattachedEdits, withDoubt } from './doubts.ts';
import { newlyIgnoredPolicies } from './foreign-policies.ts';
import { patchFindings, withoutUnlisted } from './kustomize.ts';
import { newFindings, newRefusals, unappliedFindings } from './refusals.ts';
import type { Sides } from './sides.ts';
import { manifestsOf, standInsFor, storeOf, UnseenAfter, withPlainHosts } from './stand-ins.ts';
import { guardsOfUnseenRoutes } from './unseen-routes.ts';

/** Older than any object that a cluster has. */
const LONG_AGO = '1970-01-01T00:00:00Z';

const WITH_STAND_INS: InferredSettings = {
  allowExternalName: false,
  adaptPlugins: (local) => ({
    checkFilter: (spec) =>
      spec.plugin === UNREAD_PLUGIN
        ? { value: { plugin: UNREAD_PLUGIN, version: '', config: {}, secrets: [], memoryBytes: 0 } }
        : local.checkFilter(spec),
    checkSecrets: (filter, read) => (filter.plugin === UNREAD_PLUGIN ? [] : local.checkSecrets(filter, read)),
  }),
};

export async function sidesOfFiles(base: ReadOnceResult, read: ReadOnceResult, options: FileOptions): Promise<Sides> {
  const old = prepared(withoutUnlisted(base, read), ({ object }) => ({
    ...object,
    metadata: { ...object.metadata, creationTimestamp: LONG_AGO },
  }));
  const existing = storeOf(manifestsOf(old));
  const next = prepared(withoutUnlisted(read, base), (manifest) => asApplied(manifest, existing).object);
  const written = storeOf(manifestsOf(next));
  // An API server that refuses a manifest keeps the object as it was. One that cannot be read is no deletion either.
  const unapplied = new Set(
    read.others.flatMap((it) => (it.invalid || it.leftOut ? `${it.kind} ${it.namespace}/${it.name}` : [])),
  );
  const kept = manifestsOf(old).filter(({ kind, key }) => unapplied.has(`${kind} ${key}`) && !written[kind].peek(key));

  const { ingress: wanted, ingressAssumed } = options;
  const hasIngresses = wanted && [existing, written].some((store) => servedIngresses(store, wanted).length > 0);
  const ingress = hasIngresses || !ingressAssumed ? wanted : undefined;
  const compile = (
    side: ReadOnceResult,
    unseen: Unseen,
    more: Manifest[],
    isDeleted?: FileOptions['isDeleted'],
  ): Promise<FromFiles> => {
    const added = [...more, ...standInsFor([...manifestsOf(side), ...more], unseen, ingress)];
    const assuming = {
      ingress,
      ingressAssumed: false,
      assumeUnseen: true,
      unseen,
      isDeleted,
      inferred: WITH_STAND_INS,
    };
    return compileManifests(
      { ...side, files: new Map([...side.files, ['', added]]) },
      { ...options, ...assuming },
      true,
    );
  };
  const before = await compile(old, new Unseen(old), []);
  const unseen = new UnseenAfter(old, next);
  const after = await compile(next, unseen, kept, (kind, key) => unseen.isDeleted(kind, key));

  // Most changes break nothing, and so need no check.
  let checked: ReturnType<typeof checkModel> | undefined;
  const check = (): ReturnType<typeof checkModel> => {
    checked ??= checkModel(after);
    return checked;
  };
  const patched = patchFindings(before.manifests, after.manifests);
  const uncompiled = [...after.findings, ...patched.filter(({ level }) => level === 'note')];
  const assumed = newFindings(before.findings, after.findings).map((it) => withDeletedParent(it, before, unseen));
  const refusals = newRefusals(before.model, after.model, after.manifests).filter(
    ({ object, reason }) => !assumed.some((it) => it.object === object && it.reason === reason),
  );
  return {
    before: before.model,
    after: after.model,
    manifests: after.manifests,
    ignoredGateways: ignoredGateways(before.model, after.model, after.findings),
    doubt: doubtsOf(check),
    findings: [
      ...unappliedFindings(before.problems, after.problems),
      ...assumed,
      ...newlyIgnoredPolicies(before, after),
      ...guardsOfUnseenRoutes(before, after, new Unseen(next)),
      ...refusals.map((it) => withDoubt(it, check().findings)),
      ...newStandIns(before, after),
      ...adoptedGateways(before, after),
      ...unattachedEdits(before.model, after.model).flatMap(
        (title) => check().findings.find((it) => it.object === title && isDoubted(it)) ?? [],
      ),
      ...patched.filter(({ level }) => level !== 'note'),
      ...(mayHideChange(base, read) ? blindSpots(uncompiled) : []),
    ],
  };
}

/** `dated` gives a manifest that has no age the one that an API server would. */
function prepared(read: ReadOnceResult, dated: (manifest: Manifest) => Manifest['object']): ReadOnceResult {
  const prepare = (it: Manifest): Manifest =>
    withPlainHosts(it.object.metadata.creationTimestamp ? it : { ...it, object: dated(it) });
  return { ...read, files: new Map([...read.files].map(([file, manifests]) => [file, manifests.map(prepare)])) };
}

function newStandIns(before: FromFiles, after: FromFiles): Finding[] {
  const standIns = ({ manifests }: FromFiles): string[] =>
    manifests.inFile('').flatMap(({ kind, key, file }) => (file === '' ? `${kind} ${key}` : []));
  const known = new Set(standIns(before));
  return standIns(after)
    .filter((it) => !known.has(it))
    .map((it) => ({
      level: 'note',
      reason: 'NotInManifests',
      message: `${it} is not in the manifests, and is assumed to exist`,
    }));
}

/** Such a Gateway counts as new. If it only moves into the manifests, its routes lose what is not compared here. */
function adoptedGateways(before: FromFiles, after: FromFiles): Finding[] {
  const isAdopted = ({ key }: Manifest): boolean => isPlaceholder(before.model, key);
  return after.manifests
    .inUse('Gateway')
    .filter(isAdopted)
    .map((manifest) => ({
      level: 'warning',
      reason: 'NotInBase',
      ...placeOf(manifest, []),
      message:
        "the base's routes name it, but the base lacks it, so no lost guard shows there; if it exists, add its manifest with another --against",
    }));
}

/** A Gateway that is added or deleted serves nothing on the other side, and one with a mistyped name on neither. */
function ignoredGateways(before: Model, after: Model, findings: readonly Finding[]): Set<string> {
  const mistakes = findings.filter(({ level, reason }) => level === 'error' && reason === 'ParentNotFound');
  const isMistyped = (key: string): boolean => mistakes.some(({ message }) => message.startsWith(`Gateway ${key} `));
  const assumed = (model: Model): string[] =>
    [...model.store.Gateway.entries()].flatMap(([key]) => (isPlaceholder(model, key) ? key : []));
  const isReal = (model: Model, key: string): boolean => !!model.store.Gateway.peek(key) && !isPlaceholder(model, key);
  return new Set([
    ...assumed(before).filter((key) => isReal(after, key)),
    ...assumed(after).filter((key) => isReal(before, key) || isMistyped(key)),
  ]);
}

/** `check` assumes a Gateway that the manifests lack. One that the change deletes is missing for certain. */
function withDeletedParent(finding: Finding, before: FromFiles, unseen: UnseenAfter): Finding {
  const isNamed = ({ key }: Manifest): boolean => finding.message.startsWith(`Gateway ${key} `);
  const gateway = finding.reason === 'ParentNotFound' && before.manifests.inUse('Gateway').find(isNamed);
  if (!gateway || !unseen.isDeleted('Gateway', gateway.key)) return finding;
  return { ...finding, level: 'error', message: `Gateway ${gateway.key} is deleted, and is still named here` };
}

// Compiles what is there now and what would be there, under the same assumptions.
import { equal } from '../../controller/engine/equal.ts';
import type { Manifest } from '../../controller/sources/files/manifest.ts';
import { ManifestSet } from '../../controller/sources/files/manifest-set.ts';
import type { ReadOnceResult } from '../../controller/sources/files/read-once.ts';
import type { Finding } from '../check/finding.ts';
import { asApplied, type Cluster } from '../load/from-cluster.ts';
import { compileManifests, type FileOptions } from '../load/from-files.ts';
import { servedIngresses } from '../load/ingress-assumptions.ts';
import type { Model } from '../model/model.ts';
import { assumedServices, storeOf } from './assumed-services.ts';
import type { Doubt } from './differences.ts';
import { newFindings, newRefusals, unappliedFindings } from './refusals.ts';
import { isPlaceholder } from './routing.ts';

export interface Sides {
  before: Model;
  after: Model;
  /** Where the new side's objects are written. */
  manifests: ManifestSet;
  /** Those that a side only assumes, and that the other shows not to exist there. */
  ignoredGateways: ReadonlySet<string>;
  doubt: Doubt;
  /** What is newly refused, and what could not be seen. */
  findings: Finding[];
  /** What the changes rest on, if there are any. */
  assumptions: Finding[];
}

/** Older than any object that a cluster has. */
const LONG_AGO = '1970-01-01T00:00:00Z';

export async function sidesOfFiles(base: ReadOnceResult, read: ReadOnceResult, options: FileOptions): Promise<Sides> {
  const old = withObjects(base, (it) => (it.object.metadata.creationTimestamp ? it : dated(it, LONG_AGO)));
  const existing = storeOf(manifestsOf(old));
  const next = withObjects(read, (it) =>
    it.object.metadata.creationTimestamp ? it : { ...it, ...asApplied(it, existing) },
  );
  // An API server that refuses a manifest keeps the object as it was.
  const refused = new Set(read.problems.flatMap(({ type, object }) => (type === 'invalid' && object) || []));
  const written = storeOf(manifestsOf(next));
  const kept = manifestsOf(old).filter(({ kind, key }) => refused.has(`${kind} ${key}`) && !written[kind].peek(key));

  const { ingress: wanted, ingressAssumed } = options;
  const hasIngresses = wanted && [existing, written].some((store) => servedIngresses(store, wanted).length > 0);
  const ingress = hasIngresses || !ingressAssumed ? wanted : undefined;
  const services = assumedServices(existing, written, ingress);
  const compile = (side: ReadOnceResult, more: Manifest[]) =>
    compileManifests(
      { ...side, files: new Map([...side.files, ['', more]]) },
      { ...options, ingress, ingressAssumed: false },
      true,
    );
  const before = await compile(old, services);
  const after = await compile(next, [...services, ...kept]);

  const namespaces = [...new Set(services.map(({ object }) => object.metadata.namespace))].sort();
  const ofServices = `the manifests have no Service of ${namespaces.join(', ')}, so each is assumed to exist`;
  return {
    before: before.model,
    after: after.model,
    manifests: after.manifests,
    ignoredGateways: ignoredGateways(before.model, after.model, after.findings),
    doubt: () => undefined,
    findings: [
      ...unappliedFindings(before.problems, after.problems),
      ...newFindings(before.findings, after.findings),
      ...newRefusals(before.model, after.model, after.manifests),
    ],
    assumptions: namespaces.length > 0 ? [{ level: 'note', reason: 'NotInManifests', message: ofServices }] : [],
  };
}

export async function sidesOfCluster(cluster: Cluster, read: ReadOnceResult, withIngresses: boolean): Promise<Sides> {
  const manifests = new ManifestSet(storeOf([]));
  manifests.update(read.files);
  const applied = manifestsOf(read).filter((it) => manifests.find(it.kind, it.key) === it);
  const [{ model: before }, { model: after, notes }] = [await cluster.compile(), await cluster.compile(applied)];
  if (!withIngresses && applied.some(({ kind }) => kind === 'Ingress')) {
    notes.push('Ingresses are left out; to include them, pass the --ingress-* flags that Headgate runs with');
  }
  const doubt: Doubt = (backend, { reason }) => {
    const [old, now] = [before, after].map(({ store }) => store.Service.peek(backend.replace(/:\d+$/, ''))?.spec.ports);
    const names = (ports: typeof old) => ports?.map(({ name }) => name ?? '');
    if (reason !== 'NoEndpoints' || equal(names(old), names(now))) return undefined;
    return "its Service's ports change, and the cluster has no endpoint for this one yet";
  };
  return {
    before,
    after,
    manifests,
    ignoredGateways: new Set(),
    doubt,
    findings: [
      ...unappliedFindings([], [...read.problems, ...manifests.duplicates()]),
      ...newRefusals(before, after, manifests),
      ...notes.map((message): Finding => ({ level: 'note', reason: 'NotSeen', message })),
    ],
    assumptions: [],
  };
}

/** A Gateway that is added or deleted serves nothing on the other side, and one with a mistyped name on neither. */
function ignoredGateways(before: Model, after: Model, findings: readonly Finding[]): Set<string> {
  const isMistake = findings.some(({ level, reason }) => level === 'error' && reason === 'ParentNotFound');
  const assumed = (model: Model): string[] =>
    [...model.store.Gateway.entries()].flatMap(([key]) => (isPlaceholder(model, key) ? key : []));
  const isReal = (model: Model, key: string): boolean => !!model.store.Gateway.peek(key) && !isPlaceholder(model, key);
  return new Set([
    ...assumed(before).filter((key) => isReal(after, key)),
    ...assumed(after).filter((key) => isReal(before, key) || (isMistake && !before.store.Gateway.peek(key))),
  ]);
}

function manifestsOf({ files }: ReadOnceResult): Manifest[] {
  return [...files.values()].flat();
}

function withObjects(read: ReadOnceResult, edit: (manifest: Manifest) => Manifest): ReadOnceResult {
  return { ...read, files: new Map([...read.files].map(([file, manifests]) => [file, manifests.map(edit)])) };
}

function dated(manifest: Manifest, creationTimestamp: string): Manifest {
  return { ...manifest, object: { ...manifest.object, metadata: { ...manifest.object.metadata, creationTimestamp } } };
}

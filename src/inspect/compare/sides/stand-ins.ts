// What both sets of files are assumed to have. Were it taken as missing, both would fail alike, and no change would show.
import { createSources, type Sources } from '../../../controller/engine/collection.ts';
import type { IngressOptions } from '../../../controller/resources/ingress.ts';
import { KIND_NAMES, type Kind, type Resources } from '../../../controller/resources/kinds.ts';
import { objectKey } from '../../../controller/resources/object.ts';
import { fieldsOf, type Mapping, valueAt } from '../../../controller/schemas/fields.ts';
import { type Entry, type Manifest, storeObject } from '../../../controller/sources/files/manifest.ts';
import { placeholderIn } from '../../../controller/sources/files/placeholders.ts';
import type { ReadOnceResult } from '../../../controller/sources/files/read-once.ts';
import { referencesOf } from '../../check/references.ts';
import { Unseen, type Wanted } from '../../check/unseen.ts';
import { assumeServices } from '../../load/ingress-assumptions.ts';
import { UNREAD_PLUGIN } from '../../load/reported-settings.ts';

const NOWHERE = { file: '', line: 0, root: [], document: { text: '', entries: [] }, documentLine: 0 };
const HOST_FIELD = /^host(name)?s?$/;

/** What the change deletes is missing for certain, and what the base did without may still be elsewhere. */
export class UnseenAfter extends Unseen {
  readonly #before: Unseen;
  readonly #existing: ReadonlyMap<string, Manifest>;
  readonly #namespaces: ReadonlySet<string | undefined>;

  constructor(base: ReadOnceResult, read: ReadOnceResult) {
    super({ ...read, files: new Map([...read.files, ['', manifestsOf(base)]]) });
    this.#before = new Unseen(base);
    this.#existing = new Map(manifestsOf(base).map((it) => [`${it.kind} ${it.key}`, it]));
    this.#namespaces = new Set(manifestsOf(base).map(({ object }) => object.metadata.namespace));
  }

  /** Of an object that the new side lacks: whether the base had it, and nothing else would make it. */
  isDeleted(kind: Kind, key: string): boolean {
    const old = this.#existing.get(`${kind} ${key}`);
    if (!old || (kind === 'Secret' && this.sourceOfSecret(key))) return false;
    const { name, namespace = '' } = old.object.metadata;
    return !this.whyItMayExist(old, { kind, name, namespace, namesNamespace: false });
  }

  override whyItMayExist(referrer: Manifest, wanted: Wanted): string | undefined {
    const { kind, namespace, name = '' } = wanted;
    const existed = this.#existing.has(`${kind} ${objectKey({ namespace, name })}`);
    // The base says nothing about what a new namespace needs.
    const wasElsewhere = !existed && this.#namespaces.has(referrer.object.metadata.namespace);
    const earlier = wasElsewhere ? this.#before.whyItMayExist(referrer, wanted) : undefined;
    return super.whyItMayExist(referrer, wanted) ?? (earlier && `before this change, ${earlier}`);
  }
}

/** Filters, Scripts and the Services of Ingresses. `check` makes up the Services of routes itself. */
export function standInsFor(manifests: readonly Manifest[], unseen: Unseen, ingress?: IngressOptions): Manifest[] {
  const store = storeOf(manifests);
  const found = new Map<string, Manifest>();
  const add = (
    referrer: Manifest | undefined,
    wanted: Wanted,
    { key, object }: Pick<Entry, 'key' | 'object'>,
  ): void => {
    if (!referrer || store[wanted.kind].peek(key) || !unseen.whyItMayExist(referrer, wanted)) return;
    found.set(`${wanted.kind} ${key}`, { kind: wanted.kind, key, object, ...NOWHERE });
  };
  for (const referrer of manifests) {
    for (const ref of referencesOf(referrer).filter(({ kind }) => kind === 'Filter' || kind === 'Script')) {
      const spec = ref.kind === 'Filter' ? { plugin: UNREAD_PLUGIN } : { source: `-- ${ref.key}` };
      const object = { metadata: { namespace: ref.namespace, name: ref.name }, spec };
      add(referrer, ref, { key: ref.key, object });
    }
  }
  const ingresses = manifests.filter(({ kind }) => kind === 'Ingress');
  const byNamespace = new Map(ingresses.map((it) => [it.object.metadata.namespace, it]));
  const named = storeOf(ingresses);
  if (ingress) assumeServices(named, ingress);
  for (const [key, object] of named.Service.entries()) {
    const wanted: Wanted = { kind: 'Service', ...object.metadata, namesNamespace: false };
    add(byNamespace.get(wanted.namespace) ?? ingresses[0], wanted, { key, object });
  }
  return [...found.values()];
}

/** No request could have the host `wiki.${DOMAIN}`, so it becomes `wiki.domain-placeholder`. */
export function withPlainHosts(manifest: Manifest): Manifest {
  if (!manifest.openFields?.length) return manifest;
  const object = structuredClone(manifest.object);
  for (const [path, value] of [...fieldsOf(object)]) {
    if (typeof value !== 'string' || !HOST_FIELD.test(String(path.findLast((it) => typeof it === 'string')))) continue;
    let host = value;
    for (let text = placeholderIn(host); text; text = placeholderIn(host)) {
      host = host.replace(text, [...(text.toLowerCase().match(/[a-z\d]+/g) ?? []), 'placeholder'].join('-'));
    }
    (valueAt(object, ...path.slice(0, -1)) as Mapping)[String(path.at(-1))] = host;
  }
  return { ...manifest, object };
}

export function manifestsOf({ files }: ReadOnceResult): Manifest[] {
  return [...files.values()].flat();
}

export function storeOf(manifests: readonly Manifest[]): Sources<Resources> {
  const store = createSources<Resources>(KIND_NAMES);
  // Of two with one name, the first is in use.
  for (const manifest of manifests.toReversed()) storeObject(store, manifest);
  return store;
}

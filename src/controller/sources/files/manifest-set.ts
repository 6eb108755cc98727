import type { Sources } from '../../engine/collection.ts';
import { equal } from '../../engine/equal.ts';
import type { Kind, Resources } from '../../resources/kinds.ts';
import { CONTROLLER_NAME, DEFAULT_GATEWAY_CLASS } from '../../resources/names.ts';
import type { ClusterObject } from '../../resources/object.ts';
import { type Manifest, storeObject } from './manifest.ts';
import type { ManifestProblem } from './problem.ts';
import { storedForm } from './stored-form.ts';

function idOf({ kind, key }: Pick<Manifest, 'kind' | 'key'>): string {
  return `${kind} ${key}`;
}

function byLocation(a: Manifest, b: Manifest): number {
  return a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1;
}

function specOf(object: ClusterObject): object {
  return { ...object, metadata: undefined, status: undefined };
}

/** What a cluster would hold although no manifest says so: the chart's GatewayClass, and each Namespace in use. */
function implied(kind: Kind, name: string): ClusterObject | undefined {
  if (kind === 'Namespace') return storedForm(kind, { metadata: { name } });
  if (kind !== 'GatewayClass' || name !== DEFAULT_GATEWAY_CLASS) return undefined;
  return storedForm(kind, { metadata: { name }, spec: { controllerName: CONTROLLER_NAME } });
}

/** Syncs the store with the objects of many files. Of two with one name, the first by file name and line wins. */
export class ManifestSet {
  readonly #byFile = new Map<string, readonly Manifest[]>();
  readonly #definitions = new Map<string, Manifest[]>();
  readonly #duplicated = new Set<string>();

  /** Objects in files for which `isLowPriority` holds lose to those in all other files. */
  constructor(
    private readonly store: Sources<Resources>,
    private readonly isLowPriority: (file: string) => boolean = () => false,
  ) {
    this.#publish({ kind: 'GatewayClass', key: DEFAULT_GATEWAY_CLASS });
  }

  /** The manifest behind an object in the store, unless the object is only implied. */
  find(kind: Kind, key: string): Manifest | undefined {
    return this.#definitions.get(idOf({ kind, key }))?.[0];
  }

  inFile(file: string): readonly Manifest[] {
    return this.#byFile.get(file) ?? [];
  }

  /**
   * Replaces the content of several files in one step, so that an object can move between them without being deleted.
   */
  update(files: ReadonlyMap<string, readonly Manifest[]>): void {
    const touched = new Map<string, Manifest>();
    for (const file of files.keys()) for (const manifest of this.inFile(file)) touched.set(idOf(manifest), manifest);
    for (const id of touched.keys()) {
      const others = this.#definitions.get(id)?.filter(({ file }) => !files.has(file));
      this.#definitions.set(id, others ?? []);
    }
    for (const [file, manifests] of files) {
      if (manifests.length > 0) this.#byFile.set(file, manifests);
      else this.#byFile.delete(file);
      for (const manifest of manifests) {
        const id = idOf(manifest);
        touched.set(id, manifest);
        const definitions = this.#definitions.get(id);
        if (definitions?.length) definitions.push(manifest);
        else this.#definitions.set(id, [manifest]);
      }
    }
    for (const [id, manifest] of touched) {
      const definitions = this.#definitions.get(id) ?? [];
      definitions.sort(
        (a, b) => Number(this.isLowPriority(a.file)) - Number(this.isLowPriority(b.file)) || byLocation(a, b),
      );
      if (definitions.length === 0) this.#definitions.delete(id);
      if (definitions.length > 1) this.#duplicated.add(id);
      else this.#duplicated.delete(id);
      this.#publish(manifest);
    }
  }

  /** The manifests behind the store's objects. */
  inUse(kind?: Kind): Manifest[] {
    return [...this.#definitions.values()].flatMap(([first]) =>
      first && (kind ?? first.kind) === first.kind ? first : [],
    );
  }

  /** Every manifest of an object, the one in use first. */
  definitions(kind: Kind, key: string): readonly Manifest[] {
    return this.#definitions.get(idOf({ kind, key })) ?? [];
  }

  /** `clash` says whether two definitions of an object can meet in one cluster. */
  duplicates(clash: (a: Manifest, b: Manifest) => boolean = () => true): ManifestProblem[] {
    return [...this.#duplicated].sort().flatMap((object) => {
      const all = this.#definitions.get(object) ?? [];
      return all.flatMap((later, index): ManifestProblem | [] => {
        const first = all.find((earlier, place) => place < index && clash(earlier, later));
        if (!first) return [];
        const message = `also defined at ${first.file}:${first.line}, which is the one in use; remove or rename one`;
        return { type: 'duplicate', file: later.file, line: later.line, object, message };
      });
    });
  }

  #publish({ kind, key }: Pick<Manifest, 'kind' | 'key'>): void {
    const object = this.find(kind, key)?.object ?? implied(kind, key);
    if (!object) {
      this.store[kind].delete(key);
      return;
    }
    const before = this.store[kind].peek(key);
    if (before === object) return;
    const changed = !before || !equal(specOf(before), specOf(object));
    const generation = (before?.metadata.generation ?? 0) + Number(changed);
    const { metadata } = object;
    const stored = generation === metadata.generation ? object : { ...object, metadata: { ...metadata, generation } };
    storeObject(this.store, { kind, key, object: stored });
    if (metadata.namespace && !this.store.Namespace.peek(metadata.namespace)) {
      this.#publish({ kind: 'Namespace', key: metadata.namespace });
    }
  }
}

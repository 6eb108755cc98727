// How Kustomize, Flux and Argo CD would put a repository's files together, as far as the files themselves say.
import { dirname, join, resolve, sep } from 'node:path';
import { type Delivery, deliveriesOf } from './deliveries.ts';
import { isKustomization, type Kustomization, readKustomization } from './kustomizations.ts';
import type { Edit } from './patches.ts';
import { repositoryOf } from './scan.ts';
import type { Written } from './written.ts';

/** One way in which a file reaches a cluster. */
export interface Use {
  /** The outermost kustomization or the delivery. */
  root: Kustomization | Delivery;
  forcedNamespace?: string;
  defaultNamespace?: string;
  edits: readonly Edit[];
  /** Unlike a base, a component is shared by things that are otherwise unrelated. */
  inComponent?: boolean;
}

/** Something that makes objects which the input does not show. */
export interface Generator {
  /** Such as `HelmRelease shop/cart`. */
  title: string;
  file: string;
  /** Absent if it is not known. */
  namespace?: string;
  /** Its objects may be in any namespace. */
  anywhere?: boolean;
  name?: string;
  /** If present, it makes only objects whose name contains one of these. */
  nameParts?: string[];
}

/** These folders hold one subfolder for each cluster or environment. */
const VARIANTS = /^(clusters?|overlays?|envs?|environments?|stages|regions|variants)$/i;
const ENVIRONMENT =
  /(?<![a-z])(prod(uction)?|prd|stag(e|ing)|stg|dev(elopment)?|test(ing)?|qa|uat|local|preview)\d*(?![a-z])/i;
/** Bundles of CRDs are often included by URL, and hold nothing that a route refers to. */
const DEFINITIONS = /\bcrds?\b|gateway-api/i;

export class Layout {
  readonly generators: Generator[] = [];
  /** Files and folders are all keyed by absolute path. */
  readonly #files = new Map<string, readonly Written[]>();
  readonly #children = new Map<string, Set<string>>();
  readonly #kustomizations = new Map<string, Kustomization>();
  readonly #uses = new Map<string, Use[]>();
  readonly #patches = new Map<string, Kustomization>();
  readonly #data = new Set<string>();
  /** The roots that share a base, and so are variants of one thing. */
  readonly #siblings = new Map<Use['root'], Set<Use['root']>>();

  constructor(files: ReadonlyMap<string, readonly Written[]>) {
    for (const [file, objects] of files) this.#addFile(resolve(file), objects);
    for (const [path, [first]] of this.#files) {
      if (!first || !isKustomization(first)) continue;
      this.#kustomizations.set(
        dirname(path),
        readKustomization(first, (it) => this.#files.get(it)),
      );
    }
    const all = [...this.#kustomizations.values()];
    const resources = new Set(all.flatMap((it) => it.resources));
    for (const it of all) {
      for (const path of it.patches) if (!resources.has(path)) this.#patches.set(path, it);
      for (const path of it.data) if (!resources.has(path)) this.#data.add(path);
    }

    for (const delivery of [...files.values()].flat().flatMap(deliveriesOf)) this.#deliver(delivery);
    const included = new Set(all.flatMap(({ resources, components }) => [...resources, ...components]));
    for (const [folder, root] of this.#kustomizations) {
      if (!included.has(folder) && this.uses(root.file).length === 0)
        this.#include(folder, { root, edits: [], inComponent: root.isComponent });
    }
    for (const all of this.#uses.values()) {
      const uses = all.filter(({ inComponent }) => !inComponent);
      for (const { root } of uses) {
        const siblings = this.#siblings.get(root) ?? new Set();
        for (const other of uses) siblings.add(other.root);
        this.#siblings.set(root, siblings);
      }
    }
  }

  uses(file: string): readonly Use[] {
    return this.#uses.get(resolve(file)) ?? [];
  }

  /** The kustomization that applies the file as a patch. */
  patchUser(file: string): Kustomization | undefined {
    return this.#patches.get(resolve(file));
  }

  /** Whether a kustomization reads the file as values or settings, and not as objects. */
  isData(file: string): boolean {
    return this.#data.has(resolve(file));
  }

  /** Whether Flux or Argo CD is known to send both to one cluster. */
  shareCluster(a: string, b: string): boolean {
    const clustersOf = (file: string) =>
      this.uses(file).flatMap(({ root }) => ('cluster' in root && root.cluster) || []);
    return clustersOf(a).some((cluster) => clustersOf(b).includes(cluster));
  }

  /** Whether one command applies both. Files that nothing includes are taken to be applied together. */
  areTogether(a: string, b: string): boolean {
    const [first, second] = [this.uses(a), this.uses(b)];
    if (a === b || first.length + second.length === 0) return true;
    return first.some(({ root }) => second.some((other) => other.root === root));
  }

  /** Whether they look like alternatives, as for two clusters, or one of them is left out by its kustomization. */
  areAlternatives(a: string, b: string): boolean {
    if (a === b) return false;
    const [first, second] = [this.uses(a), this.uses(b)];
    if ((first.length > 0 && this.areTogether(a, b)) || this.shareCluster(a, b)) return false;
    if (this.isUnlisted(a) || this.isUnlisted(b)) return true;
    if (first.some(({ root }) => second.some((other) => this.#siblings.get(root)?.has(other.root)))) return true;
    return areNamedAsVariants(resolve(a).split(sep), resolve(b).split(sep));
  }

  /** Whether the kustomization of its folder leaves it out, and no other includes it. */
  isUnlisted(file: string): boolean {
    return this.uses(file).length === 0 && this.#kustomizations.has(dirname(resolve(file)));
  }

  #addFile(file: string, objects: readonly Written[]): void {
    this.#files.set(file, objects);
    for (let path = file; dirname(path) !== path; path = dirname(path)) {
      this.#children.set(dirname(path), (this.#children.get(dirname(path)) ?? new Set<string>()).add(path));
    }
  }

  /** A delivery's path starts at the repository's root. Outside Git, that may be any folder above its own file. */
  #foldersOf({ source, path }: Delivery): string[] {
    const above = foldersAbove(resolve(source.file));
    const root = repositoryOf(dirname(resolve(source.file)));
    const descend = (folders: string[], step: string): string[] =>
      folders
        .flatMap((folder) => (step === '*' ? [...(this.#children.get(folder) ?? [])] : join(folder, step)))
        .filter((folder) => this.#children.has(folder));
    const starts = root ? above.slice(above.indexOf(root)) : above;
    return starts.map((start) => path?.split('/').reduce(descend, [start]) ?? []).find((it) => it.length > 0) ?? [];
  }

  #deliver(delivery: Delivery): void {
    const { source, path, namespace, forcesNamespace, edits } = delivery;
    const folders = this.#foldersOf(delivery);
    for (const folder of folders) {
      // An ApplicationSet applies each of its folders alone.
      const use = {
        root: { ...delivery },
        edits,
        [forcesNamespace ? 'forcedNamespace' : 'defaultNamespace']: namespace,
      };
      const components = delivery.components.map((it) => resolve(folder, it));
      this.#includeAll([folder], components, use, source.file, []);
    }
    if (folders.length > 0 || DEFINITIONS.test(path ?? '')) return;
    const { kind, metadata } = source.value as { kind: string; metadata?: { name?: string } };
    const title = `${kind} ${metadata?.name}`;
    this.generators.push({ title, file: source.file, name: metadata?.name, namespace, anywhere: !namespace });
  }

  /** A component's patches apply to the resources beside it. `outer` holds the folders on the way, to end a circle. */
  #includeAll(resources: string[], components: string[], use: Use, file: string, outer: readonly string[]): void {
    const edits = [...use.edits, ...components.flatMap((it) => this.#kustomizations.get(it)?.edits ?? [])];
    for (const path of [...resources, ...components]) {
      const inner = { ...use, edits, inComponent: use.inComponent || components.includes(path) };
      if (this.#files.has(path) || this.#children.has(path)) this.#include(path, inner, outer);
      else if (!DEFINITIONS.test(path))
        this.#addGenerator({ title: `what ${file} includes from elsewhere`, file }, use);
    }
  }

  #include(path: string, outerUse: Use, outer: readonly string[] = []): void {
    if (outer.includes(path)) return;
    if (this.#files.has(path)) return void this.#uses.set(path, [...this.uses(path), outerUse]);
    const kustomization = this.#kustomizations.get(path);
    if (!kustomization) {
      const recursive = !('recursive' in outerUse.root) || outerUse.root.recursive;
      for (const child of this.#children.get(path) ?? []) {
        if (recursive || this.#files.has(child) || child === resolve(path, 'templates'))
          this.#include(child, outerUse, outer);
      }
      return;
    }
    const { file, namespace, resources, components, edits, generates, affixes, chartNamespaces } = kustomization;
    const forcedNamespace = outerUse.forcedNamespace ?? namespace;
    const use = { ...outerUse, forcedNamespace, edits: [...outerUse.edits, ...edits] };
    this.#include(resolve(file), use);
    this.#includeAll(resources, components, use, file, [...outer, path]);
    if (generates) this.#addGenerator({ title: `${generates} in ${file}`, file }, use, chartNamespaces);
    if (affixes.length > 0) this.#addGenerator({ title: `the renaming in ${file}`, file, nameParts: affixes }, use);
  }

  /** Unless a namespace is forced on them, its objects may also be in that of any file that is applied with it. */
  #addGenerator(generator: Generator, { forcedNamespace, defaultNamespace }: Use, more: string[] = []): void {
    const namespaces = forcedNamespace ? [forcedNamespace, ...more] : [undefined, defaultNamespace, ...more];
    for (const namespace of new Set(namespaces)) this.generators.push({ ...generator, namespace });
  }
}

/** Such as clusters/a and clusters/b, shop-prod and shop-dev, or prod-eu and qa, but not dev-portal and load-test. */
function areNamedAsVariants(left: readonly string[], right: readonly string[]): boolean {
  const fork = left.findIndex((step, index) => step !== right[index]);
  const [a, b] = [left, right].map((steps) => steps[fork]?.replace(ENVIRONMENT, '*'));
  return a === b || [a, b].every((step) => step?.startsWith('*')) || VARIANTS.test(left[fork - 1] ?? '');
}

/** The outermost first. */
function foldersAbove(path: string): string[] {
  return dirname(path) === path ? [] : [...foldersAbove(dirname(path)), dirname(path)];
}

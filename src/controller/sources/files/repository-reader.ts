// Sorts a repository's documents into our objects, patches, charts and other objects, and gives each its namespace.
import { relative } from 'node:path';
import { KIND_NAMES, KINDS, type Kind } from '../../resources/kinds.ts';
import { isMapping, textAt } from '../../schemas/fields.ts';
import type { Channel } from '../../schemas/validator.ts';
import { Admission, isEncrypted } from './admission.ts';
import { identify, splitApiVersion } from './identify.ts';
import { isKustomization } from './kustomizations.ts';
import type { Generator, Layout } from './layout.ts';
import type { Manifest, OpenField } from './manifest.ts';
import { type Edit, editOfMergePatch, findPartialObjects, survivesMerge } from './patches.ts';
import { placeholderIn } from './placeholders.ts';
import type { ManifestProblem } from './problem.ts';
import { about, type Remark, Remarks } from './remarks.ts';
import { UnrenderedAdmission } from './unrendered-admission.ts';
import { holdsOurs, isMeantForUs, type Written, type WrittenFile } from './written.ts';

export interface RepositoryOptions {
  /** For the objects whose namespace nothing else gives. */
  namespace?: string;
  channel?: Channel;
  /** Refuses placeholders and encrypted objects, for a command that needs every final value. */
  rendered?: boolean;
  /** Lets several readings compile each schema once. */
  admission?: Admission;
}

/** An object that is not in the store: of a kind that we do not read, or one that we could not admit. */
export interface OtherObject extends Written {
  group: string;
  kind: string;
  name: string;
  namespace: string;
  namespaceAssumed: boolean;
  /** Only for a kind that we read, if the fault is not the object's. Completes "not checked, because". */
  leftOut?: string;
  /** Only for a kind that we read: its errors. */
  invalid?: ManifestProblem[];
}

type Namespacing = Pick<OtherObject, 'namespace' | 'namespaceAssumed'>;

const RENDER = 'render it first, as in: kubectl kustomize FOLDER | headgate check -';

export class RepositoryReader {
  readonly files = new Map<string, Manifest[]>();
  readonly problems: ManifestProblem[] = [];
  readonly others: OtherObject[] = [];
  readonly remarks: Remark[] = [];
  readonly charts: Generator[] = [];
  readonly #admission: Admission;
  readonly #unrendered: UnrenderedAdmission;
  readonly #remarks = new Remarks();
  /** The patches that no kustomization in the input names, each with its base. */
  readonly #barePatches: Map<Written, Written>;

  constructor(
    written: ReadonlyMap<string, WrittenFile>,
    private readonly layout: Layout,
    private readonly options: RepositoryOptions,
  ) {
    this.#admission = options.admission ?? new Admission(options);
    this.#unrendered = new UnrenderedAdmission(this.#admission, this.#remarks, options);
    const partial = findPartialObjects([...written.values()].flatMap(({ objects }) => objects));
    this.#barePatches = new Map(
      [...partial].filter(([{ file }]) => layout.uses(file).length === 0 && !layout.patchUser(file)),
    );
    for (const [file, content] of written) this.#addFile(file, content);
    for (const { reason, ...problem } of this.#remarks.all) {
      if (options.rendered && reason !== 'ExperimentalField') this.problems.push({ type: 'invalid', ...problem });
      else this.remarks.push({ reason, ...problem });
    }
  }

  #addFile(file: string, { objects, problems, chart }: WrittenFile): void {
    const manifests: Manifest[] = [];
    this.files.set(file, manifests);
    if (chart) this.#addChart(file, relative('.', chart) || '.');
    if (chart || this.layout.isData(file)) return;
    for (const problem of problems) this.problems.push(problem);
    const [kustomization, amongOurs] = [this.layout.patchUser(file), holdsOurs(objects)];
    for (const object of objects.filter((it) => !isKustomization(it))) {
      const base = this.#barePatches.get(object);
      if (kustomization) this.#addPatch(object, `${kustomization.file} uses this as a patch`);
      else if (base) this.#addPatch(object, `this looks like a patch of ${base.file}:${base.line}`);
      else manifests.push(...this.#addObject(object, amongOurs || isMeantForUs(object)));
    }
  }

  #addChart(file: string, chart: string): void {
    const title = `the chart in ${chart}`;
    if (this.charts.some((it) => it.title === title)) return;
    const { namespace, namespaceAssumed } = this.#namespaceOf(file, undefined);
    this.charts.push({ title, file, namespace: namespaceAssumed ? undefined : namespace });
    const message = `a chart's templates are not checked; render it first, as in: helm template ${chart} | headgate check -`;
    this.#remarks.add({ reason: 'NotRendered', file, message });
  }

  #addPatch(patch: Written, evidence: string): void {
    const identity = identify(patch.value, KIND_NAMES);
    if (!identity || !('kind' in identity) || isEncrypted(patch.value)) return;
    for (const error of this.#admission.validator.check(identity, structuredClone(patch.value)).filter(survivesMerge)) {
      this.problems.push({ type: 'invalid', ...about(patch, identity, error) });
    }
    const message = `${evidence}, so it is not applied; ${RENDER}`;
    this.#remarks.add({ reason: 'NotRendered', file: patch.file, line: patch.line, message }, patch.file);
  }

  #addObject(written: Written, mayBeOurs: boolean): Manifest[] {
    const { value, file } = written;
    const identity = mayBeOurs ? identify(value, KIND_NAMES) : undefined;
    const kind = identity && 'kind' in identity ? identity.kind : undefined;
    // Kustomize also renames a Namespace.
    const field = kind === 'Namespace' ? 'name' : 'namespace';
    const namespacing = this.#namespaceOf(file, textAt(value, 'metadata', field));
    const isPlaced = kind && (KINDS[kind].namespaced || (kind === 'Namespace' && textAt(value, 'metadata', 'name')));
    if (isPlaced && isMapping(value.metadata)) value.metadata[field] = namespacing.namespace;
    const other = (more?: Partial<OtherObject>): [] => {
      const [apiVersion, kind] = [textAt(value, 'apiVersion'), textAt(value, 'kind')];
      const [{ group }, name] = [splitApiVersion(apiVersion ?? ''), textAt(value, 'metadata', 'name') ?? ''];
      this.problems.push(...(more?.invalid ?? []));
      if (apiVersion && kind) this.others.push({ ...written, ...namespacing, group, kind, name, ...more });
      return [];
    };
    if (!identity) return other();
    if (!('kind' in identity)) {
      return other({ invalid: [{ type: 'invalid', ...about(written, identity, identity) }] });
    }
    const admitted = this.#unrendered.admit(written, identity, this.#patchedFields(written, identity.kind));
    if ('object' in admitted) {
      const { value: _value, ...place } = written;
      return [{ ...place, ...admitted, namespaceAssumed: Boolean(isPlaced) && namespacing.namespaceAssumed }];
    }
    return other(admitted);
  }

  #patchedFields(written: Written, kind: Kind): OpenField[] {
    const name = textAt(written.value, 'metadata', 'name');
    const edits = new Set<Edit>(this.layout.uses(written.file).flatMap((it) => it.edits));
    for (const [patch, base] of this.#barePatches) if (base === written) edits.add(editOfMergePatch(patch));
    return [...edits]
      .filter((edit) => (edit.kind ?? kind) === kind && (edit.name ?? name) === name)
      .flatMap(({ paths, file }) =>
        paths.map(
          (path): OpenField => ({ path, decidedBy: 'patch', cause: `${file} patches ${kind} ${name}; ${RENDER}` }),
        ),
      );
  }

  /** It is known if every way in which the file is applied gives the same one. */
  #namespaceOf(file: string, written: string | undefined): Namespacing {
    const { namespace: flag } = this.options;
    const uses = this.layout.uses(file);
    // Such as `_`, which stands for the one that Kustomize will set.
    const isDummy = uses.some((it) => it.forcedNamespace || it.inComponent) && /^[^a-z\d$]/.test(written ?? '');
    const own = isDummy ? undefined : written;
    const all = new Set(uses.map((it) => it.forcedNamespace ?? own ?? it.defaultNamespace ?? flag));
    const [only] = all.size > 1 ? [flag] : [...all, own ?? flag];
    return { namespace: only ?? own ?? 'default', namespaceAssumed: !only || placeholderIn(only) !== undefined };
  }
}

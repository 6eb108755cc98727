// Reads manifests that a tool will still change: it admits what it can, and records what stays open.
import { relative } from 'node:path';
import { formatPath, isWithin } from '../../resources/field-path.ts';
import { KIND_NAMES, KINDS, type Kind } from '../../resources/kinds.ts';
import { EXPERIMENTAL_GROUP } from '../../resources/names.ts';
import { type FieldError, isMapping, textAt } from '../../schemas/fields.ts';
import type { Channel, Excuse, KindVersion } from '../../schemas/validator.ts';
import { Admission, isEncrypted } from './admission.ts';
import { describeObject, identify, splitApiVersion } from './identify.ts';
import { isKustomizationFile } from './kustomizations.ts';
import type { Generator, Layout } from './layout.ts';
import { fieldLines, type Manifest, type OpenField } from './manifest.ts';
import { findPlaceholders, HOW_TO_SUBSTITUTE, mayCause, placeholderIn, writeStandIns } from './placeholders.ts';
import type { ManifestProblem } from './problem.ts';
import { isMeantForUs, type Written, type WrittenFile } from './written.ts';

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

/** Something that could not be checked, or that only some clusters take. */
export interface Remark extends Omit<ManifestProblem, 'type'> {
  reason: 'Placeholder' | 'NotRendered' | 'Encrypted' | 'ExperimentalField';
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
  /** The charts and placeholders that have had their remark. */
  readonly #mentioned = new Set<string>();

  constructor(
    private readonly layout: Layout,
    private readonly options: RepositoryOptions,
  ) {
    this.#admission = options.admission ?? new Admission(options);
  }

  add(file: string, { objects, problems, chart }: WrittenFile): void {
    const reader = this.layout.readerOf(file);
    const manifests: Manifest[] = [];
    this.files.set(file, manifests);
    if (chart) this.#addChart(file, relative('.', chart) || '.');
    else if (reader) this.#addPatch(objects, reader.file);
    else if (!isKustomizationFile(file)) {
      for (const problem of problems) this.problems.push(problem);
      for (const object of objects) manifests.push(...this.#addObject(object));
    }
  }

  #addChart(file: string, chart: string): void {
    if (!this.#isFirstMention(chart)) return;
    const { namespace, namespaceAssumed } = this.#namespaceOf(file, undefined);
    this.charts.push({ title: `the chart in ${chart}`, file, namespace: namespaceAssumed ? undefined : namespace });
    const message = `a chart's templates are not checked; render it first, as in: helm template ${chart} | headgate check -`;
    this.#remark({ reason: 'NotRendered', file, message });
  }

  #addPatch(objects: readonly Written[], kustomization: string): void {
    const patch = objects.find(({ value }) => 'kind' in (identify(value, KIND_NAMES) ?? {}));
    const message = `${kustomization} uses this as a patch or as data, so it is not checked; ${RENDER}`;
    if (patch) this.#remark({ reason: 'NotRendered', file: patch.file, line: patch.line, message });
  }

  #addObject(written: Written): Manifest[] {
    const { value, file } = written;
    const identity = isMeantForUs(written) ? identify(value, KIND_NAMES) : undefined;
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
    const admitted = this.#admit(written, identity);
    if ('object' in admitted) {
      const { value: _value, ...place } = written;
      return [{ ...place, ...admitted, namespaceAssumed: Boolean(isPlaced) && namespacing.namespaceAssumed }];
    }
    return other(admitted);
  }

  #admit(written: Written, identity: KindVersion) {
    const { value } = written;
    const { kind } = identity;
    const { rendered, channel } = this.options;
    const placeholders = rendered ? [] : findPlaceholders(value);
    if (!rendered && isEncrypted(value)) return this.#leaveEncrypted(written, identity);
    if (kind === 'Secret' && placeholders.some(({ path }) => path[0] !== 'metadata')) {
      return { leftOut: 'it has a placeholder' };
    }
    const patched = this.#patchedFields(written, kind);
    const excuse: Excuse = (error) => {
      const placeholder = isFatal(error) ? undefined : placeholders.find((it) => mayCause(it, error));
      if (placeholder && this.#isFirstMention(placeholder.text)) {
        const message = `${placeholder.text} is a placeholder, so no field that has it is checked; ${HOW_TO_SUBSTITUTE}`;
        this.#remark({ reason: 'Placeholder', ...about(written, identity, { path: placeholder.path, message }) });
      }
      return placeholder !== undefined;
    };
    writeStandIns(value, placeholders);
    const admitted = this.#admission.admit(identity, value, excuse);
    const open = placeholders.map(({ path, text }) => ({
      path,
      cause: `${formatPath(path)} of ${describeObject(value, identity)} has the placeholder ${text}; ${HOW_TO_SUBSTITUTE}`,
    }));
    if (Array.isArray(admitted)) return this.#refuse(written, identity, admitted, rendered ? [] : patched, open);

    // The name of an X kind says that it is experimental, and no cluster drops it silently.
    if (channel === 'standard' || (!channel && KINDS[kind].group !== EXPERIMENTAL_GROUP)) {
      for (const error of this.#admission.validator.beyondStandard(identity, value, excuse)) {
        this.remarks.push({ reason: 'ExperimentalField', ...about(written, identity, error) });
      }
    }
    return { ...admitted, openFields: [...open, ...patched] };
  }

  /** An absent Secret or ConfigMap gets its note when something uses it. */
  #leaveEncrypted(written: Written, identity: KindVersion) {
    const message = 'it is encrypted by SOPS, so it is not checked; decrypt it first';
    if (identity.kind !== 'Secret' && identity.kind !== 'ConfigMap') {
      this.#remark({ reason: 'Encrypted', ...about(written, identity, { path: [], message }) });
    }
    return { leftOut: 'it is encrypted by SOPS' };
  }

  /** An error is certain unless a patch or a placeholder decides its field. Neither can fix a field's name. */
  #refuse(written: Written, identity: KindVersion, errors: FieldError[], patched: OpenField[], open: OpenField[]) {
    const invalid: ManifestProblem[] = [];
    for (const error of errors) {
      const { path, keyword } = error;
      const patch = patched.find((it) => isWithin(path, it.path) || (!keyword && isWithin(it.path, path)));
      const field = patch ?? open.find((it) => formatPath(it.path) === formatPath(path));
      if (field && keyword !== 'additionalProperties') {
        const message = `the object is not checked, because ${field.cause}`;
        this.#remark({ reason: patch ? 'NotRendered' : 'Placeholder', ...about(written, identity, { path, message }) });
      } else invalid.push({ type: 'invalid', ...about(written, identity, error) });
    }
    return invalid.length > 0 ? { invalid } : { leftOut: 'it is not complete until it is rendered' };
  }

  #patchedFields({ file, value }: Written, kind: Kind): OpenField[] {
    const name = textAt(value, 'metadata', 'name');
    return [...new Set(this.layout.uses(file).flatMap(({ edits }) => edits))]
      .filter((edit) => (edit.kind ?? kind) === kind && (edit.name ?? name) === name)
      .flatMap((edit) =>
        edit.paths.map((path) => ({ path, cause: `${edit.file} patches ${kind} ${name}; ${RENDER}` })),
      );
  }

  /** It is known if every way in which the file is applied gives the same one. */
  #namespaceOf(file: string, written: string | undefined): Namespacing {
    const { namespace: flag } = this.options;
    const uses = this.layout.uses(file);
    const own = uses.some((it) => it.forcedNamespace) && written && !/^[a-z\d$]/.test(written) ? undefined : written;
    const all = new Set(uses.map((it) => it.forcedNamespace ?? own ?? it.defaultNamespace ?? flag));
    const [only] = all.size > 1 ? [flag] : [...all, own ?? flag];
    return { namespace: only ?? own ?? 'default', namespaceAssumed: !only || placeholderIn(only) !== undefined };
  }

  #remark(remark: Remark): void {
    const { reason: _reason, ...problem } = remark;
    if (this.options.rendered) this.problems.push({ type: 'invalid', ...problem });
    else this.remarks.push(remark);
  }

  #isFirstMention(subject: string): boolean {
    return !this.#mentioned.has(subject) && Boolean(this.#mentioned.add(subject));
  }
}

/** The reconciler copes with any text in a field, but not with text where it expects a list, a number or a time. */
function isFatal({ keyword, path }: FieldError): boolean {
  return keyword === 'type' || path.at(-1) === 'creationTimestamp';
}

function about(written: Written, identity: KindVersion | FieldError, { path, message }: FieldError) {
  const line = path.length > 0 ? fieldLines(written)(path) : written.line;
  return {
    file: written.file,
    line,
    object: describeObject(written.value, identity),
    field: formatPath(path),
    message,
  };
}

// What a kustomization.yaml says about the files around it. Nothing is rendered: we only learn what rendering would change.
import { basename, dirname, resolve } from 'node:path';
import type { FieldPath } from '../../resources/field-path.ts';
import { isMapping, listAt, type Mapping, textAt, valueAt } from '../../schemas/fields.ts';
import { UnreadableError } from './problem.ts';
import type { Written } from './written.ts';
import { parseDocument } from './yaml.ts';

/** A patch or a replacement. */
export interface Edit {
  /** Absent for every kind. */
  kind?: string;
  /** Absent for every name. */
  name?: string;
  paths: FieldPath[];
  /** The file that asks for it. */
  file: string;
}

export interface Kustomization {
  file: string;
  namespace?: string;
  /** Absolute paths of files and folders. */
  resources: string[];
  components: string[];
  /** The files that it reads, and that are no objects: patches, values and settings. */
  inputs: string[];
  edits: Edit[];
  /** The field with which it makes or renames objects, if it has one. */
  generates?: string;
  chartNamespaces: string[];
}

/** The objects of a file, by its absolute path. Nothing for a file that is not in the input. */
export type ObjectsOf = (path: string) => readonly Written[] | undefined;

const GENERATING_FIELDS = ['helmCharts', 'generators', 'transformers', 'namePrefix', 'nameSuffix'];
const PATCH_FIELDS = ['patches', 'patchesStrategicMerge', 'patchesJson6902'];
const ANY_FIELD: FieldPath[] = [['spec']];

export function isKustomizationFile(file: string): boolean {
  return /^kustomization\.ya?ml$/.test(basename(file));
}

export function readKustomization({ file, value }: Written, objectsOf: ObjectsOf): Kustomization {
  const beside = (path: string): string => resolve(dirname(file), path);
  const paths = (entries: unknown[]): string[] =>
    entries.flatMap((entry) => (typeof entry === 'string' ? entry : (textAt(entry, 'path') ?? []))).map(beside);
  const lists = (...fields: string[]): unknown[] => fields.flatMap((field) => listAt(value, field));
  const contentOf = (path: string) => objectsOf(beside(path))?.map((it) => it.value);
  const generated = lists('configMapGenerator', 'secretGenerator').flatMap((it) => listAt(it, 'files'));
  const values = lists('helmCharts').flatMap((it) => [
    valueAt(it, 'valuesFile'),
    ...listAt(it, 'additionalValuesFiles'),
  ]);
  const replacements = lists('replacements').flatMap((it) => contentOf(textAt(it, 'path') ?? '') ?? [it]);
  const labels =
    value.labels || value.commonLabels ? [{ kind: 'Namespace', paths: [['metadata', 'labels']], file }] : [];
  return {
    file,
    namespace: textAt(value, 'namespace'),
    resources: paths(lists('resources', 'bases')),
    components: paths(lists('components')),
    inputs: [
      ...paths([...lists(...PATCH_FIELDS, 'replacements', 'configurations', 'transformers'), ...values]),
      ...paths(generated.map((entry) => String(entry).replace(/^.*=/, ''))),
    ],
    edits: [
      ...lists(...PATCH_FIELDS).flatMap((patch) => editsOfPatch(patch, file, contentOf)),
      ...replacements.flatMap((it) => listAt(it, 'targets')).map((target) => editOfReplacement(target, file)),
      ...labels,
    ],
    generates: GENERATING_FIELDS.find((field) => value[field]),
    chartNamespaces: lists('helmCharts').flatMap((it) => textAt(it, 'namespace') ?? []),
  };
}

/** `patch` is an entry of `patches`, here or in a Flux Kustomization, or the path or the text of a patch. */
export function editsOfPatch(
  patch: unknown,
  file: string,
  contentOf?: (path: string) => Mapping[] | undefined,
): Edit[] {
  const [path, text] = typeof patch === 'string' ? [patch, patch] : [textAt(patch, 'path'), textAt(patch, 'patch')];
  const parts = (path ? contentOf?.(path) : undefined) ?? parseInline(text ?? '');
  const target = valueAt(patch, 'target');
  if (target) return [{ ...selectorOf(target), paths: parts.length > 0 ? parts.flatMap(pathsOf) : ANY_FIELD, file }];
  return parts.map((it) => ({
    kind: textAt(it, 'kind'),
    name: textAt(it, 'metadata', 'name'),
    paths: pathsOf(it),
    file,
  }));
}

function editOfReplacement(target: unknown, file: string): Edit {
  const paths = listAt(target, 'fieldPaths').map((path) => upToList(String(path).split('.')));
  return { ...selectorOf(valueAt(target, 'select')), paths, file };
}

/** Kustomize takes both as regular expressions. Such a one is taken to select everything. */
function selectorOf(target: unknown): Pick<Edit, 'kind' | 'name'> {
  const literal = (field: string) => /^[\w.-]+$/.exec(textAt(target, field) ?? '')?.[0];
  return { kind: literal('kind'), name: literal('name') };
}

function parseInline(text: string): Mapping[] {
  try {
    return [parseDocument(text)].flat().filter(isMapping);
  } catch (error) {
    if (error instanceof UnreadableError) return [];
    throw error;
  }
}

/** The fields that one operation of a JSON patch, or a whole merge patch, may change. */
function pathsOf(part: Mapping): FieldPath[] {
  if (part.op) return [upToList((textAt(part, 'path') ?? '').split('/').slice(1))];
  if (part.$patch) return ANY_FIELD;
  const under = (field: string): FieldPath[] => {
    const value = part[field];
    return isMapping(value) ? Object.keys(value).map((name) => [field, name]) : [];
  };
  return [...under('spec'), ...under('data'), ...under('metadata').filter(([, name]) => name !== 'name')];
}

/** An edit may move a list's items, so it counts for the whole list. */
function upToList(steps: readonly string[]): FieldPath {
  const index = steps.findIndex((step) => /^(\d+|-|\*|\[.*)$/.test(step));
  return index < 0 ? steps : steps.slice(0, index);
}

// What a kustomization.yaml says about the files around it. Nothing is rendered: we only learn what rendering would change.
import { basename, dirname, resolve } from 'node:path';
import { listAt, textAt, valueAt } from '../../schemas/fields.ts';
import { type Edit, editOfReplacement, editsOfPatch } from './patches.ts';
import type { Written } from './written.ts';

export interface Kustomization {
  file: string;
  isComponent: boolean;
  namespace?: string;
  /** Absolute paths of files and folders. */
  resources: string[];
  components: string[];
  patches: string[];
  /** The other files that it reads, and that are no objects: values and settings. */
  data: string[];
  edits: Edit[];
  /** The field with which it makes objects, if it has one. */
  generates?: string;
  /** Its `namePrefix` and `nameSuffix`. */
  affixes: string[];
  chartNamespaces: string[];
}

/** The objects of a file, by its absolute path. Nothing for a file that is not in the input. */
export type ObjectsOf = (path: string) => readonly Written[] | undefined;

const GENERATING_FIELDS = ['helmCharts', 'generators', 'transformers'];
const PATCH_FIELDS = ['patches', 'patchesStrategicMerge', 'patchesJson6902'];

export function isKustomizationFile(file: string): boolean {
  return /^kustomization\.ya?ml$/.test(basename(file));
}

/** A Flux Kustomization may be in a file of the same name. Of one that could not be parsed, only the heading is known. */
export function isKustomization({ file, value, document }: Written): boolean {
  const apiVersion = textAt(value, 'apiVersion');
  return isKustomizationFile(file) && document.text !== '' && (apiVersion?.startsWith('kustomize.config.') ?? true);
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
    isComponent: value.kind === 'Component',
    namespace: textAt(value, 'namespace'),
    resources: paths(lists('resources', 'bases')),
    components: paths(lists('components')),
    patches: paths(lists(...PATCH_FIELDS)),
    data: [
      ...paths([...lists('replacements', 'configurations', 'transformers'), ...values]),
      ...paths(generated.map((entry) => String(entry).replace(/^.*=/, ''))),
    ],
    edits: [
      ...lists(...PATCH_FIELDS).flatMap((patch) => editsOfPatch(patch, file, contentOf)),
      ...replacements.flatMap((it) => listAt(it, 'targets')).map((target) => editOfReplacement(target, file)),
      ...labels,
    ],
    generates: GENERATING_FIELDS.find((field) => value[field]),
    affixes: ['namePrefix', 'nameSuffix'].flatMap((field) => textAt(value, field) ?? []),
    chartNamespaces: lists('helmCharts').flatMap((it) => textAt(it, 'namespace') ?? []),
  };
}

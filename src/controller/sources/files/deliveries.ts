// The objects with which Flux and Argo CD apply a folder or a chart.
import { posix } from 'node:path';
import { listAt, textAt, valueAt } from '../../schemas/fields.ts';
import { splitApiVersion } from './identify.ts';
import { type Edit, editsOfPatch } from './patches.ts';
import { placeholderIn } from './placeholders.ts';
import type { Written } from './written.ts';

export interface Delivery {
  source: Written;
  /** From the root of some repository. Absent for a chart, or if it does not tell one folder from another. */
  path?: string;
  /** Without a kustomization.yaml in the folder, whether it includes subfolders. */
  recursive: boolean;
  /** Flux's replaces the objects' own namespaces. Argo CD's is only for those that have none. */
  namespace?: string;
  forcesNamespace: boolean;
  /** Deliveries with the same text go to one cluster. Absent if that is not known. */
  cluster?: string;
  /** Relative to `path`. */
  components: string[];
  edits: Edit[];
}

/** Nothing for an object of any other kind. */
export function deliveriesOf(source: Written): Delivery[] {
  const { value, file } = source;
  const type = `${value.kind}.${splitApiVersion(textAt(value, 'apiVersion') ?? '').group}`;
  if (type === 'Application.argoproj.io') return argoDeliveries(source, value.spec);
  if (type === 'ApplicationSet.argoproj.io') return applicationSetDeliveries(source);
  if (type !== 'Kustomization.kustomize.toolkit.fluxcd.io') return [];
  const delivery: Delivery = {
    source,
    path: folderPath(textAt(value, 'spec', 'path')),
    recursive: true,
    namespace: literal(textAt(value, 'spec', 'targetNamespace')),
    forcesNamespace: true,
    cluster: valueAt(value, 'spec', 'kubeConfig') ? undefined : `the one that has ${file}`,
    components: listAt(value, 'spec', 'components').map(String),
    edits: listAt(value, 'spec', 'patches').flatMap((patch) => editsOfPatch(patch, file)),
  };
  return [delivery];
}

function argoDeliveries(source: Written, spec: unknown): Delivery[] {
  const sources = [valueAt(spec, 'source') ?? [], listAt(spec, 'sources')].flat();
  // A source with only a `ref` lends its values files to another.
  const applied = sources.filter((it) => !textAt(it, 'ref') || textAt(it, 'path') || textAt(it, 'chart'));
  const server = literal(textAt(spec, 'destination', 'server') ?? textAt(spec, 'destination', 'name'));
  return (applied.length > 0 ? applied : [undefined]).map((it) => ({
    source,
    path: folderPath(textAt(it, 'path')),
    recursive: valueAt(it, 'directory', 'recurse') === true,
    namespace: literal(textAt(spec, 'destination', 'namespace')),
    forcesNamespace: false,
    cluster: server && `${server}, as seen from the one that has ${source.file}`,
    components: listAt(it, 'kustomize', 'components').map(String),
    edits: listAt(it, 'kustomize', 'patches').flatMap((patch) => editsOfPatch(patch, source.file)),
  }));
}

function applicationSetDeliveries(source: Written): Delivery[] {
  const spec = valueAt(source.value, 'spec', 'template', 'spec');
  const folders = listAt(source.value, 'spec', 'generators')
    .flatMap((generator) => listAt(generator, 'git', 'directories'))
    .flatMap((entry) => (valueAt(entry, 'exclude') ? [] : (folderPath(textAt(entry, 'path')) ?? [])));
  const deliveries = argoDeliveries(source, spec);
  const appliesFolders =
    folders.length > 0 && /^\{\{ *\.?path(\.path)? *\}\}$/.test(textAt(spec, 'source', 'path') ?? '');
  return appliesFolders ? deliveries.flatMap((it) => folders.map((path) => ({ ...it, path }))) : deliveries;
}

function literal(text: string | undefined): string | undefined {
  return text?.includes('{{') || placeholderIn(text) ? undefined : text;
}

function folderPath(text: string | undefined): string | undefined {
  const path = posix.join('/', literal(text) ?? '').replace(/^\/|\/$/g, '');
  return path === '' || path === '*' ? undefined : path;
}

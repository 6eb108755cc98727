// The objects of a repository's file as they are written, before any schema has seen them.
import { existsSync } from 'node:fs';
import { basename, join, resolve, sep } from 'node:path';
import { KIND_NAMES } from '../../resources/kinds.ts';
import { EXPERIMENTAL_GROUP, GATEWAY_GROUP, HEADGATE_GROUP } from '../../resources/names.ts';
import { isMapping, type Mapping, textAt, valueAt } from '../../schemas/fields.ts';
import { nearest } from '../../schemas/spelling.ts';
import { identify, NOT_AN_OBJECT, objectsIn, splitApiVersion } from './identify.ts';
import { isKustomizationFile } from './kustomizations.ts';
import { type Document, fieldLines, type Manifest } from './manifest.ts';
import { type ManifestProblem, UnreadableError } from './problem.ts';
import { firstLine, parseDocument, splitDocuments } from './yaml.ts';

export interface Written extends Pick<Manifest, 'file' | 'line' | 'root' | 'document' | 'documentLine'> {
  value: Mapping;
}

export interface WrittenFile {
  objects: Written[];
  /** Documents that cannot be parsed, and may hold an object of ours or a guard on one. */
  problems: ManifestProblem[];
  /** Documents that cannot be parsed, and are evidently somebody else's. */
  skipped: ManifestProblem[];
  /** The folder of the Helm chart of which it is a template. It is then not parsed. */
  chart?: string;
}

const GROUPS = [GATEWAY_GROUP, EXPERIMENTAL_GROUP, HEADGATE_GROUP];
const ANY_TYPE_FIELD = /\b(kind|apiVersion)["']?\s*:\s*["']?([\w./-]+)/g;
const FIELDS_OF_OURS = ['parentRefs', 'parentRef', 'gatewayClassName', 'targetRefs', 'plugin', 'ingressClassName'];

export function readWritten(file: string, text: string): WrittenFile {
  const read: WrittenFile = { objects: [], problems: [], skipped: [] };
  const chart = text.includes('{{') ? chartOf(file) : undefined;
  if (chart) return { ...read, chart };
  const headless: ManifestProblem[] = [];
  for (const { text: source, line: documentLine } of splitDocuments(text)) {
    const document: Document = { text: source, entries: [] };
    const start = { file, document, documentLine, root: [], line: documentLine - 1 + firstLine(source) };
    try {
      for (const [value, root] of objectsIn(parseDocument(source), [])) {
        const line = root.length > 0 ? fieldLines({ ...start, root })([]) : start.line;
        if (!isMapping(value)) throw new UnreadableError(NOT_AN_OBJECT, line - documentLine + 1);
        read.objects.push({ ...start, root, line, value });
      }
    } catch (error) {
      if (!(error instanceof UnreadableError)) throw error;
      const line = documentLine - 1 + (error.line ?? 1);
      const heading = headingOf(source);
      const ours = heading ? identify(heading, KIND_NAMES) || mayTargetOurs(source) : mentionsOurs(source);
      const list = ours || isKustomizationFile(file) ? read.problems : heading ? read.skipped : headless;
      list.push({ type: 'unreadable', file, line, message: error.message });
      // It may still create a Service.
      if (heading && !ours) read.objects.push({ ...start, document: { text: '', entries: [] }, value: heading });
    }
  }
  // Among manifests it is no application's file, but an object that a stray --- has cut, or a renderer's complaint.
  read[holdsOurs(read.objects) ? 'problems' : 'skipped'].push(...headless);
  return read;
}

export function holdsOurs(objects: readonly Written[]): boolean {
  return objects.some(({ value }) => 'kind' in (identify(value, KIND_NAMES) ?? {}));
}

/** Whether a document that lacks its `kind` or `apiVersion` was meant to be an object that we read. */
export function isMeantForUs({ file, value }: Written): boolean {
  const [kind, apiVersion] = [textAt(value, 'kind'), textAt(value, 'apiVersion')];
  if (kind && apiVersion) return true;
  if (kind) return isOurKind(kind) && ('metadata' in value || !/values/i.test(basename(file)));
  if (apiVersion) return ['', 'networking.k8s.io', ...GROUPS].includes(splitApiVersion(apiVersion).group);
  return FIELDS_OF_OURS.some((field) => valueAt(value, 'spec', field) !== undefined);
}

function isOurKind(kind: string): boolean {
  return nearest(kind, KIND_NAMES) !== undefined;
}

/** The kind and name of a document that cannot be parsed, if it plainly has one kind. */
function headingOf(text: string): Mapping | undefined {
  const field = (pattern: RegExp) => pattern.exec(text)?.[1];
  const kind = field(/^kind: +["']?(\w+)/m);
  const apiVersion = field(/^apiVersion: +["']?([\w./-]+)/m);
  if (!kind || !apiVersion || kind.endsWith('List') || text.match(/^kind:/gm)?.length !== 1) return undefined;
  const block = field(/^metadata:(.*(?:\n[ \t].*)*)/m) ?? '';
  const own = (name: string) =>
    new RegExp(`(?:^ {2}|[{,] *)${name}: +(?:&\\w+ +)?["']?([\\w.-]+)`, 'm').exec(block)?.[1];
  const metadata = { name: own('name'), namespace: own('namespace') };
  return { apiVersion, kind, metadata };
}

function mayTargetOurs(text: string): boolean {
  return /^ {1,4}target(Refs?|Selectors):/m.test(text) && /\bkind: +["']?(Gateway|ListenerSet|\w+Route)\b/.test(text);
}

/** A nested `kind: Secret` is common in other programs' settings, so a kind counts only at the top or beside a version. */
function mentionsOurs(text: string): boolean {
  const fields = [...text.matchAll(ANY_TYPE_FIELD)];
  const hasVersion = fields.some(([, name]) => name === 'apiVersion');
  return fields.some(({ 1: name, 2: value = '', index }) =>
    name === 'kind'
      ? isOurKind(value) && (hasVersion || index === 0 || text[index - 1] === '\n')
      : GROUPS.includes(splitApiVersion(value).group),
  );
}

function chartOf(file: string): string | undefined {
  const steps = resolve(file).split(sep);
  const folder = steps.slice(0, steps.lastIndexOf('templates')).join(sep);
  return steps.includes('templates') && existsSync(join(folder, 'Chart.yaml')) ? folder : undefined;
}

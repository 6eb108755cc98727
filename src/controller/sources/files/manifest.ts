import type { Sources } from '../../engine/collection.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import type { Kind, Resources } from '../../resources/kinds.ts';
import type { ClusterObject } from '../../resources/object.ts';
import { locateFields } from './yaml.ts';

/** One object of a document, as an API server would store it. */
export interface Entry {
  kind: Kind;
  /** Its key in the store. */
  key: string;
  object: ClusterObject;
  /** The object's path in its document. It is empty unless the document is a list. */
  root: FieldPath;
  /** Counted from the start of the document. */
  line: number;
}

/** A parsed document. It does not depend on the document's position in its file, so it can be reused. */
export interface Document {
  text: string;
  entries: Entry[];
  /** Kept once asked for, because a List may hold thousands of objects with a finding each. */
  lineOf?: (path: FieldPath) => number;
}

/** A field whose final value the manifests do not give. */
export interface OpenField {
  path: FieldPath;
  decidedBy: 'placeholder' | 'patch';
  /** Completes "not checked, because". */
  cause: string;
}

/** An object, and where it was written. */
export interface Manifest extends Entry {
  /** Nothing says in which namespace it will be applied, so the one in its key is a guess. */
  namespaceAssumed?: boolean;
  openFields?: readonly OpenField[];
  file: string;
  /** Counted from the start of the file. */
  line: number;
  document: Document;
  documentLine: number;
}

/** Gives the line of a field in the manifest's file or, for a field that was left out, of its nearest parent. */
export function fieldLines({
  document,
  documentLine,
  root,
}: Pick<Manifest, 'document' | 'documentLine' | 'root'>): (path: FieldPath) => number {
  document.lineOf ??= locateFields(document.text);
  const { lineOf } = document;
  return (path) => documentLine - 1 + lineOf([...root, ...path]);
}

export function storeObject(store: Sources<Resources>, { kind, key, object }: Pick<Entry, 'kind' | 'key' | 'object'>) {
  // The object has passed its kind's schema.
  store[kind].set(key, object as never);
}

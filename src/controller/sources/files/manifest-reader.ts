import { type FieldPath, formatPath } from '../../resources/field-path.ts';
import { type Kind, kindsToRead } from '../../resources/kinds.ts';
import { isMapping } from '../../schemas/fields.ts';
import { Admission, type AdmissionOptions } from './admission.ts';
import { describeObject, identify, NOT_AN_OBJECT, objectsIn } from './identify.ts';
import type { Document, Manifest } from './manifest.ts';
import { type ManifestProblem, UnreadableError } from './problem.ts';
import { firstLine, locateFields, parseDocument, splitDocuments } from './yaml.ts';

export interface ReadResult {
  /** The objects with nothing wrong, in the order written. */
  manifests: Manifest[];
  problems: ManifestProblem[];
}

type Report = (problem: Omit<ManifestProblem, 'file'>) => void;

/** Parses and validates manifests. Reuse an instance, because it compiles each schema once. */
export class ManifestReader {
  readonly #admission: Admission;
  readonly #kinds: readonly Kind[];

  constructor({ ingresses = true, ...options }: AdmissionOptions & { ingresses?: boolean } = {}) {
    this.#kinds = kindsToRead(ingresses);
    this.#admission = new Admission(options);
  }

  /** Documents that are unchanged since `previous`, a read with no problems, are not parsed again. */
  read(file: string, text: string, previous: readonly Manifest[] = []): ReadResult {
    const known = new Map(previous.map(({ document }) => [document.text, document]));
    const result: ReadResult = { manifests: [], problems: [] };
    for (const { text: source, line: documentLine } of splitDocuments(text)) {
      const report: Report = (problem) => {
        result.problems.push({ ...problem, file, line: documentLine - 1 + (problem.line ?? 1) });
      };
      const document = known.get(source) ?? this.#parse(source, report);
      for (const { kind, key, object, root, line } of document.entries) {
        result.manifests.push({ kind, key, object, root, line: documentLine - 1 + line, file, document, documentLine });
      }
    }
    return result;
  }

  #parse(source: string, report: Report): Document {
    // A copy, because V8 keeps the whole of a file's text alive for as long as any slice of it lives.
    const document: Document = { text: Buffer.from(source).toString(), entries: [] };
    let located: ((path: FieldPath) => number) | undefined;
    const lineOf = (path: FieldPath): number => {
      if (path.length === 0) return firstLine(document.text);
      located ??= locateFields(document.text);
      return located(path);
    };
    try {
      for (const [value, root] of objectsIn(parseDocument(document.text), [])) {
        if (!isMapping(value)) throw new UnreadableError(NOT_AN_OBJECT, lineOf(root));
        const identity = identify(value, this.#kinds);
        if (!identity) continue;
        const name = describeObject(value, identity);
        const validated = 'kind' in identity ? this.#admission.admit(identity, value) : [identity];
        if (!Array.isArray(validated)) document.entries.push({ ...validated, root, line: lineOf(root) });
        else {
          for (const { path, message } of validated) {
            report({
              type: 'invalid',
              line: lineOf([...root, ...path]),
              object: name,
              field: formatPath(path),
              message,
            });
          }
        }
      }
    } catch (error) {
      if (!(error instanceof UnreadableError)) throw error;
      report({ type: 'unreadable', line: error.line, message: error.message });
    }
    return document;
  }
}

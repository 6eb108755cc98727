import { type FieldPath, formatPath } from '../../resources/field-path.ts';
import { KINDS, type Kind, kindsToRead } from '../../resources/kinds.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import { objectKey } from '../../resources/object.ts';
import { type FieldError, isMapping, type Mapping } from '../../schemas/fields.ts';
import { type KindVersion, Validator } from '../../schemas/validator.ts';
import { identify } from './identify.ts';
import type { Document, Manifest } from './manifest.ts';
import { type ManifestProblem, UnreadableError } from './problem.ts';
import { coreErrors, storedForm } from './stored-form.ts';
import { firstLine, locateFields, parseDocument, splitDocuments } from './yaml.ts';

export interface ReadResult {
  /** The objects with nothing wrong, in the order written. */
  manifests: Manifest[];
  problems: ManifestProblem[];
}

type Report = (problem: Omit<ManifestProblem, 'file'>) => void;

/** Parses and validates manifests. Reuse an instance, because it compiles each schema once. */
export class ManifestReader {
  readonly #validator = new Validator();
  readonly #lenient: boolean;
  readonly #kinds: readonly Kind[];

  /** `lenient` only applies defaults, and so lets through what a cluster with other CRDs might have stored. */
  constructor({ lenient = false, ingresses = true } = {}) {
    this.#kinds = kindsToRead(ingresses);
    this.#lenient = lenient;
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
        if (!isMapping(value)) throw new UnreadableError('expected an object with apiVersion and kind', lineOf(root));
        const identity = identify(value, this.#kinds);
        if (!identity || isForeignDefinition(value)) continue;
        const name = describeObject(value, identity);
        const validated = 'kind' in identity ? this.#validate(identity, value) : [identity];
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

  #validate(identity: KindVersion, value: Mapping): Pick<Manifest, 'kind' | 'key' | 'object'> | FieldError[] {
    const { kind } = identity;
    const errors = this.#validator.check(identity, value);
    if (errors.length > 0 && !this.#lenient) return errors;
    const object = storedForm(kind, value);
    const more = this.#lenient ? [] : coreErrors(kind, object);
    return more.length > 0 ? more : { kind, key: objectKey(object.metadata), object };
  }
}

/** Unwraps a bare list, a `List`, and the API's typed lists, whose items leave out their kind. */
function* objectsIn(value: unknown, path: FieldPath): Generator<[unknown, FieldPath]> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      if (isMapping(item)) yield* objectsIn(item, [...path, index]);
    }
  } else if (
    isMapping(value) &&
    typeof value.kind === 'string' &&
    value.kind.endsWith('List') &&
    Array.isArray(value.items)
  ) {
    const kind = value.kind.slice(0, -'List'.length);
    for (const [index, item] of value.items.entries()) {
      const typed = kind && isMapping(item) ? { apiVersion: value.apiVersion, kind, ...item } : item;
      yield* objectsIn(typed, [...path, 'items', index]);
    }
  } else if (value !== undefined && value !== null) {
    yield [value, path];
  }
}

function isForeignDefinition({ kind, metadata }: Mapping): boolean {
  return (
    kind === 'CustomResourceDefinition' &&
    !(isMapping(metadata) && typeof metadata.name === 'string' && metadata.name.endsWith(GATEWAY_GROUP))
  );
}

function describeObject({ kind, metadata }: Mapping, identity: KindVersion | FieldError): string | undefined {
  if (typeof kind !== 'string') return undefined;
  if (!isMapping(metadata) || typeof metadata.name !== 'string') return kind;
  const namespaced = 'kind' in identity && KINDS[identity.kind].namespaced;
  const written = typeof metadata.namespace === 'string' ? metadata.namespace : '';
  return `${kind} ${objectKey({ name: metadata.name, namespace: namespaced ? written || 'default' : undefined })}`;
}

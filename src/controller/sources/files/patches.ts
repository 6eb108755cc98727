// Which fields Kustomize's patches and replacements would change.
import type { FieldPath } from '../../resources/field-path.ts';
import type { Kind } from '../../resources/kinds.ts';
import { type FieldError, isMapping, listAt, type Mapping, textAt, valueAt } from '../../schemas/fields.ts';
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

const ANY_FIELD: FieldPath[] = [['spec']];
const LIST_STEP = /^(\d+|-|\*|\[.*)$/;

/** A definition without one of these is of no use alone. */
const ESSENTIAL_FIELDS: Partial<Record<Kind, readonly string[]>> = {
  Gateway: ['gatewayClassName', 'listeners'],
  HTTPRoute: ['parentRefs', 'rules'],
  GRPCRoute: ['parentRefs', 'rules'],
  TLSRoute: ['parentRefs', 'rules'],
  TCPRoute: ['parentRefs', 'rules'],
  UDPRoute: ['parentRefs', 'rules'],
  Service: ['ports'],
  Filter: ['plugin'],
  TrafficPolicy: ['targetRefs'],
};

/** `patch` is an entry of `patches`, in a kustomization or a Flux Kustomization, or the path or the text of a patch. */
export function editsOfPatch(
  patch: unknown,
  file: string,
  contentOf?: (path: string) => Mapping[] | undefined,
): Edit[] {
  const [path, text] = typeof patch === 'string' ? [patch, patch] : [textAt(patch, 'path'), textAt(patch, 'patch')];
  const parts = (path ? contentOf?.(path) : undefined) ?? parseInline(text ?? '');
  const target = valueAt(patch, 'target');
  if (target) return [{ ...selectorOf(target), paths: parts.length > 0 ? parts.flatMap(pathsOf) : ANY_FIELD, file }];
  return parts.map((value) => editOfMergePatch({ value, file }));
}

export function editOfMergePatch({ value, file }: Pick<Written, 'value' | 'file'>): Edit {
  return { kind: textAt(value, 'kind'), name: textAt(value, 'metadata', 'name'), paths: pathsOf(value), file };
}

export function editOfReplacement(target: unknown, file: string): Edit {
  const paths = listAt(target, 'fieldPaths').map((path) => upToList(String(path).split('.')));
  return { ...selectorOf(valueAt(target, 'select')), paths, file };
}

/** The objects that lack an essential field which a namesake in another file has, each with that namesake. */
export function findPartialObjects(objects: readonly Written[]): Map<Written, Written> {
  const lacksField = ({ value }: Written): boolean =>
    Boolean(ESSENTIAL_FIELDS[value.kind as Kind]?.some((field) => valueAt(value, 'spec', field) === undefined));
  const idOf = ({ value }: Written): string => [value.apiVersion, value.kind, textAt(value, 'metadata', 'name')].join();
  const namespaceOf = ({ value }: Written) => textAt(value, 'metadata', 'namespace');
  const candidates = objects.filter(({ value }) => Object.hasOwn(ESSENTIAL_FIELDS, textAt(value, 'kind') ?? ''));
  const whole = new Map<string, Written[]>();
  for (const object of candidates.filter((it) => !lacksField(it))) {
    if (!whole.get(idOf(object))?.push(object)) whole.set(idOf(object), [object]);
  }
  return new Map(
    candidates.filter(lacksField).flatMap((part) => {
      const base = whole
        .get(idOf(part))
        ?.find((it) => it.file !== part.file && (namespaceOf(part) ?? namespaceOf(it)) === namespaceOf(it));
      return base ? [[part, base] as const] : [];
    }),
  );
}

/** Whether an error in a merge patch would also be one in the patched object. Its name may be a dummy. */
export function survivesMerge({ path, keyword }: FieldError): boolean {
  const isDirective = path.some((step) => String(step).startsWith('$'));
  return path[0] === 'spec' && !isDirective && keyword === 'additionalProperties';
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
  if (part.op) return [pathOfPointer(textAt(part, 'path') ?? '')];
  if (part.$patch) return ANY_FIELD;
  const under = (field: string): FieldPath[] => {
    const value = part[field];
    return isMapping(value) ? Object.keys(value).map((name) => [field, name]) : [];
  };
  return [...under('spec'), ...under('data'), ...under('metadata').filter(([, name]) => name !== 'name')];
}

/** A rule's fields do not affect the other rules, unlike a listener's, so the rule's index is kept. */
function pathOfPointer(pointer: string): FieldPath {
  const steps = pointer.split('/').slice(1);
  const [, list, index = '', ...rest] = steps;
  if (list !== 'rules') return upToList(steps);
  if (index === '-') return steps;
  return rest.length > 0 ? ['spec', list, Number(index), ...upToList(rest)] : upToList(steps);
}

/** An edit may move a list's items, so it counts for the whole list. */
function upToList(steps: readonly string[]): FieldPath {
  const index = steps.findIndex((step) => LIST_STEP.test(step));
  return index < 0 ? steps : steps.slice(0, index);
}

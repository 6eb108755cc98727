// Finds the objects that others name, without compiling anything.
import type { Sources } from '../../controller/engine/collection.ts';
import type { FieldPath } from '../../controller/resources/field-path.ts';
import { KINDS, type Kind, type Resources } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import type { BackendObjectRef } from '../../controller/resources/routes.ts';
import { ROUTE_KINDS } from '../model/model.ts';

export interface NamedObject {
  kind: Kind;
  namespace: string;
  name: string;
  key: string;
  port?: number;
  /** Where the reference is, in the spec that holds it. */
  field: FieldPath;
}

export const REFERRING_KINDS = [
  ...ROUTE_KINDS,
  'GatewayClass',
  'Gateway',
  'ListenerSet',
  'TrafficPolicy',
  'BackendTLSPolicy',
  'XBackend',
] as const;

/** The API server has filled in each reference's group and kind, so they can be told by their shape. */
export function referencesOf({ metadata, spec }: Resources[(typeof REFERRING_KINDS)[number]]): NamedObject[] {
  const visit = (value: unknown, field: FieldPath): NamedObject[] => {
    if (typeof value !== 'object' || value === null) return [];
    const inner = Object.entries(value).flatMap(([name, child]) =>
      name === 'targetRefs' ? [] : visit(child, [...field, Array.isArray(value) ? Number(name) : name]),
    );
    const { group, kind = '', name, namespace, port } = value as Partial<BackendObjectRef>;
    if (!name || !isKind(kind) || KINDS[kind].group !== group || !KINDS[kind].namespaced) return inner;
    const id = { namespace: namespace || metadata.namespace || '', name };
    return [{ kind, ...id, key: objectKey(id), port, field }, ...inner];
  };
  return visit(spec, []);
}

export function allReferences(store: Sources<Resources>): NamedObject[] {
  const wrapped = [...store.Upstream.entries()].flatMap(([, { metadata, spec }]): NamedObject | [] => {
    const id = spec.service && { namespace: metadata.namespace, ...spec.service };
    return id ? { kind: 'Service', ...id, key: objectKey(id), field: ['service'] } : [];
  });
  const named = REFERRING_KINDS.flatMap((kind) => [...store[kind].entries()].flatMap(([, it]) => referencesOf(it)));
  return [...named, ...wrapped];
}

function isKind(name: string): name is Kind {
  return Object.hasOwn(KINDS, name);
}

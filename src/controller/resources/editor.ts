import type { Kind, Resources } from './kinds.ts';
import { objectKey } from './object.ts';

/** The kinds that the admin API writes. */
export const EDITABLE_KINDS = ['Upstream', 'Script'] as const satisfies readonly Kind[];
export type EditableKind = (typeof EDITABLE_KINDS)[number];

export interface ObjectId<K extends EditableKind = EditableKind> {
  kind: K;
  namespace: string;
  name: string;
}

/**
 * Gives the spec to store, from the stored one if there is one. Defaults may be left out. It runs again if another
 * writer got in between, so it must have no effects.
 */
export type Edit<K extends EditableKind> = (spec: Resources[K]['spec'] | undefined) => object;

/** Changes objects where they are kept. Each call resolves once the change is durable and the store shows it. */
export interface Editor {
  save<K extends EditableKind>(id: ObjectId<K>, edit: Edit<K>): Promise<void>;
  /** `check` may throw, to keep the object. */
  remove<K extends EditableKind>(id: ObjectId<K>, check?: (spec: Resources[K]['spec']) => void): Promise<void>;
}

/** Why something was not done, for whoever asked, with the HTTP status that fits. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function describeId({ kind, namespace, name }: ObjectId): string {
  return `${kind} ${objectKey({ namespace, name })}`;
}

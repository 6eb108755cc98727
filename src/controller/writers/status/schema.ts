import { crdName, resourceOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Kind } from '../../resources/kinds.ts';
import type { Served } from '../../sources/cluster/cluster.ts';

/** The part of an OpenAPI schema that decides which fields the API server keeps. */
export interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
}

interface Definition {
  spec: { versions: { name: string; schema?: { openAPIV3Schema?: Schema } }[] };
}

/** What the API server would keep of `value`. */
export function prune(value: unknown, schema: Schema): unknown {
  const { properties, items } = schema;
  if (Array.isArray(value)) return items ? value.map((item) => prune(item, items)) : value;
  if (!properties || typeof value !== 'object' || value === null) return value;
  const kept: Record<string, unknown> = {};
  for (const [field, child] of Object.entries(value)) {
    const known = properties[field];
    if (known && child !== undefined) kept[field] = prune(child, known);
  }
  return kept;
}

/** The installed CRDs' status schemas. An older bundle or the standard channel lacks some of the fields that we set. */
export class StatusSchemas {
  readonly #byServed = new WeakMap<Served, Promise<Schema>>();

  constructor(private readonly client: KubeClient) {}

  of(kind: Kind, served: Served): Promise<Schema> {
    let schema = this.#byServed.get(served);
    if (!schema) {
      schema = this.#read(kind, served.version);
      this.#byServed.set(served, schema);
      schema.catch(() => this.#byServed.delete(served));
    }
    return schema;
  }

  async #read(kind: Kind, version: string): Promise<Schema> {
    const target = { ...resourceOf('CustomResourceDefinition'), name: crdName(kind) };
    const { spec } = await this.client.call<Definition>('get', target);
    return spec.versions.find(({ name }) => name === version)?.schema?.openAPIV3Schema?.properties?.status ?? {};
  }
}

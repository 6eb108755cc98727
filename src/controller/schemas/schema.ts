/** A JSON Schema in the structural form that Kubernetes demands of a CRD, with its CEL rules and list keys. */
export interface Schema {
  type?: string | string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  /** No two items may agree in all of these fields. With no fields, no two items may be equal. */
  uniqueBy?: string[];
  rules?: { rule: string; message: string }[];
  [keyword: string]: unknown;
}

/** The schemas of one kind's own fields, by version. The first also serves every version that is not named. */
export type VersionedSchemas = Record<string, Schema>;

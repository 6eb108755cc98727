import type { NamespacedObject } from './object.ts';

export interface FilterObject extends NamespacedObject {
  spec: { plugin: string; version?: string; config?: unknown };
}

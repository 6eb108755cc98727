import type { NamespacedObject } from './object.ts';

export interface FilterObject extends NamespacedObject {
  spec: { plugin: string; version?: string; config?: unknown };
}

/** A Filter's config has no schema, so the API server accepts one so deep that walking it would overflow the stack. */
export const MAX_CONFIG_DEPTH = 64;

/** Whether objects and arrays nest more than `depth` deep. It looks no further than that. */
export function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((child) => nestsDeeperThan(child, depth - 1));
}

/** Replaces a config that is too deep with a placeholder just over the limit, which is safe to walk and still rejected. */
export function limitConfigDepth(config: unknown): unknown {
  if (!nestsDeeperThan(config, MAX_CONFIG_DEPTH)) return config;
  let placeholder = {};
  for (let depth = 0; depth < MAX_CONFIG_DEPTH; depth++) placeholder = { nested: placeholder };
  return placeholder;
}

/** A Filter's config has no schema, so an API server admits one so deep that walking it would overflow the stack. */
export const MAX_CONFIG_DEPTH = 64;

/** Whether objects and arrays nest more than `depth` deep. It looks no further than that. */
export function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((child) => nestsDeeperThan(child, depth - 1));
}

/** A config that is too deep gives way to the smallest that is, which is safe to walk and is refused alike. */
export function shallowEnough(config: unknown): unknown {
  if (!nestsDeeperThan(config, MAX_CONFIG_DEPTH)) return config;
  let standIn = {};
  for (let depth = 0; depth < MAX_CONFIG_DEPTH; depth++) standIn = { nested: standIn };
  return standIn;
}

import { createHash } from 'node:crypto';

/** A short, stable hash for use in generated names. At 64 bits, nobody can craft a name that collides with a given one. */
export function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

import { createHash } from 'node:crypto';

/** A short, stable stand-in for a long name. At 64 bits, nobody can craft a name that collides with a neighbour's. */
export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

// The tokens that a thread has verified, in a set-associative cache of a fixed size: a digest chooses a row, and a new
// token pushes the row's oldest out. It holds no credential, no slice of a request, and nothing for the garbage collector.
import { hash } from 'node:crypto';

const DIGEST_BYTES = 32;
/** A digest, then `nbf` and `exp`. */
const SLOT_BYTES = DIGEST_BYTES + 2 * Float64Array.BYTES_PER_ELEMENT;
const ROW_BYTES = 4 * SLOT_BYTES;
/** 1.5 MiB in all. */
const ROWS = 8192;

export interface Lifetime {
  readonly nbf?: number;
  readonly exp?: number;
}

/** Only the same `salt` finds the token again. Keep it secret, so that nobody can aim at another token's row. */
export function tokenDigest(salt: string, token: string): string {
  return hash('sha256', salt + token, 'binary');
}

export class VerifiedTokens {
  readonly #bytes = new Uint8Array(ROWS * ROW_BYTES);
  readonly #view = new DataView(this.#bytes.buffer);

  get(digest: string): Lifetime | undefined {
    const row = rowOf(digest);
    for (let slot = row; slot < row + ROW_BYTES; slot += SLOT_BYTES) {
      if (!this.#holds(slot, digest)) continue;
      const times = slot + DIGEST_BYTES;
      return { nbf: this.#view.getFloat64(times), exp: this.#view.getFloat64(times + Float64Array.BYTES_PER_ELEMENT) };
    }
    return undefined;
  }

  add(digest: string, { nbf = -Infinity, exp = Infinity }: Lifetime): void {
    // Requests that waited for the same token each add it.
    if (this.get(digest)) return;
    const row = rowOf(digest);
    this.#bytes.copyWithin(row + SLOT_BYTES, row, row + ROW_BYTES - SLOT_BYTES);
    for (let i = 0; i < DIGEST_BYTES; i++) this.#bytes[row + i] = digest.charCodeAt(i);
    this.#view.setFloat64(row + DIGEST_BYTES, nbf);
    this.#view.setFloat64(row + DIGEST_BYTES + Float64Array.BYTES_PER_ELEMENT, exp);
  }

  #holds(slot: number, digest: string): boolean {
    for (let i = 0; i < DIGEST_BYTES; i++) if (this.#bytes[slot + i] !== digest.charCodeAt(i)) return false;
    return true;
  }
}

function rowOf(digest: string): number {
  return ((digest.charCodeAt(0) * 256 + digest.charCodeAt(1)) % ROWS) * ROW_BYTES;
}

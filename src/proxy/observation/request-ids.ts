import { randomFillSync } from 'node:crypto';

const IDS_PER_BATCH = 128;
const LAYOUT = 'xxxxxxxx-xxxx-4xxx-vxxx-xxxxxxxxxxxx';
const HEX = Buffer.from('0123456789abcdef');
/** For each character of the layout, the bits of a random byte that choose its digit, and those that are fixed. */
const RANDOM_BITS = Uint8Array.from(LAYOUT, (it) => (it === 'x' ? 0b1111 : it === 'v' ? 0b0011 : 0));
const FIXED_BITS = Uint8Array.from(LAYOUT, (it) => (it === '4' ? 0b0100 : it === 'v' ? 0b1000 : 0));
const HYPHENS = [8, 13, 18, 23];
const HYPHEN = 45;

/**
 * Makes random UUIDs (RFC 9562, 5.4) in batches. Each is a flat string, where `randomUUID` joins twenty pieces that
 * both the request and the log line would have to flatten. As a slice, it would keep its whole batch alive.
 */
export class RequestIds {
  #batch: Buffer = Buffer.alloc(0);
  #at = 0;

  next(): string {
    if (this.#at === this.#batch.length) {
      this.#batch = createBatch();
      this.#at = 0;
    }
    this.#at += LAYOUT.length;
    return this.#batch.toString('latin1', this.#at - LAYOUT.length, this.#at);
  }
}

function createBatch(): Buffer {
  const bytes = randomFillSync(Buffer.allocUnsafe(IDS_PER_BATCH * LAYOUT.length));
  for (let start = 0; start < bytes.length; start += LAYOUT.length) {
    for (let i = 0; i < LAYOUT.length; i++) {
      const digit = ((bytes[start + i] as number) & (RANDOM_BITS[i] as number)) | (FIXED_BITS[i] as number);
      bytes[start + i] = HEX[digit] as number;
    }
    for (const hyphen of HYPHENS) bytes[start + hyphen] = HYPHEN;
  }
  return bytes;
}

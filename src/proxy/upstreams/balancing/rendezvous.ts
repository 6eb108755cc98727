import type { Weighted } from './round-robin.ts';

export interface Addressed extends Weighted {
  readonly address: string;
}

/** Keys are hashed to slots, and slots to items, so that a choice can be cached in bounded memory. */
const SLOTS = 1 << 14;

/**
 * Weighted rendezvous hashing: each item gets a score for a slot, and the highest wins. A score depends only on the
 * slot and the item's address, so replicas agree, and a key moves only to an added item or from a removed one. A slot's
 * winner is computed on first use, so a change builds no ring.
 */
export class Rendezvous<T extends Addressed> {
  readonly #seeds: number[];
  /** One more than the index of each slot's item. */
  #owners: Uint32Array | undefined;

  constructor(private readonly items: readonly T[]) {
    this.#seeds = items.map(({ address }) => hash(address));
  }

  find(key: string): T | undefined {
    const slot = hash(key) % SLOTS;
    this.#owners ??= new Uint32Array(SLOTS);
    this.#owners[slot] ||= this.#highestScore(slot) + 1;
    return this.items[(this.#owners[slot] as number) - 1];
  }

  /** Like `find`, without allocating the cache. */
  findOnce(key: string): T | undefined {
    return this.items[this.#highestScore(hash(key) % SLOTS)];
  }

  /** All items, from the key's own on. */
  ranking(key: string): T[] {
    const salt = mix((hash(key) % SLOTS) + 1);
    const scored = this.items.map((item, i) => ({ item, score: this.#score(i, salt) }));
    return scored.sort((a, b) => b.score - a.score).map(({ item }) => item);
  }

  #score(index: number, salt: number): number {
    return Math.log((mix((this.#seeds[index] as number) ^ salt) + 0.5) / 2 ** 32) / (this.items[index] as T).weight;
  }

  #highestScore(slot: number): number {
    const salt = mix(slot + 1);
    let winner = -1;
    let best = Number.NEGATIVE_INFINITY;
    for (let i = 0; i < this.items.length; i++) {
      const score = this.#score(i, salt);
      if (score > best) {
        best = score;
        winner = i;
      }
    }
    return winner;
  }
}

/** FNV-1a, mixed so that its low bits are usable. Changing it would move every key during an upgrade. */
function hash(text: string): number {
  let state = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) state = Math.imul(state ^ text.charCodeAt(i), 0x01000193);
  return mix(state);
}

/** MurmurHash3's finaliser. */
function mix(value: number): number {
  let state = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  state = Math.imul(state ^ (state >>> 13), 0xc2b2ae35);
  return (state ^ (state >>> 16)) >>> 0;
}

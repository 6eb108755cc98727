/** Keys that wait. Owners take turns, and each one's keys leave in the order that they came. */
export class FairSet {
  /** In the order of their turns. None is empty. */
  readonly #byOwner = new Map<string, Set<string>>();

  add(key: string, owner = ''): void {
    this.#byOwner.set(owner, (this.#byOwner.get(owner) ?? new Set<string>()).add(key));
  }

  take(): string | undefined {
    const [next] = this.#byOwner;
    if (!next) return undefined;
    const [owner, keys] = next;
    const [key = ''] = keys;
    keys.delete(key);
    this.#byOwner.delete(owner);
    if (keys.size > 0) this.#byOwner.set(owner, keys);
    return key;
  }
}

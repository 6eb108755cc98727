/** Something that read a key and must run again when the key changes. */
export interface Reader {
  wake(): void;
}

/** Notified when a key gets its first reader, and when it loses its last. */
export interface DemandListener {
  wanted(key: string): void;
  released(key: string): void;
}

/** The readers of one key. The key need not exist: a miss is recorded like any other read. */
export class Subscription {
  readonly readers = new Set<Reader>();

  constructor(
    private readonly owner: Readers,
    private readonly key: string,
  ) {}

  leave(reader: Reader): void {
    this.readers.delete(reader);
    if (this.readers.size === 0) this.owner.release(this.key);
  }
}

/** Who read which key of one collection or index. */
export class Readers {
  demand: DemandListener | undefined;
  readonly #byKey = new Map<string, Subscription>();

  join(key: string, reader: Reader): Subscription {
    let subscription = this.#byKey.get(key);
    if (!subscription) {
      subscription = new Subscription(this, key);
      this.#byKey.set(key, subscription);
      this.demand?.wanted(key);
    }
    subscription.readers.add(reader);
    return subscription;
  }

  release(key: string): void {
    this.#byKey.delete(key);
    this.demand?.released(key);
  }

  wake(key: string): void {
    const subscription = this.#byKey.get(key);
    if (subscription) for (const reader of subscription.readers) reader.wake();
  }
}

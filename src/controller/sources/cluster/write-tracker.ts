import { EventEmitter, once } from 'node:events';
import type { Sources } from '../../engine/collection.ts';
import { describeId, EDITABLE_KINDS, type ObjectId, Refusal } from '../../resources/editor.ts';
import type { Resources } from '../../resources/kinds.ts';
import { type Metadata, objectKey } from '../../resources/object.ts';

const WATCH_TIMEOUT_MS = 10_000;

export interface StoreWaiter {
  /** Resolves once the store has held this generation of the object, or a later one. */
  written(metadata: Metadata): Promise<void>;
  /** Resolves once the store has held this object, and no longer does. */
  removed(metadata: Metadata): Promise<void>;
}

/** Tells a writer when the watch has brought its write back into the store. */
export class WriteTracker {
  readonly #events = new EventEmitter().setMaxListeners(0);

  constructor(private readonly store: Sources<Resources>) {
    for (const kind of EDITABLE_KINDS) store[kind].observe((key) => this.#events.emit(`${kind} ${key}`));
  }

  /**
   * Records generations while `work` runs, because the watch may deliver a write, and a later one, before the write's
   * response arrives.
   */
  async during(id: ObjectId, work: (seen: StoreWaiter) => Promise<void>): Promise<void> {
    const event = `${id.kind} ${objectKey(id)}`;
    const held = () => this.store[id.kind].peek(objectKey(id))?.metadata;
    const generations = new Map<string | undefined, number>();
    const note = (): void => {
      const metadata = held();
      if (metadata) generations.set(metadata.uid, metadata.generation ?? 0);
    };
    const until = async (done: () => boolean): Promise<void> => {
      const signal = AbortSignal.timeout(WATCH_TIMEOUT_MS);
      while (!done()) {
        await once(this.#events, event, { signal }).catch(() => {
          throw new Refusal(504, `the change to ${describeId(id)} is stored, but has not reached this replica yet`);
        });
      }
    };
    note();
    this.#events.on(event, note);
    try {
      await work({
        written: ({ uid, generation = 0 }) => until(() => (generations.get(uid) ?? -1) >= generation),
        removed: ({ uid }) => until(() => generations.has(uid) && held()?.uid !== uid),
      });
    } finally {
      this.#events.off(event, note);
    }
  }
}

import { describeId, type Editor, type ObjectId, Refusal } from '../controller/resources/editor.ts';

const LIVE_TIMEOUT_MS = 10_000;

/** Serializes the edits of each object, and delays each response until the proxy is serving the change. */
export class LiveEdits {
  readonly #last = new Map<string, Promise<unknown>>();

  /**
   * `caughtUp` resolves once the proxy serves everything that the store held for a namespace at the time of the call.
   */
  constructor(private readonly caughtUp: (namespace: string) => Promise<void>) {}

  through(editor: Editor): Editor {
    return {
      save: (id, edit) => this.#run(id, () => editor.save(id, edit)),
      remove: (id, check) => this.#run(id, () => editor.remove(id, check)),
    };
  }

  async #run(id: ObjectId, write: () => Promise<void>): Promise<void> {
    const key = describeId(id);
    const turn = (this.#last.get(key) ?? Promise.resolve()).then(write, write);
    this.#last.set(key, turn);
    try {
      await turn;
    } finally {
      if (this.#last.get(key) === turn) this.#last.delete(key);
    }
    await new Promise<void>((resolve, reject) => {
      const late = () => reject(new Refusal(504, `the change to ${key} is stored, but not live on this replica yet`));
      const timer = setTimeout(late, LIVE_TIMEOUT_MS);
      void this.caughtUp(id.namespace)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }
}

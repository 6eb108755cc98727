import type { Source } from '../collections/collection.ts';
import type { Graph } from '../collections/graph.ts';
import type { Resources } from '../resources/kinds.ts';
import type { Logger } from '../telemetry/logger.ts';
import { type ApiObject, resourceOf, splitKey } from './api.ts';
import type { KubeClient } from './client.ts';
import { hasCode, messageOf } from './errors.ts';
import type { Mirror } from './informer.ts';
import type { LoadGate } from './load-gate.ts';
import { trim } from './trim.ts';
import { WorkQueue } from './work-queue.ts';

interface Wanted {
  /** Of the content in the store. */
  resourceVersion?: string;
  /** What the watch last said. Absent if it has said nothing since the key was wanted. */
  deleted?: boolean;
}

/** A reference may hold any text. What cannot be the name of an object is a miss, and never part of a URL. */
const POSSIBLE_KEY = /^[a-z0-9][a-z0-9-]*\/[a-z0-9][a-z0-9.-]*$/;

/** Keeps in the store only the objects that some transform reads. A watch of their metadata says when to read again. */
export class OnDemand<K extends 'Secret' | 'ConfigMap'> implements Mirror {
  readonly #wanted = new Map<string, Wanted>();
  readonly #released = new Set<string>();
  readonly #queue: WorkQueue;

  constructor(
    private readonly kind: K,
    private readonly source: Source<Resources[K]>,
    private readonly context: { client: KubeClient; graph: Graph; gate: LoadGate; log: Logger },
  ) {
    this.#queue = new WorkQueue({
      concurrency: 8,
      work: (key) => this.#load(key),
      failed: (key, error, failures) => {
        if (this.#wanted.get(key)?.deleted) source.delete(key);
        if (failures === 1) context.log.warn({ kind, object: key, cause: messageOf(error) }, 'cannot read; retrying');
      },
    });
    source.onDemand({ wanted: (key) => this.#want(key), released: (key) => this.#release(key) });
    // Until the graph settles, a key may only be passing from one reader to another.
    context.graph.onSettled(() => this.#forgetReleased());
  }

  put(key: string, { metadata }: ApiObject): void {
    const wanted = this.#wanted.get(key);
    if (!wanted) return;
    wanted.deleted = false;
    if (wanted.resourceVersion !== metadata.resourceVersion) this.#queue.add(key);
  }

  /** The read decides, so that an object that was replaced at once is never missed. */
  remove(key: string): void {
    const wanted = this.#wanted.get(key);
    if (!wanted) return;
    wanted.deleted = true;
    this.#queue.add(key);
  }

  /** An object that came and went while the watch was broken is in no event and no list, but we may have read it. */
  listed(): void {
    for (const [key, wanted] of this.#wanted)
      if (wanted.resourceVersion && wanted.deleted !== false) this.#queue.add(key);
  }

  stop(): void {
    void this.#queue.stop();
  }

  /** Reads even what the watch has not shown: it may lag behind the watch that brought the reference. */
  #want(key: string): void {
    this.#released.delete(key);
    if (!POSSIBLE_KEY.test(key)) return;
    const wanted = this.#wanted.get(key) ?? {};
    this.#wanted.set(key, wanted);
    if (this.source.peek(key)) return;
    this.context.gate.begin(wanted);
    this.#queue.add(key);
  }

  #release(key: string): void {
    this.#released.add(key);
    this.context.gate.end(this.#wanted.get(key));
  }

  #forgetReleased(): void {
    for (const key of this.#released) {
      this.#wanted.delete(key);
      this.source.delete(key);
    }
    this.#released.clear();
  }

  async #load(key: string): Promise<void> {
    const wanted = this.#wanted.get(key);
    if (!wanted) return;
    const target = { ...resourceOf(this.kind), ...splitKey(key) };
    const object = await this.context.client.call<ApiObject>('get', target).catch((error) => {
      if (!hasCode(error, 404)) throw error;
    });
    if (this.#wanted.get(key) !== wanted) return;
    wanted.resourceVersion = object?.metadata.resourceVersion;
    if (object) this.source.set(key, trim(this.kind, object));
    else this.source.delete(key);
    this.context.gate.end(wanted);
  }
}

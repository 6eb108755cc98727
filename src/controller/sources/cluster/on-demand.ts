import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Source } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import { type ApiObject, resourceOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode, messageOf } from '../../kube/errors.ts';
import type { Mirror } from '../../kube/informer.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import type { Resources } from '../../resources/kinds.ts';
import { type Metadata, splitKey } from '../../resources/object.ts';
import type { LoadGate } from './load-gate.ts';
import { trim } from './trim.ts';

interface Wanted {
  /** Of the content in the store. */
  resourceVersion?: string;
  /** From the latest watch event. Absent if there has been none since the key was wanted. */
  deleted?: boolean;
  /** Called when an attempt to read it has ended, however it went. */
  tried?: () => void;
}

interface Context {
  client: KubeClient;
  graph: Graph;
  gate: LoadGate;
  log: Logger;
  /** Objects in any other namespace count as missing. */
  watchNamespaces?: readonly string[];
}

/** A reference can be any text. One that is not a valid object name is treated as missing, and never put in a URL. */
export const POSSIBLE_KEY = /^[a-z0-9][a-z0-9-]*\/[a-z0-9][a-z0-9.-]*$/;

/**
 * Keeps in the store only the objects that some transform reads, and those that `keeps` picks.
 * A watch of their metadata says when to read again.
 */
export class OnDemand<K extends 'Secret' | 'ConfigMap'> implements Mirror {
  readonly #wanted = new Map<string, Wanted>();
  /** The reasons to want a key. */
  readonly #read = new Set<string>();
  readonly #kept = new Set<string>();
  readonly #expected = new Set<string>();
  readonly #released = new Set<string>();
  readonly #queue: WorkQueue;

  constructor(
    private readonly kind: K,
    private readonly source: Source<Resources[K]>,
    private readonly context: Context,
    private readonly keeps?: (metadata: Metadata) => boolean,
  ) {
    this.#queue = new WorkQueue({
      concurrency: 8,
      work: (key) => this.#load(key).finally(this.#wanted.get(key)?.tried),
      ownerOf: (key) => splitKey(key).namespace,
      failed: (key, error, failures) => {
        if (this.#wanted.get(key)?.deleted) source.delete(key);
        if (failures === 1) context.log.warn({ kind, object: key, cause: messageOf(error) }, 'cannot read; retrying');
      },
    });
    source.onDemand({
      wanted: (key) => this.#want(key, this.#read),
      released: (key) => this.#release(key, this.#read),
    });
    // Until the graph settles, a key may only be passing from one reader to another.
    context.graph.onSettled(() => this.#forgetReleased());
  }

  put(key: string, { metadata }: ApiObject): void {
    const keep = this.keeps?.(metadata) ?? false;
    if (keep && !this.#kept.has(key)) this.#want(key, this.#kept);
    if (!keep) this.#unkeep(key);
    const wanted = this.#wanted.get(key);
    if (!wanted) return;
    wanted.deleted = false;
    if (wanted.resourceVersion !== metadata.resourceVersion) this.#queue.add(key);
  }

  /** A new read decides whether the object is gone, so that one that is recreated at once never appears missing. */
  remove(key: string): void {
    this.#unkeep(key);
    const wanted = this.#wanted.get(key);
    if (!wanted) return;
    wanted.deleted = true;
    this.#queue.add(key);
  }

  /**
   * A list cannot vouch for what we have read. An object created and deleted while the watch was down is not in it, and
   * after a restore of etcd, a resourceVersion can come again with other content.
   */
  listed(namespace?: string): void {
    for (const [key, { resourceVersion }] of this.#wanted) {
      if (resourceVersion && (!namespace || splitKey(key).namespace === namespace)) this.#queue.add(key);
    }
  }

  /**
   * Reads objects that the first compilation is expected to ask for, and then calls `compile`. Each that arrived later
   * would compile its readers again. Those that nothing asks for are dropped.
   */
  async preload(keys: ReadonlySet<string>, compile: () => void): Promise<void> {
    const attempts = [...keys].map((key) => {
      this.#want(key, this.#expected);
      const wanted = this.source.peek(key) ? undefined : this.#wanted.get(key);
      return wanted && new Promise<void>((tried) => Object.assign(wanted, { tried }));
    });
    await Promise.all(attempts);
    compile();
    for (const key of this.#expected) this.#release(key, this.#expected);
    this.context.graph.schedule();
  }

  stop(): void {
    void this.#queue.stop();
  }

  /**
   * Reads the object even if the watch has not shown it, since that watch may lag behind the one that brought the
   * reference.
   */
  #want(key: string, reason: Set<string>): void {
    reason.add(key);
    this.#released.delete(key);
    const { namespace = '' } = splitKey(key);
    if (!POSSIBLE_KEY.test(key) || this.context.watchNamespaces?.includes(namespace) === false) return;
    const wanted = this.#wanted.get(key) ?? {};
    this.#wanted.set(key, wanted);
    if (this.source.peek(key)) return;
    this.context.gate.begin(wanted, namespace);
    this.#queue.add(key);
  }

  /** The graph may not flush after this event, so an object that nothing reads is dropped at once. */
  #unkeep(key: string): void {
    if (!this.#kept.has(key)) return;
    this.#release(key, this.#kept);
    if (this.#released.delete(key)) this.#forget(key);
  }

  #release(key: string, reason: Set<string>): void {
    reason.delete(key);
    if (this.#read.has(key) || this.#kept.has(key) || this.#expected.has(key)) return;
    this.#released.add(key);
    this.context.gate.end(this.#wanted.get(key));
  }

  #forgetReleased(): void {
    for (const key of this.#released) this.#forget(key);
    this.#released.clear();
  }

  #forget(key: string): void {
    this.#wanted.delete(key);
    this.source.delete(key);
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

import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Collection, Sources } from '../../engine/collection.ts';
import { equal } from '../../engine/equal.ts';
import type { Graph } from '../../engine/graph.ts';
import { type ApiObject, resourceOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { backoffMs } from '../../kube/delays.ts';
import { hasCode, messageOf } from '../../kube/errors.ts';
import type { Leadership } from '../../kube/leader.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import { type IngressOptions, isServed } from '../../resources/ingress.ts';
import type { Kind, Resources } from '../../resources/kinds.ts';
import { splitKey } from '../../resources/object.ts';
import {
  type DesiredStatus,
  type OwnedStatus,
  parseStatusKey,
  statusKey,
  withoutDegraded,
} from '../../resources/status.ts';
import type { Cluster } from '../../sources/cluster/cluster.ts';
import { attribute, conditionPrefix, isSignedBy } from './attribution.ts';
import { type Author, mergeStatus, type StoredStatus } from './merge.ts';
import { orphanStatus } from './orphaned-listener-set.ts';
import { prune, type Schema, StatusSchemas } from './schema.ts';

export interface StatusWriterOptions {
  client: KubeClient;
  cluster: Pick<Cluster, 'mirror' | 'served' | 'watches'>;
  controllerName: string;
  leadership: Leadership;
  graph: Pick<Graph, 'onSettled'>;
  store: Sources<Resources>;
  statuses: Collection<DesiredStatus>;
  ingress?: IngressOptions;
  log: Logger;
  onWrite?(write: StatusWrite): void;
}

/** A write that has been tried, with the whole status as it was and as it was to be. */
export interface StatusWrite {
  kind: Kind;
  key: string;
  uid: string | undefined;
  version: string;
  resourceVersion: string;
  result: 'stored' | 'unchanged' | 'conflict' | 'failed';
  before: unknown;
  after: unknown;
}

/** The latest version of an object that the watch has delivered. */
interface Observed {
  kind: Kind;
  key: string;
  uid: string | undefined;
  generation: number | undefined;
  resourceVersion: string;
  /** As JSON, which takes a fraction of the memory. */
  status: string;
  lastWrite: Write | undefined;
}

interface Write {
  /** The `resourceVersion` that was its precondition. */
  guard: string;
  owned: OwnedStatus;
  /** Whether the object is known to have moved on from `guard`, so that an event is on its way. */
  superseded: boolean;
  /** How many times in a row this same part was stored, and then had to be written again. */
  repeats: number;
  at: number;
}

const NO_PARENTS: OwnedStatus = { shape: 'parents', parents: [] };
const NO_ANCESTORS: OwnedStatus = { shape: 'ancestors', ancestors: [] };

/** The kinds with a status, and our part of an object that is not ours. Without one, it is left as it is. */
const STATUS_KINDS = new Map<Kind, OwnedStatus | undefined>([
  ['GatewayClass', undefined],
  ['Gateway', undefined],
  ['Upstream', undefined],
  ['Script', undefined],
  ['Filter', undefined],
  ['ListenerSet', undefined],
  ['HTTPRoute', NO_PARENTS],
  ['GRPCRoute', NO_PARENTS],
  ['TLSRoute', NO_PARENTS],
  ['TCPRoute', NO_PARENTS],
  ['UDPRoute', NO_PARENTS],
  ['TrafficPolicy', NO_ANCESTORS],
  ['BackendTLSPolicy', NO_ANCESTORS],
  ['BackendPolicy', NO_ANCESTORS],
  ['XBackendTrafficPolicy', NO_ANCESTORS],
  ['XBackend', NO_ANCESTORS],
]);

const CONCURRENCY = 16;
const MAX_REPEAT_DELAY_MS = 30_000;
/** A Service is empty for a moment when its endpoints move between slices. Thousands of routes may name it. */
const DEGRADED_DEBOUNCE_MS = 2000;

/** Makes each object's status agree with our part of it, while we hold the Lease. */
export class StatusWriter {
  readonly #observed = new Map<string, Observed>();
  /** As of the last time that the graph settled: in between, the collection may hold intermediate results. */
  readonly #desired = new Map<string, DesiredStatus>();
  /** Objects that changed since then. For these, a missing desired status may only mean that it is not compiled yet. */
  readonly #uncompiled = new Set<string>();
  readonly #schemas: StatusSchemas;
  readonly #queue: WorkQueue;

  constructor(private readonly options: StatusWriterOptions) {
    const { client, cluster, leadership, graph, store, statuses, ingress, log } = options;
    this.#schemas = new StatusSchemas(client);
    this.#queue = new WorkQueue({
      concurrency: CONCURRENCY,
      work: (id) => this.#sync(id),
      urgent: (id) => isParent(this.#observed.get(id)?.kind),
      ownerOf: (id) => splitKey(parseStatusKey(id).key).namespace,
      failed: (object, error, failures) => {
        // A 404 or 422 is usually a deletion or an edit that the watch is about to show, so it gets a second or two.
        const level = failures === (hasCode(error, 404, 422) ? 5 : 1) ? 'warn' : 'debug';
        log[level]({ object, cause: messageOf(error) }, 'cannot write status; retrying');
      },
    });
    const published: Kind[] = ingress?.publishStatus ? ['Ingress'] : [];
    for (const kind of [...STATUS_KINDS.keys(), ...published]) {
      store[kind].observe((key) => this.#uncompiled.add(statusKey(kind, key)));
      cluster.mirror(kind, {
        put: (key, object) => this.#observe(kind, key, object),
        remove: (key) => this.#observed.delete(statusKey(kind, key)),
      });
    }
    const changes = statuses.feed();
    graph.onSettled(() => {
      for (const [id, desired] of changes()) {
        const waits = turnsDegraded(this.#desired.get(id), desired) && leadership.held();
        if (desired) this.#desired.set(id, desired);
        else this.#desired.delete(id);
        if (waits) this.#queue.addAfter(id, DEGRADED_DEBOUNCE_MS);
        else this.#enqueue(id);
      }
      for (const id of this.#uncompiled) this.#enqueue(id);
      this.#uncompiled.clear();
    });
    leadership.onAcquired(() => {
      for (const id of this.#observed.keys()) this.#enqueue(id);
    });
  }

  /** Resolves when no write is in flight. */
  stop(): Promise<void> {
    return this.#queue.stop();
  }

  #observe(kind: Kind, key: string, { metadata: { uid, generation, resourceVersion }, status }: ApiObject): void {
    const id = statusKey(kind, key);
    const lastWrite = this.#observed.get(id)?.lastWrite;
    // The same version again comes from a list, which may be for a new schema that keeps what the old one dropped.
    const kept = lastWrite?.guard === resourceVersion ? undefined : lastWrite;
    const json = JSON.stringify(status ?? null);
    this.#observed.set(id, { kind, key, uid, generation, resourceVersion, status: json, lastWrite: kept });
    if (!this.#uncompiled.has(id)) this.#enqueue(id);
  }

  #enqueue(id: string): void {
    if (this.options.leadership.held()) this.#queue.add(id);
  }

  async #sync(id: string): Promise<void> {
    const { cluster, leadership, controllerName } = this.options;
    const kind = this.#observed.get(id)?.kind;
    const served = kind && cluster.served(kind);
    if (!kind || !served) return;
    // Entries of routes and policies have had the same fields in every bundle, and their CRDs are large.
    const schema = isParent(kind) ? await this.#schemas.of(kind, served) : {};
    const observed = this.#observed.get(id);
    const owned = observed && this.#ownedStatusOf(id, observed);
    if (!observed || !owned || !leadership.held()) return;
    const author = { controllerName, prefix: conditionPrefix(kind, controllerName) };
    const change = changeOf(observed.status, attribute(kind, owned, controllerName), schema, author);
    if (!change) return;

    const { lastWrite, resourceVersion } = observed;
    const repeated = lastWrite !== undefined && equal(lastWrite.owned, owned);
    if (lastWrite?.guard === resourceVersion && (lastWrite.superseded || repeated)) return;
    // Back off if another controller keeps reverting our status, so that the two cannot flood the API server.
    const quietMs = performance.now() - (lastWrite?.at ?? 0);
    const repeats = repeated && quietMs < 2 * MAX_REPEAT_DELAY_MS ? lastWrite.repeats : 0;
    const waitMs = repeats > 1 ? backoffMs(repeats, MAX_REPEAT_DELAY_MS) - quietMs : 0;
    if (waitMs > 0) return this.#queue.addAfter(id, waitMs);

    const write = { kind, key: observed.key, uid: observed.uid, version: served.version, resourceVersion };
    const report = (result: StatusWrite['result']): void =>
      this.options.onWrite?.({ ...write, result, before: change.before.status, after: change.after.status });
    const result = await this.#write(observed, served.version, change).catch((error: unknown) => {
      report('failed');
      throw error;
    });
    report(result);
    const newest = this.#observed.get(id);
    if (!newest) return;
    newest.lastWrite = {
      guard: resourceVersion,
      owned,
      superseded: result !== 'unchanged',
      repeats: repeats + Number(result === 'stored'),
      at: performance.now(),
    };
  }

  /**
   * Only a part that was compiled from this very generation is written, under the guard of its `resourceVersion`.
   * So no newer `observedGeneration` is ever overwritten, while one that came with a restored backup is corrected.
   */
  #ownedStatusOf(id: string, observed: Observed): OwnedStatus | undefined {
    if (this.#uncompiled.has(id)) return undefined;
    const desired = this.#desired.get(id);
    if (!desired)
      return observed.kind === 'ListenerSet' ? this.#orphanStatusOf(observed) : STATUS_KINDS.get(observed.kind);
    if (observed.kind === 'Ingress' && !this.#isOurIngress(observed.key)) return undefined;
    return desired.uid === observed.uid && desired.generation === observed.generation ? desired.owned : undefined;
  }

  /** An annotation can give an Ingress to another class, and that does not change its generation. */
  #isOurIngress(key: string): boolean {
    const { store, ingress } = this.options;
    const latest = store.Ingress.peek(key);
    return latest !== undefined && ingress !== undefined && isServed(latest, ingress);
  }

  #orphanStatusOf({ key, status }: Observed): OwnedStatus | undefined {
    const { store, cluster, controllerName } = this.options;
    if (!isSignedBy(JSON.parse(status) ?? {}, controllerName)) return undefined;
    return orphanStatus(key, store, (namespace) => cluster.watches(namespace));
  }

  /** After a conflict, the watch brings the newer object, and that wakes us to merge again. */
  async #write(observed: Observed, version: string, change: Change): Promise<'stored' | 'unchanged' | 'conflict'> {
    const { kind, key, resourceVersion } = observed;
    const target = { ...resourceOf(kind, version), ...splitKey(key), subresource: 'status' };
    try {
      const reply = await this.options.client.patch<ApiObject>(target, resourceVersion, change.before, change.after);
      return reply.metadata.resourceVersion === resourceVersion ? 'unchanged' : 'stored';
    } catch (error) {
      // The patch is applied before its guard is checked, so one that no longer fits the object fails as invalid.
      const moved = this.#observed.get(statusKey(kind, key))?.resourceVersion !== resourceVersion;
      if (moved || hasCode(error, 409)) return 'conflict';
      throw error;
    }
  }
}

interface Change {
  before: { status?: unknown };
  after: { status: unknown };
}

function changeOf(json: string, owned: OwnedStatus, schema: Schema, author: Author): Change | undefined {
  const stored: StoredStatus | null = JSON.parse(json);
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const status = prune(mergeStatus(stored ?? {}, owned, now, author), schema);
  return equal(stored ?? {}, status) ? undefined : { before: stored ? { status: stored } : {}, after: { status } };
}

/** Whether nothing has changed, except that traffic has begun to fail. */
function turnsDegraded(before: DesiredStatus | undefined, after: DesiredStatus | undefined): boolean {
  return after !== undefined && equal(before, withoutDegraded(after));
}

/** These are few, and everything else waits for them, so they do not queue behind routes. */
function isParent(kind: Kind | undefined): boolean {
  return kind !== undefined && STATUS_KINDS.has(kind) && STATUS_KINDS.get(kind) === undefined;
}

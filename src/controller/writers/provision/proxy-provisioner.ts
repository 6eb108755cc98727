import type { Collection, Source } from '../../engine/collection.ts';
import { equal } from '../../engine/equal.ts';
import type { ApiObject, ApiResource } from '../../kube/api.ts';
import { hasCode, isOutage, messageOf } from '../../kube/errors.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import {
  PROXY_KINDS,
  PROXY_SELECTOR,
  type ProxyIntent,
  type ProxyKind,
  type ProxyObject,
} from '../../resources/dedicated-proxy.ts';
import { ANNOTATIONS, dedicatedKey, generatedFor } from '../../resources/generated.ts';
import { objectKey } from '../../resources/object.ts';
import {
  deleteUnchanged,
  MAX_REFUSAL_LENGTH,
  notOurs,
  STALE_VIEW_RETRY_MS,
  settledCopy,
  viewOf,
  type WriterContext,
} from './writing.ts';

export interface ProxyProvisionerOptions extends WriterContext {
  proxies: Collection<ProxyIntent>;
  /** Receives why a Gateway's proxies cannot be written or started, by its key. */
  refusals: Source<string>;
}

interface LiveObject extends ApiObject {
  spec?: { replicas?: number };
  status?: { conditions?: { type: string; status: string; message?: string }[] };
}

/** What is kept of an object that we generated. */
interface Seen extends ApiObject {
  replicas?: number;
  /** Why a Deployment cannot create its Pods, such as a quota. */
  failure?: string;
}

/** Another controller may answer each of our writes with its own. */
const REVERT_INTERVAL_MS = 2000;

const RESOURCES: Record<ProxyKind, ApiResource> = {
  ServiceAccount: { group: '', version: 'v1', plural: 'serviceaccounts' },
  ConfigMap: { group: '', version: 'v1', plural: 'configmaps' },
  Deployment: { group: 'apps', version: 'v1', plural: 'deployments' },
  DaemonSet: { group: 'apps', version: 'v1', plural: 'daemonsets' },
  HorizontalPodAutoscaler: { group: 'autoscaling', version: 'v2', plural: 'horizontalpodautoscalers' },
  PodDisruptionBudget: { group: 'policy', version: 'v1', plural: 'poddisruptionbudgets' },
};

/** Keeps the objects that run each Gateway's own proxies, while we hold the Lease. Its work is by the Gateway's key. */
export class ProxyProvisioner {
  /** These two are by kind and the object's key. */
  readonly #live = new Map<string, Seen>();
  readonly #applied = new Map<string, { desired: ProxyObject; revision: unknown; at: number }>();
  readonly #desired: ReadonlyMap<string, ProxyIntent>;
  readonly #queue: WorkQueue;

  constructor(private readonly options: ProxyProvisionerOptions) {
    const { cluster, leadership, graph, proxies, refusals, log } = options;
    this.#queue = new WorkQueue({
      concurrency: 4,
      work: (gateway) =>
        this.#sync(gateway).catch((error) =>
          hasCode(error, 409) ? this.#queue.addAfter(gateway, STALE_VIEW_RETRY_MS) : Promise.reject(error),
        ),
      failed: (gateway, error) => {
        const cause = messageOf(error);
        log.warn({ gateway, cause }, "cannot write a Gateway's proxies; retrying");
        if (!isOutage(error))
          refusals.set(gateway, `Its proxies cannot be written: ${cause.slice(0, MAX_REFUSAL_LENGTH)}`);
      },
    });
    for (const kind of PROXY_KINDS) {
      cluster.watch<LiveObject>(RESOURCES[kind], PROXY_SELECTOR, {
        put: (key, object) => this.#observe(`${kind}/${key}`, object),
        remove: (key) => this.#observe(`${kind}/${key}`, undefined),
      });
    }
    this.#desired = settledCopy(graph, proxies, (gateway) => this.#queue.add(gateway));
    leadership.onAcquired(() => {
      const existing = [...this.#live.values()].flatMap((object) => this.#gatewayOf(object) ?? []);
      for (const gateway of [...this.#desired.keys(), ...existing]) this.#queue.add(gateway);
    });
  }

  /** Resolves when no write is in flight. */
  stop(): Promise<void> {
    return this.#queue.stop();
  }

  #observe(id: string, object: LiveObject | undefined): void {
    const before = this.#live.get(id);
    const gateway = object && this.#gatewayOf(object);
    if (object && gateway) {
      this.#live.set(id, seen(object));
    } else {
      this.#live.delete(id);
      this.#applied.delete(id);
    }
    const affected = gateway ?? (before && this.#gatewayOf(before));
    if (affected) this.#queue.add(affected);
  }

  #gatewayOf({ metadata }: ApiObject): string | undefined {
    const gateway = generatedFor(metadata, this.options.controllerName);
    return gateway !== undefined && objectKey(metadata) === dedicatedKey(gateway) ? gateway : undefined;
  }

  /** The first failure ends it, so no workload is written before its ServiceAccount is known to be ours. */
  async #sync(gateway: string): Promise<void> {
    const { leadership, refusals } = this.options;
    const key = dedicatedKey(gateway);
    for (const kind of PROXY_KINDS) {
      if (!leadership.held()) return;
      const intent = this.#desired.get(gateway);
      const desired = intent?.[kind];
      if (!desired) await this.#delete(gateway, kind);
      else if (desired !== 'retained')
        await this.#apply(gateway, kind, desired, intent.HorizontalPodAutoscaler !== undefined);
    }
    const failure = this.#live.get(`Deployment/${key}`)?.failure;
    if (failure) refusals.set(gateway, `Deployment ${key} cannot create Pods: ${failure}`);
    else refusals.delete(gateway);
  }

  /** Server-side apply removes what we no longer set, and leaves what other tools set. */
  async #apply(gateway: string, kind: ProxyKind, desired: ProxyObject, autoscaled: boolean): Promise<void> {
    const id = `${kind}/${objectKey(desired.metadata)}`;
    const watched = this.#live.get(id);
    const applied = this.#applied.get(id);
    if (watched && applied && equal(applied.desired, desired)) {
      if (equal(applied.revision, revisionOf(watched))) return;
      const wait = applied.at + REVERT_INTERVAL_MS - performance.now();
      if (wait > 0) return this.#queue.addAfter(gateway, wait);
    }

    const { namespace, name } = desired.metadata;
    const { group, version } = RESOURCES[kind];
    const target = { ...RESOURCES[kind], namespace, name };
    const live = watched ?? (await this.#find(gateway, kind, desired));
    // Leaving `replicas` out would reset it to 1, unless the autoscaler had changed it before.
    const replicas = autoscaled && kind === 'Deployment' ? live?.replicas : undefined;
    const body = {
      apiVersion: group ? `${group}/${version}` : version,
      kind,
      ...desired,
      metadata: { ...desired.metadata, resourceVersion: live?.metadata.resourceVersion },
      spec: replicas ? { ...desired.spec, replicas } : desired.spec,
    };
    const result = await this.options.client.apply<LiveObject>(target, body);
    this.#applied.set(id, { desired, revision: revisionOf(result), at: performance.now() });
    if (!live) this.options.log.info({ gateway, kind, name }, "created an object for a Gateway's proxies");
  }

  /** The watches see only objects with our labels, and applying would take over any other of the same name. */
  async #find(
    gateway: string,
    kind: ProxyKind,
    { metadata: { namespace, name } }: ProxyObject,
  ): Promise<Seen | undefined> {
    let found: LiveObject;
    try {
      found = await this.options.client.call<LiveObject>('get', { ...RESOURCES[kind], namespace, name });
    } catch (error) {
      if (hasCode(error, 404)) return undefined;
      throw error;
    }
    if (this.#gatewayOf(found) === gateway) return seen(found);
    const madeFor = found.metadata.annotations?.[ANNOTATIONS.gateway];
    throw new Error(`${kind} ${namespace}/${name} ${notOurs(madeFor, gateway, this.options.controllerName)}`);
  }

  async #delete(gateway: string, kind: ProxyKind): Promise<void> {
    const { client, log } = this.options;
    const live = this.#live.get(`${kind}/${dedicatedKey(gateway)}`);
    if (!live || live.metadata.deletionTimestamp) return;
    const view = viewOf(this.options, gateway);
    if (view === 'stale') this.#queue.addAfter(gateway, STALE_VIEW_RETRY_MS);
    if (view === 'current' && (await deleteUnchanged(client, RESOURCES[kind], live))) {
      log.info({ gateway, kind, name: live.metadata.name }, "deleted an object of a Gateway's proxies");
    }
  }
}

function seen({ metadata, spec, status }: LiveObject): Seen {
  const { namespace, name, uid, generation, resourceVersion, deletionTimestamp, labels, annotations } = metadata;
  const failure = status?.conditions?.find((it) => it.type === 'ReplicaFailure' && it.status === 'True')?.message;
  return {
    metadata: { namespace, name, uid, generation, resourceVersion, deletionTimestamp, labels, annotations },
    replicas: spec?.replicas,
    // The Pod's generated name differs on each attempt, and would cause a status write each time.
    failure: failure?.replace(/^pods "[^"]*" is /, '').slice(0, MAX_REFUSAL_LENGTH),
  };
}

/** Changes when somebody edits the object, but not with its status, if its kind has a generation. */
function revisionOf({ metadata: { generation, resourceVersion, labels, annotations } }: ApiObject): unknown {
  return { version: generation ?? resourceVersion, labels, annotations };
}

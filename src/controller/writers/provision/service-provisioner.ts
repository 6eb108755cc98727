import { MAX_TIMER_MS } from '../../../base/duration.ts';
import type { Collection, Source } from '../../engine/collection.ts';
import { equal } from '../../engine/equal.ts';
import { resourceOf } from '../../kube/api.ts';
import { hasCode, isOutage, messageOf } from '../../kube/errors.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import type { DesiredService, RetainedService, ServiceIntent } from '../../resources/gateway-service.ts';
import { ANNOTATIONS, dedicatedKey, generatedFor, sharedServiceName } from '../../resources/generated.ts';
import { objectKey } from '../../resources/object.ts';
import { ReleasedAddresses } from './released-addresses.ts';
import { type LiveService, mergeService, retainService, type ServiceFields } from './service.ts';
import { TargetPorts } from './target-ports.ts';
import {
  deleteUnchanged,
  MAX_REFUSAL_LENGTH,
  notOurs,
  STALE_VIEW_RETRY_MS,
  settledCopy,
  viewOf,
  type WriterContext,
} from './writing.ts';

export interface ServiceProvisionerOptions extends WriterContext {
  services: Collection<ServiceIntent>;
  /** Receives the error of each Service that cannot be written, by its key. */
  refusals: Source<string>;
  namespace: string;
  /** Selects Headgate's Pods. */
  selector: Record<string, string>;
  /** Ports that the process listens on for itself. */
  ownPorts: readonly number[];
  /** Whether the Services of dedicated proxies are ours to write. */
  dedicated: boolean;
}

interface Generated {
  gateway: string;
  service: LiveService;
}

const SERVICES = resourceOf('Service');

/** Keeps each Gateway's Service, while we hold the Lease. Everything is by the Service's key. */
export class ServiceProvisioner {
  readonly #live = new Map<string, Generated>();
  /** Every other Service, and the Gateway that its annotation names. */
  readonly #foreign = new Map<string, string | undefined>();
  /** Services that have gone, and whose addresses may still be in their Gateway's status. */
  readonly #released = new Map<string, Generated>();
  /** Services that the reconciler has not seen as they are now. Their intents may be about to appear. */
  readonly #unsettled = new Set<string>();
  readonly #desired: ReadonlyMap<string, ServiceIntent>;
  readonly #addresses: ReleasedAddresses;
  readonly #ports: TargetPorts;
  readonly #queue: WorkQueue;

  constructor(private readonly options: ServiceProvisionerOptions) {
    const { cluster, leadership, graph, services, refusals, log } = options;
    this.#ports = new TargetPorts(options.ownPorts);
    this.#addresses = new ReleasedAddresses(options);
    this.#queue = new WorkQueue({
      concurrency: 4,
      work: (key) =>
        this.#sync(key).then(
          () => refusals.delete(key),
          // A watch is behind. That of Services wakes us sooner, but that of Gateways does not.
          (error) => (hasCode(error, 409) ? this.#queue.addAfter(key, STALE_VIEW_RETRY_MS) : Promise.reject(error)),
        ),
      failed: (key, error) => {
        const desired = this.#desired.get(key);
        const gateway = desired && 'annotations' in desired ? desired.annotations[ANNOTATIONS.gateway] : undefined;
        log.warn({ service: key, gateway, cause: messageOf(error) }, "cannot write a Gateway's Service; retrying");
        if (!isOutage(error)) refusals.set(key, withoutDryRunName(messageOf(error)).slice(0, MAX_REFUSAL_LENGTH));
      },
    });
    cluster.mirror<LiveService>('Service', {
      put: (key, service) => this.#observe(key, service),
      remove: (key) => this.#observe(key, undefined),
    });
    this.#desired = settledCopy(graph, services, (key) => this.#queue.add(key));
    graph.onSettled(() => {
      for (const key of this.#unsettled) this.#queue.add(key);
      this.#unsettled.clear();
    });
    leadership.onAcquired(() => {
      for (const key of [...this.#desired.keys(), ...this.#live.keys()]) this.#queue.add(key);
    });
  }

  /** Resolves when no write is in flight. */
  stop(): Promise<void> {
    return this.#queue.stop();
  }

  #observe(key: string, service: LiveService | undefined): void {
    const before = this.#live.get(key);
    const after = service && this.#ifGenerated(key, service);
    if (service && !after) this.#foreign.set(key, service.metadata.annotations?.[ANNOTATIONS.gateway]);
    else this.#foreign.delete(key);
    if (after) this.#live.set(key, after);
    else this.#live.delete(key);
    if (before && !service && this.options.leadership.held()) this.#released.set(key, before);
    if (!before && !after && !this.#desired.has(key)) return;

    const [sharedBefore, sharedAfter] = [before, after].map((it) =>
      it && key !== dedicatedKey(it.gateway) ? it.service : undefined,
    );
    for (const affected of [key, ...this.#ports.update(key, sharedBefore, sharedAfter)]) this.#unsettled.add(affected);
    this.options.graph.schedule();
  }

  /** Anybody can put our marks on a Service, so they count only at the one key where we would have put it. */
  #ifGenerated(key: string, service: LiveService): Generated | undefined {
    const { controllerName, namespace, dedicated } = this.options;
    const gateway = generatedFor(service.metadata, controllerName);
    if (gateway === undefined) return undefined;
    const shared = key === objectKey({ namespace, name: sharedServiceName(gateway) });
    return shared || (dedicated && key === dedicatedKey(gateway)) ? { gateway, service } : undefined;
  }

  async #sync(key: string): Promise<void> {
    if (!this.options.leadership.held() || this.#unsettled.has(key)) return;
    const desired = this.#desired.get(key);
    const released = this.#released.get(key);
    if (released && !desired) await this.#addresses.withdraw(released.gateway, released.service);
    this.#released.delete(key);

    const live = this.#live.get(key);
    if (!live) return desired && !('retained' in desired) ? this.#create(key, desired) : undefined;
    const { service } = live;
    // Its load balancer is being released. The name is free when that is done.
    if (service.metadata.deletionTimestamp) return;
    if (!desired) return this.#deleteOrphan(key, live);
    if ('retained' in desired) return this.#retain(key, live, desired);
    if (desired.clusterIP && desired.clusterIP !== service.spec.clusterIP) return this.#replace(service, desired);
    return this.#patch(service, this.#merge(service, desired));
  }

  #merge(live: LiveService | undefined, desired: DesiredService): ServiceFields {
    const { dedicated, ports } = desired;
    const targetPorts = dedicated ? ports.map(({ port }) => port) : this.#ports.assign(desired, live);
    return mergeService(live, desired, dedicated?.selector ?? this.options.selector, targetPorts);
  }

  async #create(key: string, desired: DesiredService): Promise<void> {
    const { client, controllerName, log } = this.options;
    const gateway = desired.annotations[ANNOTATIONS.gateway];
    if (this.#foreign.has(key))
      throw new Error(`a Service of that name ${notOurs(this.#foreign.get(key), gateway, controllerName)}`);
    const { namespace, name } = desired;
    const { metadata, spec } = this.#merge(undefined, desired);
    await client.call('create', { ...SERVICES, namespace }, { body: { metadata: { ...metadata, name }, spec } });
    log.info({ service: key, gateway }, 'created a Service');
  }

  async #patch({ metadata, spec }: LiveService, after: ServiceFields): Promise<void> {
    const before = { metadata, spec };
    if (equal(before, after)) return;
    const { namespace, name, resourceVersion } = metadata;
    await this.options.client.patch({ ...SERVICES, namespace, name }, resourceVersion, before, after);
  }

  /** The deadline is stored on the Service, so that a new leader neither forgets it nor starts it again. */
  async #retain(key: string, live: Generated, { replacement }: RetainedService): Promise<void> {
    const { service } = live;
    const stored = service.metadata.annotations?.[ANNOTATIONS.retireAfter];
    if (!replacement?.ready) return this.#patch(service, retainService(service, replacement ? undefined : stored));
    const left = Date.parse(stored ?? '') - Date.now();
    if (Number.isNaN(left)) {
      const deadline = new Date(Date.now() + replacement.overlapMs).toISOString();
      return this.#patch(service, retainService(service, deadline));
    }
    if (left > 0) return this.#queue.addAfter(key, Math.min(left, MAX_TIMER_MS));
    return this.#deleteOrphan(key, live);
  }

  /** A cluster address cannot be changed. A dry run comes first, so that a mistyped one does not cost the old one. */
  async #replace(live: LiveService, desired: DesiredService): Promise<void> {
    const { client, leadership } = this.options;
    const spec = {
      clusterIP: desired.clusterIP,
      ports: desired.ports.map(({ name, port, protocol }) => ({ name, port, protocol })),
    };
    const body = { metadata: { generateName: 'headgate-' }, spec };
    try {
      await client.call('create', { ...SERVICES, namespace: desired.namespace }, { body, query: { dryRun: 'All' } });
    } catch (error) {
      if (leadership.held()) await this.#patch(live, this.#merge(live, desired));
      throw error;
    }
    await this.#delete(live);
  }

  async #deleteOrphan(key: string, { gateway, service }: Generated): Promise<void> {
    const view = viewOf(this.options, gateway);
    if (view === 'stale') this.#queue.addAfter(key, STALE_VIEW_RETRY_MS);
    if (view !== 'current')
      return this.#patch(service, retainService(service, service.metadata.annotations?.[ANNOTATIONS.retireAfter]));
    const intent = this.#desired.get(key);
    await this.#addresses.withdraw(gateway, service);
    // The Gateway may have come back during that call.
    if (this.#desired.get(key) === intent) await this.#delete(service);
  }

  async #delete(service: LiveService): Promise<void> {
    const { client, leadership, log } = this.options;
    if (leadership.held() && (await deleteUnchanged(client, SERVICES, service))) {
      log.info({ service: objectKey(service.metadata) }, 'deleted a Service');
    }
  }
}

/** The generated name differs on each attempt, and would cause a status write each time. */
function withoutDryRunName(message: string): string {
  return message.replace(/ "headgate-\w{5}"/, '');
}

import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Collection, Source } from '../../engine/collection.ts';
import { equal } from '../../engine/equal.ts';
import type { Graph } from '../../engine/graph.ts';
import { resourceOf, type Target } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode, isOutage, messageOf } from '../../kube/errors.ts';
import type { Leadership } from '../../kube/leader.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import { type DesiredService, GATEWAY_ANNOTATION, type ServiceIntent } from '../../resources/gateway-service.ts';
import { splitKey } from '../../resources/object.ts';
import type { Cluster } from '../../sources/cluster/cluster.ts';
import { isGenerated, type LiveService, mergeService } from './service.ts';
import { TargetPorts } from './target-ports.ts';

export interface ProvisionerOptions {
  client: KubeClient;
  cluster: Pick<Cluster, 'mirror' | 'healthy'>;
  /** Must not be held before the graph has first settled, or every Service would look like an orphan. */
  leadership: Leadership;
  graph: Graph;
  services: Collection<ServiceIntent>;
  /** Receives the error of each Service that cannot be written, by name. */
  refusals: Source<string>;
  namespace: string;
  /** Selects Headgate's Pods. */
  selector: Record<string, string>;
  /** Ports that the process listens on for itself. */
  ownPorts: readonly number[];
  log: Logger;
}

const STALE_VIEW_RETRY_MS = 1000;
const MAX_REFUSAL_LENGTH = 500;

/** Keeps one Service for each Gateway, while we hold the Lease. */
export class Provisioner {
  /** Every Service in our namespace, by name. */
  readonly #live = new Map<string, LiveService>();
  /** As of the last time that the graph settled. */
  readonly #desired = new Map<string, ServiceIntent>();
  readonly #ports: TargetPorts;
  readonly #queue: WorkQueue;
  readonly #services: Target;

  constructor(private readonly options: ProvisionerOptions) {
    const { cluster, leadership, graph, services, refusals, namespace, log } = options;
    this.#ports = new TargetPorts(options.ownPorts);
    this.#services = { ...resourceOf('Service'), namespace };
    this.#queue = new WorkQueue({
      concurrency: 4,
      // After a conflict, the watch brings the newer Service, and that wakes us again.
      work: (name) =>
        this.#sync(name).then(
          () => refusals.delete(name),
          (error) => (hasCode(error, 409) ? undefined : Promise.reject(error)),
        ),
      failed: (name, error) => {
        const desired = this.#desired.get(name);
        const gateway = desired && 'annotations' in desired ? desired.annotations[GATEWAY_ANNOTATION] : undefined;
        log.warn({ service: name, gateway, cause: messageOf(error) }, "cannot write a Gateway's Service; retrying");
        if (!isOutage(error)) refusals.set(name, withoutDryRunName(messageOf(error)).slice(0, MAX_REFUSAL_LENGTH));
      },
    });
    cluster.mirror<LiveService>('Service', {
      put: (key, service) => this.#observe(key, service),
      remove: (key) => this.#observe(key, undefined),
    });
    const changes = services.feed();
    graph.onSettled(() => {
      for (const [name, desired] of changes()) {
        if (desired) this.#desired.set(name, desired);
        else this.#desired.delete(name);
        this.#queue.add(name);
      }
    });
    leadership.onAcquired(() => {
      for (const name of [...this.#desired.keys(), ...this.#live.keys()]) this.#queue.add(name);
    });
  }

  /** Resolves when no write is in flight. */
  stop(): Promise<void> {
    return this.#queue.stop();
  }

  #observe(key: string, service: LiveService | undefined): void {
    const { namespace, name } = splitKey(key);
    if (namespace !== this.options.namespace) return;
    const conflicting = this.#ports.update(name, ifGenerated(this.#live.get(name)), ifGenerated(service));
    if (service) this.#live.set(name, service);
    else this.#live.delete(name);
    for (const affected of [name, ...conflicting]) this.#queue.add(affected);
  }

  async #sync(name: string): Promise<void> {
    if (!this.options.leadership.held()) return;
    const desired = this.#desired.get(name);
    if (desired && 'retained' in desired) return;
    const live = this.#live.get(name);
    if (!live) return desired && this.#create(desired);
    if (!isGenerated(live)) {
      if (desired) throw new Error('a Service of that name exists and is not ours; delete it');
      return;
    }
    // Its load balancer is being released. The name is free when that is done.
    if (live.metadata.deletionTimestamp) return;
    if (!desired) return this.#deleteOrphan(live);
    if (desired.clusterIP && desired.clusterIP !== live.spec.clusterIP) return this.#replace(live, desired);
    return this.#update(live, desired);
  }

  async #create(desired: DesiredService): Promise<void> {
    const { client, selector, log } = this.options;
    const { metadata, spec } = mergeService(undefined, desired, selector, this.#ports.assign(desired, undefined));
    await client.call('create', this.#services, { body: { metadata: { ...metadata, name: desired.name }, spec } });
    log.info({ service: desired.name, gateway: desired.annotations[GATEWAY_ANNOTATION] }, 'created a Service');
  }

  async #update(live: LiveService, desired: DesiredService): Promise<void> {
    const { client, selector } = this.options;
    const before = { metadata: live.metadata, spec: live.spec };
    const after = mergeService(live, desired, selector, this.#ports.assign(desired, live));
    if (equal(before, after)) return;
    await client.patch({ ...this.#services, name: desired.name }, live.metadata.resourceVersion, before, after);
  }

  /** A cluster address cannot be changed. A dry run comes first, so that a mistyped one does not cost the old one. */
  async #replace(live: LiveService, desired: DesiredService): Promise<void> {
    const spec = { clusterIP: desired.clusterIP, ports: desired.ports };
    const body = { metadata: { generateName: 'headgate-' }, spec };
    try {
      await this.options.client.call('create', this.#services, { body, query: { dryRun: 'All' } });
    } catch (error) {
      if (this.options.leadership.held()) await this.#update(live, desired);
      throw error;
    }
    if (this.options.leadership.held()) await this.#delete(live);
  }

  /** A released address may be lost for good, so delete only while the Gateway and GatewayClass watches are current. */
  async #deleteOrphan(live: LiveService): Promise<void> {
    const { cluster } = this.options;
    if (cluster.healthy('Gateway') && cluster.healthy('GatewayClass')) return this.#delete(live);
    this.#queue.addAfter(live.metadata.name, STALE_VIEW_RETRY_MS);
  }

  async #delete({ metadata: { name, uid, resourceVersion } }: LiveService): Promise<void> {
    const body = { preconditions: { uid, resourceVersion } };
    try {
      await this.options.client.call('delete', { ...this.#services, name }, { body });
      this.options.log.info({ service: name }, 'deleted a Service');
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
  }
}

/** The generated name differs on each attempt, and would cause a status write each time. */
function withoutDryRunName(message: string): string {
  return message.replace(/ "headgate-\w{5}"/, '');
}

function ifGenerated(service: LiveService | undefined): LiveService | undefined {
  return service && isGenerated(service) ? service : undefined;
}

import type { Logger } from '../../base/telemetry/logger.ts';
import { equal } from '../engine/equal.ts';
import type { Target } from './api.ts';
import type { KubeClient } from './client.ts';
import { InterruptibleSleep } from './delays.ts';
import { hasCode, messageOf, retryAfterMs } from './errors.ts';
import { Informer } from './informer.ts';
import { LEASES, type Lease } from './lease.ts';

/** What a writer needs to know of the election. */
export interface Leadership {
  /** Ask just before each write, with no `await` in between. */
  held(): boolean;
  /** Called each time that `held` turns true. */
  onAcquired(listener: () => void): void;
}

export interface ElectionOptions {
  namespace: string;
  name: string;
  identity: string;
  /** Set on the Lease while we hold it. */
  annotations?: Readonly<Record<string, string>>;
  /** How long the others wait for a holder that has stopped renewing. */
  leaseSeconds?: number;
}

/** Leader election on a Lease. Clocks are never compared between machines: each replica times its own observations. */
export class LeaderElection implements Leadership {
  readonly #listeners: (() => void)[] = [];
  readonly #pause = new InterruptibleSleep();
  readonly #leases: Target;
  readonly #leaseSeconds: number;
  readonly #roundMs: number;
  readonly #informer: Informer;
  /** The Lease as last read, and when we first saw that version. */
  #seen: { lease: Lease; at: number } | undefined;
  #heldUntil = 0;
  #running: Promise<void> | undefined;
  #stopped = false;

  constructor(
    private readonly client: KubeClient,
    private readonly options: ElectionOptions,
    private readonly log: Logger,
  ) {
    this.#leases = { ...LEASES, namespace: options.namespace };
    this.#leaseSeconds = options.leaseSeconds ?? 15;
    this.#roundMs = (this.#leaseSeconds * 1000) / 7.5;
    // The watch only starts the next round early when the holder releases the Lease. Correctness does not depend on it.
    const put = (_key: string, lease: Lease): void => {
      if (!lease.spec?.holderIdentity) this.#pause.interrupt();
    };
    this.#informer = new Informer(client, { put, remove() {} }, log, {
      fieldSelector: `metadata.name=${options.name}`,
    });
  }

  /** The monotonic clock advances while the process is paused, so this turns false without waiting for a timer. */
  held(): boolean {
    return !this.#stopped && performance.now() < this.#heldUntil;
  }

  onAcquired(listener: () => void): void {
    this.#listeners.push(listener);
  }

  start(): void {
    if (this.#running || this.#stopped) return;
    this.#informer.follow(this.#leases);
    this.#running = this.#run();
  }

  /** Releases the Lease, so that another replica need not wait for it to expire. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#informer.stop();
    this.#pause.interrupt();
    await this.#running;
    try {
      await this.#release(this.#seen?.lease).catch(async (error) => {
        // It was edited, or the reply to our last renewal was lost.
        if (!hasCode(error, 409)) throw error;
        await this.#release(await this.#read());
      });
    } catch (error) {
      this.log.warn({ cause: messageOf(error) }, 'cannot release the Lease; it will run out');
    }
  }

  async #release(lease: Lease | undefined): Promise<void> {
    if (lease?.spec?.holderIdentity !== this.options.identity) return;
    await this.#call('update', { ...lease, spec: { ...lease.spec, holderIdentity: undefined } });
    this.log.info('released the Lease');
  }

  async #run(): Promise<void> {
    let leading = false;
    let reported: string | undefined;
    while (!this.#stopped) {
      let delay = this.#roundMs;
      try {
        delay = await this.#round();
        reported = undefined;
      } catch (error) {
        delay = Math.max(delay, retryAfterMs(error));
        if (reported !== messageOf(error)) this.log.warn({ cause: messageOf(error) }, 'cannot use the Lease; retrying');
        reported = messageOf(error);
      }
      if (leading && !this.held() && !this.#stopped) this.log.warn('lost the Lease; writing nothing');
      leading = this.held();
      await this.#pause.sleep(delay);
    }
  }

  /** Resolves to the time until the next round. */
  async #round(): Promise<number> {
    if (this.held() && (await this.#claim(this.#seen?.lease))) return this.#roundMs;
    const lease = await this.#read();
    const waitMs = this.#othersTermMs();
    if (waitMs > 0) return Math.min(waitMs, this.#roundMs);
    // The loser of a race must learn the winner's term now, or a deletion of the Lease would let both lead.
    if (!(await this.#claim(lease))) await this.#read();
    return this.#roundMs;
  }

  /** Steps down if another holds the Lease. */
  async #read(): Promise<Lease | undefined> {
    const lease = await this.#call('get').catch((error) => {
      if (!hasCode(error, 404)) throw error;
      return undefined;
    });
    if (lease) this.#see(lease);
    if (this.#othersTermMs() > 0) this.#heldUntil = 0;
    return lease;
  }

  /** What is left of another holder's term. Deleting the Lease does not end it, as its holder may not know yet. */
  #othersTermMs(): number {
    const spec = this.#seen?.lease.spec;
    if (!this.#seen || !spec?.holderIdentity || spec.holderIdentity === this.options.identity) return 0;
    return this.#seen.at + (spec.leaseDurationSeconds ?? this.#leaseSeconds) * 1000 - performance.now();
  }

  /** Takes or renews the Lease. Resolves to false if somebody changed it first. */
  async #claim(lease: Lease | undefined): Promise<boolean> {
    const { identity, name } = this.options;
    const sentAt = performance.now();
    // The field is a MicroTime, and the API server insists on all six decimals.
    const now = new Date().toISOString().replace('Z', '000Z');
    const takeOver = lease?.spec?.holderIdentity !== identity && {
      acquireTime: now,
      leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1,
    };
    const term = { holderIdentity: identity, leaseDurationSeconds: this.#leaseSeconds, renewTime: now };
    const annotations = { ...lease?.metadata.annotations, ...this.options.annotations };
    const body = {
      metadata: { ...lease?.metadata, name, annotations },
      spec: { ...lease?.spec, ...takeOver, ...term },
    };
    try {
      this.#see(await this.#call(lease ? 'update' : 'create', body));
    } catch (error) {
      if (hasCode(error, 409) || (lease && hasCode(error, 404))) return false;
      throw error;
    }
    const heldBefore = this.held();
    // The last third of the term is a margin for writes in flight.
    this.#heldUntil = sentAt + (this.#leaseSeconds * 1000 * 2) / 3;
    if (!heldBefore && this.held()) {
      this.log.info({ identity }, 'acquired the Lease');
      for (const listener of this.#listeners) listener();
    }
    return true;
  }

  /** The whole Lease is compared, because a restored etcd reuses resourceVersions. */
  #see(lease: Lease): void {
    if (equal(lease, this.#seen?.lease)) return;
    this.#seen = { lease, at: performance.now() };
  }

  #call(verb: 'get' | 'create' | 'update', body?: object): Promise<Lease> {
    const target = verb === 'create' ? this.#leases : { ...this.#leases, name: this.options.name };
    return this.client.call(verb, target, { body, idleMs: 2 * this.#roundMs });
  }
}

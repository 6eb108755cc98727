// Two installs with one controller name would duplicate every load balancer, and overwrite each other's status. Their
// Leases have one name, in different namespaces, and show which install came first.
import type { Logger } from '../../base/telemetry/logger.ts';
import type { KubeClient } from './client.ts';
import { backoffMs, InterruptibleSleep } from './delays.ts';
import { hasCode, messageOf, retryAfterMs } from './errors.ts';
import { LEASES, type Lease, leaseName } from './lease.ts';

/** The uid of the install's ServiceAccount. It tells a reinstall from a restart, since an uninstall leaves the Lease. */
const ACCOUNT_ANNOTATION = 'headgate.dev/service-account-uid';
/** When an install began, if that was after its Lease's creation. An earlier time is ignored, so none can be forged. */
const INSTALLED_ANNOTATION = 'headgate.dev/installed-at';

/** An install that has run for this long gives way to nobody. */
const ESTABLISHED_MS = 3_600_000;
const MAX_BACKOFF_MS = 10_000;

export interface InstallGuardOptions {
  namespace: string;
  controllerName: string;
  accountUid: string | undefined;
  /** How long after its last renewal a Lease may belong to an install whose Pods are restarting. */
  graceMs?: number;
  /** Between two looks at such a Lease. */
  pollMs?: number;
}

/** Keeps a newcomer from running beside an earlier install with the same controller name. It only lists Leases. */
export class InstallGuard {
  /** For our Lease. `admit` fills them. */
  readonly annotations: Record<string, string> = {};
  readonly #pause = new InterruptibleSleep();
  readonly #graceMs: number;
  readonly #pollMs: number;
  #done = false;
  #mayList = false;

  constructor(
    private readonly client: KubeClient,
    private readonly options: InstallGuardOptions,
    private readonly log: Logger,
  ) {
    this.#graceMs = options.graceMs ?? 30_000;
    this.#pollMs = options.pollMs ?? 1000;
  }

  /** Rejects, with the cause and the fix, if an earlier install is live. Write nothing until it resolves. */
  async admit(): Promise<void> {
    const { accountUid } = this.options;
    if (accountUid) this.annotations[ACCOUNT_ANNOTATION] = accountUid;
    const leases = await this.#list();
    if (this.#done) return;
    if (!this.#ownOf(leases)) this.annotations[INSTALLED_ANNOTATION] = new Date().toISOString();
    const conflict = await this.#conflict(leases);
    if (conflict) throw new Error(conflict);
  }

  /**
   * Two installs may start at once, or a newcomer while the earlier one is down. So the check is repeated until we are
   * established. Resolves to the conflict, or to nothing once there can be none.
   */
  async monitor(): Promise<string | undefined> {
    while (!this.#done) {
      await this.#pause.sleep(10 * this.#pollMs);
      const conflict = await this.#conflict(await this.#list());
      if (conflict) return conflict;
    }
    return undefined;
  }

  stop(): void {
    this.#done = true;
    this.#pause.interrupt();
  }

  /** Only a renewal that we see counts as a sign of life. Clocks merely decide how long to wait for one. */
  async #conflict(first: Lease[]): Promise<string | undefined> {
    const renewals = new Map(first.map((lease) => [lease.metadata.uid, renewedAt(lease)]));
    const deadline = performance.now() + this.#graceMs;
    for (let leases = first; !this.#done; leases = await this.#list()) {
      const own = this.#ownOf(leases);
      if (own && isEstablished(own)) this.#done = true;
      if (this.#done) break;
      const earlier = leases.filter((it) => !this.#isHere(it) && (!own || isEarlier(it, own)));
      const live = earlier.find((it) => it.spec?.holderIdentity && renewals.get(it.metadata.uid) !== renewedAt(it));
      if (live) return this.#describe(live);
      const recent = earlier.find((it) => Date.now() - renewedAt(it) < this.#graceMs);
      if (!recent || performance.now() > deadline) break;
      const { namespace } = recent.metadata;
      if (leases === first) this.log.info({ namespace }, "waiting to see if another install's Lease is still renewed");
      await this.#pause.sleep(this.#pollMs);
    }
    return undefined;
  }

  /** The Lease in our namespace, unless an uninstall left it, or another install has become established in its absence. */
  #ownOf(leases: Lease[]): Lease | undefined {
    const own = leases.find((it) => this.#isHere(it));
    if (!own) return undefined;
    const { accountUid } = this.options;
    const recorded = own.metadata.annotations?.[ACCOUNT_ANNOTATION];
    const reinstalled = accountUid && recorded && recorded !== accountUid;
    const replaced = leases.some((it) => it !== own && isEstablished(it) && installedAt(it) > renewedAt(own));
    return reinstalled || replaced ? undefined : own;
  }

  #isHere({ metadata }: Lease): boolean {
    return metadata.namespace === this.options.namespace;
  }

  #describe({ metadata: { namespace, name } }: Lease): string {
    return (
      `the install in namespace ${namespace} already runs as ${this.options.controllerName} and renews the Lease ` +
      `${namespace}/${name}. A second one would duplicate its load balancers and overwrite its status. Give this one ` +
      "its own --controller-name (the chart's controllerName) and GatewayClass, or uninstall the other"
    );
  }

  async #list(): Promise<Lease[]> {
    const query = { fieldSelector: `metadata.name=${leaseName(this.options.controllerName)}` };
    for (let failures = 1; !this.#done; failures++) {
      try {
        const { items } = await this.client.call<{ items: Lease[] | null }>('list', LEASES, { query });
        this.#mayList = true;
        return items ?? [];
      } catch (error) {
        const cause = messageOf(error);
        // A later 403 is retried, as an API server that is starting refuses everything for a moment.
        if (hasCode(error, 403) && !this.#mayList) {
          this.log.warn({ cause }, 'cannot look for another install with our controller name; going on');
          this.#done = true;
          break;
        }
        if (failures === 1) this.log.warn({ cause }, 'cannot list Leases; retrying');
        await this.#pause.sleep(retryAfterMs(error) + backoffMs(failures, MAX_BACKOFF_MS));
      }
    }
    return [];
  }
}

function timeOf(text = ''): number {
  return Date.parse(text) || 0;
}

function renewedAt({ spec }: Lease): number {
  return timeOf(spec?.renewTime);
}

function installedAt({ metadata }: Lease): number {
  return Math.max(timeOf(metadata.creationTimestamp), timeOf(metadata.annotations?.[INSTALLED_ANNOTATION]));
}

/** Whoever may write a Lease chooses its times, so those in the future do not count. */
function isEstablished(lease: Lease): boolean {
  return Math.min(renewedAt(lease), Date.now()) - installedAt(lease) > ESTABLISHED_MS;
}

function isEarlier(a: Lease, b: Lease): boolean {
  const difference = installedAt(a) - installedAt(b);
  return difference === 0 ? (a.metadata.namespace ?? '') < (b.metadata.namespace ?? '') : difference < 0;
}

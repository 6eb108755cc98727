import type { ApiObject, Target } from '../kube/api.ts';
import { hasCode, messageOf } from '../kube/errors.ts';
import type { Informer } from '../kube/informer.ts';
import { WorkQueue } from '../kube/work-queue.ts';
import { nextSecretData } from './renewal.ts';
import { followObject, type SecretObject, type SecretSettings, secretTarget } from './secret-follower.ts';

export interface KeeperSettings extends SecretSettings {
  /** The name of both webhook configurations. Without it, clients get the bundle in some other way. */
  configuration?: string;
  lifetimeMs?: number;
  /** How long every client is given to notice a new bundle. */
  settleMs?: number;
}

interface Configuration extends ApiObject {
  webhooks?: { clientConfig: { caBundle?: string } }[];
}

const YEAR_MS = 365 * 86_400_000;
const SETTLE_MS = 10 * 60_000;
const PLURALS = ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'];
const KEY = 'certificate';

/**
 * Maintains a certificate in the Secret, and its CA bundle in any webhook configurations. Every replica runs this,
 * because no server may wait for a leader. Each write has a resourceVersion precondition, so the loser of a race
 * retries.
 */
export class CertificateKeeper {
  readonly #configurations = new Map<Target, Configuration | undefined>();
  readonly #informers: Informer[];
  readonly #queue: WorkQueue;
  /** Since when the Secret and any configurations have been seen to hold this bundle. */
  #published: { bundle: string; since: number } | undefined;

  constructor(private readonly settings: KeeperSettings) {
    const { configuration, user = 'the webhook' } = settings;
    this.#queue = new WorkQueue({
      concurrency: 1,
      work: () => this.#reconcile(),
      failed: (_key, error) => {
        if (hasCode(error, 409)) return;
        const hint = hasCode(error, 404) ? '; helm upgrade makes it again' : '';
        settings.log.warn({ cause: messageOf(error) + hint }, `cannot keep ${user}'s certificate; retrying`);
      },
    });
    this.#informers = (configuration ? PLURALS : []).map((plural) => {
      const target = { group: 'admissionregistration.k8s.io', version: 'v1', plural, name: configuration };
      this.#configurations.set(target, undefined);
      return followObject<Configuration>(settings, target, (object) => {
        this.#configurations.set(target, object);
        this.#queue.add(KEY);
      });
    });
    this.#informers.push(followObject(settings, secretTarget(settings), () => this.#queue.add(KEY)));
  }

  stop(): Promise<void> {
    for (const informer of this.#informers) informer.stop();
    return this.#queue.stop();
  }

  async #reconcile(): Promise<void> {
    const { client, host, lifetimeMs = YEAR_MS, settleMs = SETTLE_MS } = this.settings;
    // Taken before the Secret is read, so that an older bundle can never be written over a newer one.
    const configurations = [...this.#configurations];
    const target = secretTarget(this.settings);
    const { metadata, data } = await client.call<SecretObject>('get', target);
    const bundle = data?.['ca.crt'] ?? '';

    const stale = configurations.filter(([, object]) => !object || !holds(object, bundle));
    if (stale.length > 0) this.#published = undefined;
    else if (this.#published?.bundle !== bundle) this.#published = { bundle, since: performance.now() };
    const trusted = this.#published !== undefined && performance.now() - this.#published.since >= settleMs;

    const next = await nextSecretData(data ?? {}, { host, lifetimeMs }, trusted);
    if (next) await client.patch(target, metadata.resourceVersion, data ? { data } : {}, { data: next });
    else for (const [where, object] of stale) if (object) await this.#publish(where, object, bundle);
    this.#queue.addAfter(KEY, settleMs);
  }

  #publish(target: Target, { metadata, webhooks = [] }: Configuration, caBundle: string): Promise<unknown> {
    const after = webhooks.map((webhook) => ({ ...webhook, clientConfig: { ...webhook.clientConfig, caBundle } }));
    return this.settings.client.patch(target, metadata.resourceVersion, { webhooks }, { webhooks: after });
  }
}

function holds({ webhooks = [] }: Configuration, bundle: string): boolean {
  return webhooks.every(({ clientConfig }) => clientConfig.caBundle === bundle);
}

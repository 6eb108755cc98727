import { type ApiObject, resourceOf } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import { splitKey } from '../../resources/object.ts';
import type { StatusAddress } from '../../resources/status.ts';
import type { LiveService } from './service.ts';
import type { WriterContext } from './writing.ts';

type LiveGateway = ApiObject & { status?: { addresses?: StatusAddress[] } };

/** The status writer leaves a Gateway alone once it is not ours, so this takes a released address out of its status. */
export class ReleasedAddresses {
  /** The Gateways that show an address. */
  readonly #shown = new Map<string, { resourceVersion: string; addresses: StatusAddress[] }>();

  constructor(private readonly context: Pick<WriterContext, 'client' | 'cluster'>) {
    context.cluster.mirror<LiveGateway>('Gateway', {
      put: (key, { metadata: { resourceVersion }, status: { addresses = [] } = {} }) => {
        if (addresses.length > 0) this.#shown.set(key, { resourceVersion, addresses });
        else this.#shown.delete(key);
      },
      remove: (key) => this.#shown.delete(key),
    });
  }

  /** Fails with 409 if the Gateway has changed since we saw it. */
  async withdraw(gateway: string, { spec, status }: LiveService): Promise<void> {
    const shown = this.#shown.get(gateway);
    if (!shown) return;
    const ingress = (status?.loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => [ip, hostname]);
    const released = new Set([...ingress, ...(spec.clusterIPs ?? [])]);
    const { resourceVersion, addresses } = shown;
    const kept = addresses.filter(({ value }) => !released.has(value));
    if (kept.length === addresses.length) return;
    const version = this.context.cluster.served('Gateway')?.version;
    const target = { ...resourceOf('Gateway', version), ...splitKey(gateway), subresource: 'status' };
    try {
      await this.context.client.patch(
        target,
        resourceVersion,
        { status: { addresses } },
        { status: { addresses: kept } },
      );
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
  }
}

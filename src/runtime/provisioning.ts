import { Source } from '../controller/engine/collection.ts';
import type { ProxyLaunch } from '../controller/resources/dedicated-proxy.ts';
import { Provisioner, type ProvisionerOptions } from '../controller/writers/provision/provisioner.ts';
import { hostAddresses } from './addresses.ts';
import type { ControlPlaneSettings } from './control-plane.ts';
import type { RunOptions } from './options.ts';
import type { Runtime } from './runtime.ts';

type Shared = Pick<ProvisionerOptions, 'client' | 'cluster' | 'leadership' | 'graph' | 'log'>;

/** Connects the reconciler with the writer of what it asks for, and with what that writer learns. */
export class Provisioning {
  /** The stream server fills it. */
  readonly launch = new Source<ProxyLaunch>();
  readonly #refusals = new Source<string>();

  static async prepare(options: RunOptions, namespace: string): Promise<Provisioning> {
    return new Provisioning(options, namespace);
  }

  private constructor(
    private readonly options: RunOptions,
    private readonly namespace: string,
  ) {}

  get settings(): Pick<ControlPlaneSettings, 'exposure' | 'gatewayDefaults'> {
    const { options, namespace } = this;
    if (options.expose === 'host') return { exposure: { mode: 'host', addresses: hostAddresses(options.bind) } };
    return { exposure: { mode: 'service', namespace, serviceType: options.serviceType, refusals: this.#refusals } };
  }

  start(runtime: Runtime, shared: Shared): Provisioner[] {
    const { options, namespace } = this;
    if (options.expose === 'host') return [];
    const { services } = runtime.control.reconciler;
    const sockets = [options.metrics, options.webhook, options.dedicatedProxies, runtime.admin.socket];
    const ownPorts = sockets.flatMap((it) => it?.port ?? []);
    const selector = options.podSelector;
    return [new Provisioner({ ...shared, services, refusals: this.#refusals, namespace, selector, ownPorts })];
  }
}

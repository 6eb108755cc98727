import { Source } from '../controller/engine/collection.ts';
import type { ReconcilerOptions } from '../controller/reconciler/inputs/options.ts';
import type { ProxyLaunch, ProxyPod } from '../controller/resources/dedicated-proxy.ts';
import { followProxyPods } from '../controller/sources/cluster/proxy-pods.ts';
import { ProxyProvisioner } from '../controller/writers/provision/proxy-provisioner.ts';
import { ServiceProvisioner } from '../controller/writers/provision/service-provisioner.ts';
import type { WriterContext } from '../controller/writers/provision/writing.ts';
import { hostAddresses } from './addresses.ts';
import type { RunOptions } from './options.ts';
import { notConnected } from './readings.ts';
import type { Runtime } from './runtime.ts';

/** Between the end of a proxy's drain and the kubelet's SIGKILL. */
const EXIT_SECONDS = 5;

/** Connects the reconciler with the writers of what it asks for, and with what they learn. */
export class Provisioning {
  /** The stream server fills it. */
  readonly launch = new Source<ProxyLaunch>();
  readonly settings: Pick<ReconcilerOptions, 'exposure' | 'gatewayDefaults'>;
  readonly #serviceRefusals = new Source<string>();
  readonly #proxyRefusals = new Source<string>();
  readonly #pods = new Source<ProxyPod>();

  static async prepare(options: RunOptions, namespace: string): Promise<Provisioning> {
    if (options.dedicatedProxies && options.expose === 'host') {
      throw new Error('--dedicated-proxies needs a Service for each Gateway; leave out --expose host');
    }
    const provisioning = new Provisioning(options, namespace);
    const { settings } = provisioning;
    if (options.gatewayDefaults !== undefined) {
      const { parseGatewayDefaults } = await import('./gateway-defaults.ts');
      settings.gatewayDefaults = parseGatewayDefaults(options.gatewayDefaults, settings.exposure);
    }
    return provisioning;
  }

  private constructor(
    private readonly options: RunOptions,
    private readonly namespace: string,
  ) {
    const { serviceType, drainDelay, drainTimeout } = options;
    const graceSeconds = Math.ceil((drainDelay + drainTimeout) / 1000) + EXIT_SECONDS;
    const dedicated = options.dedicatedProxies && {
      launch: this.launch,
      graceSeconds,
      pods: this.#pods,
      refusals: this.#proxyRefusals,
    };
    this.settings = {
      exposure:
        options.expose === 'host'
          ? { mode: 'host', addresses: hostAddresses(options.bind) }
          : { mode: 'service', namespace, serviceType, refusals: this.#serviceRefusals, dedicated },
    };
  }

  start(runtime: Runtime, shared: Omit<WriterContext, 'controllerName'>): { stop(): Promise<void> }[] {
    const { options, namespace } = this;
    if (options.expose === 'host') return [];
    const { controllerName, dedicatedProxies } = options;
    const { services, proxies } = runtime.control.reconciler;
    const context = { ...shared, controllerName };
    const sockets = [options.metrics, options.webhook, options.peers, dedicatedProxies, runtime.admin.socket];
    const serviceProvisioner = new ServiceProvisioner({
      ...context,
      services,
      refusals: this.#serviceRefusals,
      namespace,
      selector: options.podSelector,
      ownPorts: sockets.flatMap((it) => it?.port ?? []),
      dedicated: dedicatedProxies !== undefined,
    });
    if (!dedicatedProxies) return [serviceProvisioner];
    followProxyPods(shared.cluster, shared.graph, this.#pods, controllerName);
    runtime.readings.expected = () =>
      [...this.#pods.entries()].flatMap(([, pod]) => (proxies.peek(pod.gateway) ? notConnected(pod) : []));
    return [serviceProvisioner, new ProxyProvisioner({ ...context, proxies, refusals: this.#proxyRefusals })];
  }
}

import type { Registry } from 'prom-client';
import type { AdminServer } from '../admin/server.ts';
import type { Logger } from '../base/telemetry/logger.ts';
import type { Metrics } from '../base/telemetry/metrics.ts';
import type { PluginManager } from '../plugins/manager/manager.ts';
import { openPlugins, type PluginSettings } from '../plugins/manager/open-plugins.ts';
import type { StreamServer } from '../stream/server/server.ts';
import type { Locality } from '../table/upstream.ts';
import { openAdmin } from './admin.ts';
import { ControlPlane, type ControlPlaneSettings } from './control-plane.ts';
import type { LocalDataPlane } from './data-plane.ts';
import { addControlPlaneMetrics } from './metrics.ts';
import type { RuntimeOptions } from './options.ts';
import { Readings } from './readings.ts';
import { ServingProcess } from './serving-process.ts';
import type { StandardStreams } from './standard-streams.ts';
import type { TracingSettings } from './tracing-settings.ts';

/** What differs between `run` and `serve`, beyond their flags. */
interface RuntimeSettings
  extends Pick<
    ControlPlaneSettings,
    'exposure' | 'controllerName' | 'gatewayDefaults' | 'allowExternalName' | 'scriptNamespaces' | 'pods'
  > {
  ingress?: ControlPlaneSettings['ingress'];
  watchNamespaces?: ControlPlaneSettings['watchNamespaces'];
  allowLocalUpstreams: boolean;
  /** Go on with a warning if the default metrics port is taken. One that the user chose is always required. */
  metricsOptional?: boolean;
  kubeConfig?: PluginSettings['kubeConfig'];
}

/** Both halves in one process, with the admin port. A command fills `control.store`, and then calls `control.start()`. */
export class Runtime {
  readonly registry: Registry;
  readonly metrics: Metrics;
  readonly streams: StandardStreams;
  readonly log: Logger;
  readonly tracing: TracingSettings;
  readonly control: ControlPlane;
  readonly readings: Readings;
  /** The dedicated proxies that are connected to this replica. */
  proxies: Pick<StreamServer, 'live'> | undefined;

  static async start(options: RuntimeOptions, settings: RuntimeSettings): Promise<Runtime> {
    const host = await ServingProcess.start(options);
    const { log } = host;
    const plugins = await openPlugins({ folder: options.plugins, log, kubeConfig: settings.kubeConfig });
    // Before the proxy, which has to know which socket no route may reach.
    const { admin, announce } = await openAdmin(options.admin, log);
    const dataPlane = await host.startDataPlane(plugins.forThreads(), {
      allowLocal: settings.allowLocalUpstreams,
      reserved: admin.socket,
    });
    const runtime = new Runtime(host, settings, admin, plugins, dataPlane);
    host.stopOnSignal(() => runtime.control.stop());
    await host.serveMetrics(settings.metricsOptional);
    announce();
    await runtime.#startPlugins(settings.ingress !== undefined);
    return runtime;
  }

  private constructor(
    private readonly host: ServingProcess,
    settings: RuntimeSettings,
    readonly admin: AdminServer,
    readonly plugins: PluginManager,
    readonly dataPlane: LocalDataPlane,
  ) {
    ({
      registry: this.registry,
      metrics: this.metrics,
      streams: this.streams,
      log: this.log,
      tracing: this.tracing,
    } = host);
    this.readings = new Readings(dataPlane);
    this.control = new ControlPlane(dataPlane, {
      ...settings,
      plugins,
      log: host.log,
      onReady() {
        admin.ready = host.becomeReady();
      },
      onFailure: (error) => host.fail(error, 'the proxy did not take the route table'),
    });
    addControlPlaneMetrics(this.metrics, this.control);
  }

  /** Called at the start of shutdown, while the proxy drains. The process waits for what the hook returns. */
  onShutdown(hook: () => unknown): void {
    this.host.onShutdown(hook);
  }

  setLocality(found: Locality): void {
    this.host.setLocality(found);
  }

  /** Starts the plugins that listen, report or supply. The code for each is loaded only if a plugin needs it. */
  async #startPlugins(ingresses: boolean): Promise<void> {
    const { plugins } = this;
    for (const it of plugins.serving('listen')) (await import('./plugin-listeners.ts')).startListener(this, it);
    for (const it of plugins.serving('reporter')) (await import('./plugin-reporters.ts')).startReporter(this, it);
    const sources = plugins.serving('source');
    if (sources.length > 0) (await import('./plugin-sources.ts')).startSources(this, sources, ingresses);
  }
}

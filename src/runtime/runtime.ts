import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { Registry } from 'prom-client';
import { startMetricsServer } from '../admin/metrics-server.ts';
import type { AdminServer } from '../admin/server.ts';
import type { Logger } from '../base/telemetry/logger.ts';
import { Metrics } from '../base/telemetry/metrics.ts';
import type { PluginManager } from '../plugins/manager/manager.ts';
import { openPlugins, type PluginSettings } from '../plugins/manager/open-plugins.ts';
import { DEFAULT_LIMITS } from '../proxy/settings/limits.ts';
import { formatAddress, listenCause, resolveBind } from './addresses.ts';
import { openAdmin } from './admin.ts';
import { ControlPlane, type ControlPlaneSettings } from './control-plane.ts';
import { LocalDataPlane } from './data-plane.ts';
import { addControlPlaneMetrics, addDataPlaneMetrics, addProcessMetrics } from './metrics.ts';
import { DEFAULT_METRICS_PORT, type RuntimeOptions } from './options.ts';
import { defaultMemoryBudget, limitHeapGrowth, onStopSignal } from './process.ts';
import { StandardStreams } from './standard-streams.ts';
import { resolveTracing } from './tracing-settings.ts';

/** What differs between `run` and `serve`, beyond their flags. */
interface RuntimeSettings
  extends Pick<
    ControlPlaneSettings,
    'exposure' | 'controllerName' | 'gatewayDefaults' | 'allowExternalName' | 'scriptNamespaces'
  > {
  watchNamespaces?: ControlPlaneSettings['watchNamespaces'];
  allowLocalUpstreams: boolean;
  /** Go on with a warning if the default metrics port is taken. One that the user chose is always required. */
  metricsOptional?: boolean;
  kubeConfig?: PluginSettings['kubeConfig'];
}

/**
 * Both halves in one process, with the probes, the admin port and the order of shutdown.
 * A command fills `control.store`, and then calls `control.start()`.
 */
export class Runtime {
  readonly registry = new Registry();
  readonly metrics = new Metrics(this.registry);
  readonly log: Logger;
  readonly control: ControlPlane;
  readonly #shutdownHooks: (() => unknown)[] = [];
  #phase: 'starting' | 'ready' | 'stopping' = 'starting';

  static async start(options: RuntimeOptions, settings: RuntimeSettings): Promise<Runtime> {
    limitHeapGrowth();
    const bind = await resolveBind(options.bind);
    const streams = new StandardStreams(options.logLevel);
    const { log } = streams;
    const tracing = resolveTracing(options, process.env, log);
    const plugins = await openPlugins({ folder: options.plugins, log, kubeConfig: settings.kubeConfig });
    // Before the proxy, which has to know which socket no route may reach.
    const { admin, announce } = await openAdmin(options.admin, log);
    const catalogue = plugins.forThreads();
    const dataPlane = await LocalDataPlane.start({
      settings: {
        bind,
        limits: { ...DEFAULT_LIMITS, memoryBytes: defaultMemoryBudget(options.threads), ...options.limit },
        trustedProxies: options.trustedProxies ?? [],
        trustForwardedHost: options.trustForwardedHost,
        proxyProtocol: options.proxyProtocol ?? [],
        allowLocal: settings.allowLocalUpstreams,
        reserved: admin.socket,
        traceRatio: tracing.ratio,
        logLevel: options.logLevel,
      },
      threads: options.threads,
      // The build puts every chunk in one folder with the thread's entry point.
      startThread: (data) =>
        new Worker(new URL('./proxy-thread.js', import.meta.url), { workerData: { ...data, catalogue } }),
      accessLog: options.accessLog,
      tracesUrl: tracing.url,
      logOutput: streams.stderr,
      log,
    });
    const runtime = new Runtime(options, settings, streams, admin, plugins, dataPlane);
    onStopSignal((signal) => runtime.#shutDown(signal).catch((error) => runtime.#fail(error, 'shutdown failed')));
    await runtime.#serveMetrics(bind, settings);
    announce();
    await runtime.#startPlugins();
    return runtime;
  }

  private constructor(
    private readonly options: RuntimeOptions,
    settings: RuntimeSettings,
    readonly streams: StandardStreams,
    readonly admin: AdminServer,
    readonly plugins: PluginManager,
    readonly dataPlane: LocalDataPlane,
  ) {
    const { log } = streams;
    this.log = log;
    this.control = new ControlPlane(dataPlane, {
      ...settings,
      plugins,
      log,
      onReady: () => this.#onReady(),
      onFailure: (error) => this.#fail(error, 'the proxy did not take the route table'),
    });
    addProcessMetrics(this.metrics, streams);
    addControlPlaneMetrics(this.metrics, this.control);
    addDataPlaneMetrics(this.metrics, dataPlane);
  }

  /** Called at the start of shutdown, while the proxy drains. The process waits for what the hook returns. */
  onShutdown(hook: () => unknown): void {
    this.#shutdownHooks.push(hook);
  }

  #onReady(): void {
    if (this.#phase !== 'starting') return;
    this.#phase = 'ready';
    this.admin.ready = true;
    this.log.info('ready');
  }

  async #serveMetrics(bind: string, { metricsOptional }: RuntimeSettings): Promise<void> {
    const { host = bind, port = DEFAULT_METRICS_PORT } = this.options.metrics ?? {};
    const unhealthy = () => (this.dataPlane.threads.responsive ? undefined : 'a proxy thread does not answer');
    const unready = () => (this.#phase === 'ready' ? undefined : this.#phase);
    try {
      const server = await startMetricsServer({ host, port, metrics: this.metrics, log: this.log, unready, unhealthy });
      const address = formatAddress(host, (server.address() as AddressInfo).port);
      this.log.info({ address }, 'serving metrics and probes');
    } catch (error) {
      const problem = `cannot serve metrics on ${formatAddress(host, port)}: ${listenCause(error)}`;
      if (!metricsOptional || this.options.metrics) throw new Error(`${problem}; choose another with --metrics`);
      this.log.warn(`${problem}; going on without them, unless you choose another with --metrics`);
    }
  }

  /** Starts the plugins that listen, report or supply. The code for each is loaded only if a plugin needs it. */
  async #startPlugins(): Promise<void> {
    const { plugins } = this;
    for (const it of plugins.serving('listen')) (await import('./plugin-listeners.ts')).startListener(this, it);
    for (const it of plugins.serving('reporter')) (await import('./plugin-reporters.ts')).startReporter(this, it);
    const sources = plugins.serving('source');
    if (sources.length > 0) (await import('./plugin-sources.ts')).startSources(this, sources);
  }

  /** Load balancers take a while to see that we are unready. Until then we accept, and follow changes too. */
  async #shutDown(signal: NodeJS.Signals): Promise<void> {
    const { drainDelay, drainTimeout } = this.options;
    this.#phase = 'stopping';
    this.log.info({ signal }, 'stopping');
    this.dataPlane.drain();
    const hooks = Promise.all(this.#shutdownHooks.map((hook) => this.#runHook(hook)));
    // Whoever presses Ctrl-C is waiting, and has no load balancer to wait for.
    if (signal === 'SIGTERM') await sleep(drainDelay);
    this.control.stop();
    await Promise.all([this.dataPlane.close(drainTimeout), Promise.race([hooks, sleep(drainTimeout)])]);
    await this.streams.exit(0, () => this.log.info('stopped'));
  }

  async #runHook(hook: () => unknown): Promise<void> {
    try {
      await hook();
    } catch (err) {
      this.log.warn({ err }, 'a step of shutdown failed');
    }
  }

  #fail(err: unknown, message: string): void {
    this.#phase = 'stopping';
    void this.streams.exit(1, () => this.log.fatal({ err }, message));
  }
}

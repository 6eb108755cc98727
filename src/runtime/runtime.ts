import type { AddressInfo } from 'node:net';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Registry } from 'prom-client';
import type { HealthView } from '../admin/health-view.ts';
import { startMetricsServer } from '../admin/metrics-server.ts';
import type { AdminServer } from '../admin/server.ts';
import { createLogger, type Logger } from '../base/telemetry/logger.ts';
import { Metrics } from '../base/telemetry/metrics.ts';
import { DEFAULT_METRICS_PORT, type RuntimeOptions } from '../cli/options.ts';
import { Source } from '../controller/engine/collection.ts';
import { equal } from '../controller/engine/equal.ts';
import { Graph } from '../controller/engine/graph.ts';
import { createLayeredSources } from '../controller/engine/layered.ts';
import { createReconciler, type Reconciler, type ReconcilerOptions } from '../controller/reconciler/reconciler.ts';
import { followScriptSettings } from '../controller/reconciler/scripts/settings.ts';
import { KIND_NAMES, type Resources } from '../controller/resources/kinds.ts';
import type { UpstreamServer } from '../controller/resources/upstream.ts';
import type { PluginManager } from '../plugins/manager/manager.ts';
import { openPlugins, type PluginSettings } from '../plugins/manager/open-plugins.ts';
import { Suspensions } from '../plugins/manager/suspensions.ts';
import { Monitor } from '../proxy/main/health/monitor.ts';
import { ProxyThreads } from '../proxy/main/proxy-threads.ts';
import type { Ledger } from '../proxy/main/traffic-totals.ts';
import { SECTIONS, type TableChanges } from '../table/table.ts';
import { formatAddress, listenCause, resolveBind } from './addresses.ts';
import { createHealthView } from './health.ts';
import { limitHeapGrowth } from './heap.ts';
import { addMetrics } from './metrics.ts';
import { openAdmin } from './open-admin.ts';
import { flushOutputs, type Outputs, openOutputs } from './outputs.ts';
import { startPluginPoints } from './plugin-points/points.ts';
import { onStopSignal } from './signals.ts';

export interface RuntimeSettings extends Omit<ReconcilerOptions, 'unavailableSockets' | 'suppliedServers'> {
  /** Go on with a warning if the default metrics port is taken. One that the user chose is always required. */
  metricsOptional?: boolean;
  /** The namespaces that may use scripts. If absent, all may. */
  scriptNamespaces?: readonly string[];
  kubeConfig?: PluginSettings['kubeConfig'];
}

/** One slow DNS name after another would keep the proxy from ever catching up, and with it everybody's reports. */
const MAX_REPORT_DELAY_MS = 5000;

/**
 * What `run` and `serve` share: the way from the store to the proxy, the probes, and the order of shutdown.
 * A command fills `store` and then calls `graph.start()`.
 */
export class Runtime {
  readonly store = createLayeredSources<Resources>(KIND_NAMES);
  readonly suppliedServers = new Source<UpstreamServer[]>();
  readonly registry = new Registry();
  readonly metrics = new Metrics(this.registry);
  readonly traffic: Pick<Ledger, 'counts'>;
  readonly graph: Graph;
  readonly reconciler: Reconciler;
  readonly health: HealthView;
  readonly #proxy: ProxyThreads;
  readonly #monitor: Monitor;
  readonly #liveListeners: (() => void)[] = [];
  readonly #shutdownHooks: (() => unknown)[] = [];
  #phase: 'starting' | 'ready' | 'stopping' = 'starting';
  readonly #applying = new Set<Promise<void>>();
  #unreportedSince: number | undefined;
  readonly #awaitingFlush: (() => void)[] = [];

  static async start(options: RuntimeOptions, settings: RuntimeSettings): Promise<Runtime> {
    limitHeapGrowth();
    const bind = await resolveBind(options.bind);
    const log = createLogger(options.logLevel);
    const plugins = await openPlugins({ folder: options.plugins, log, kubeConfig: settings.kubeConfig });
    // Before the proxy, which has to know which socket to keep away from.
    const { admin, announce } = await openAdmin(options.admin, log);
    const runtime = new Runtime(options, settings, bind, log, admin, plugins, await openOutputs(options, log));
    onStopSignal((signal) => runtime.#shutDown(signal).catch((error) => runtime.#fail(error, 'shutdown failed')));
    await runtime.#serveMetrics(bind, settings);
    announce();
    await startPluginPoints(runtime);
    return runtime;
  }

  private constructor(
    private readonly options: RuntimeOptions,
    { exposure, allowExternalName, allowLocalUpstreams = false, scriptNamespaces }: RuntimeSettings,
    bind: string,
    readonly log: Logger,
    readonly admin: AdminServer,
    readonly plugins: PluginManager,
    private readonly outputs: Outputs,
  ) {
    const { threads, traceRatio, logLevel, limit: limits } = options;
    const trust = { proxies: options.trustedProxies, proxyProtocol: options.proxyProtocol };
    const unavailableSockets = new Source<string>();
    const suspendedFilters = new Source<string>();
    const suspensions = new Suspensions(suspendedFilters, log);
    this.store.Filter.observe((key, before, after) => equal(before?.spec, after?.spec) || suspensions.reset(key));
    this.graph = new Graph((err, stage, key) => this.log.error({ err, stage, key }, 'could not compile an object'));
    this.reconciler = createReconciler(this.graph, this.store, {
      exposure,
      allowExternalName,
      allowLocalUpstreams,
      suppliedServers: this.suppliedServers,
      unavailableSockets,
      plugins,
      suspendedFilters,
      scripts: {
        namespaces: scriptNamespaces,
        settings: followScriptSettings(this.store.ConfigMap, scriptNamespaces, log),
      },
    });
    this.#proxy = new ProxyThreads({
      // The build puts every chunk in one folder with the thread's entry.
      entry: new URL('./proxy-thread.js', import.meta.url),
      threads,
      settings: {
        catalogue: plugins.forThreads(),
        bind,
        reserved: admin.socket,
        allowLocal: allowLocalUpstreams,
        traceRatio,
        logLevel,
        limits,
        trust,
      },
      outputs,
      log: this.log,
      onBlocked: (key, filter) => suspensions.onBlocked(key, filter),
      onSocket: (key, failure) => {
        if (failure === undefined) unavailableSockets.delete(key);
        else unavailableSockets.set(key, failure);
      },
    });
    this.#monitor = new Monitor({
      apply: (it) => this.#proxy.apply(it),
      allowLocal: allowLocalUpstreams,
      reserved: admin.socket,
      log: this.log,
    });
    this.health = createHealthView(this.#monitor, () => this.#proxy.ask('ejections'));
    this.traffic = this.#proxy.ledger;
    addMetrics(this, this.#proxy, outputs);
    const { table } = this.reconciler;
    const feeds = SECTIONS.map((section) => [section, table[section].feed()] as const);
    this.graph.onSettled(() => {
      this.#apply(Object.fromEntries(feeds.map(([section, feed]) => [section, feed()]))).catch((error) =>
        this.#fail(error, 'the proxy did not take the route table'),
      );
      for (const resolve of this.#awaitingFlush.splice(0)) resolve();
    });
  }

  /** Called whenever the proxy has caught up with the reconciler, so that the statuses describe live traffic. */
  onLive(listener: () => void): void {
    this.#liveListeners.push(listener);
  }

  /** Resolves once all that the store now holds of a namespace is live. Unlike `onLive`, it does not wait for later changes. */
  async caughtUp(namespace: string): Promise<void> {
    this.graph.schedule();
    do await new Promise<void>((resolve) => this.#awaitingFlush.push(resolve));
    while (this.graph.isThrottled(namespace));
    await Promise.all(this.#applying);
  }

  /** Called at the start of shutdown, while the proxy drains. The process waits for what the hook returns. */
  onShutdown(hook: () => unknown): void {
    this.#shutdownHooks.push(hook);
  }

  async #apply(changes: TableChanges): Promise<void> {
    const needed = Object.values(changes).some((section) => section.length > 0) || this.#phase === 'starting';
    const applied = needed ? this.#monitor.apply(changes) : Promise.resolve();
    this.#applying.add(applied);
    await applied;
    // A port that failed to open has scheduled another flush, which must come first.
    await nextTurn();
    this.#applying.delete(applied);
    if (this.#phase === 'starting') {
      this.#phase = 'ready';
      this.admin.ready = true;
      this.log.info('ready');
    }
    this.#unreportedSince ??= performance.now();
    if (this.#applying.size > 0 && performance.now() - this.#unreportedSince < MAX_REPORT_DELAY_MS) return;
    this.#unreportedSince = undefined;
    for (const listener of this.#liveListeners) listener();
  }

  async #serveMetrics(bind: string, { metricsOptional }: RuntimeSettings): Promise<void> {
    const { host = bind, port = DEFAULT_METRICS_PORT } = this.options.metrics ?? {};
    const unready = () => (this.#phase === 'ready' ? undefined : this.#phase);
    try {
      const server = await startMetricsServer({ host, port, metrics: this.metrics, log: this.log, unready });
      const address = formatAddress(host, (server.address() as AddressInfo).port);
      this.log.info({ address }, 'serving metrics and probes');
    } catch (error) {
      const problem = `cannot serve metrics on ${formatAddress(host, port)}: ${listenCause(error)}`;
      if (!metricsOptional || this.options.metrics) throw new Error(`${problem}; choose another with --metrics`);
      this.log.warn(`${problem}; going on without them, unless you choose another with --metrics`);
    }
  }

  /** Load balancers take a while to see that we are unready. Until then we accept, and follow changes too. */
  async #shutDown(signal: NodeJS.Signals): Promise<void> {
    const { drainDelay, drainTimeout } = this.options;
    this.#phase = 'stopping';
    this.log.info({ signal }, 'stopping');
    this.#proxy.drain();
    const hooks = Promise.all(this.#shutdownHooks.map((hook) => this.#runHook(hook)));
    // Whoever presses Ctrl-C is waiting, and has no load balancer to wait for.
    if (signal === 'SIGTERM') await sleep(drainDelay);
    this.graph.stop();
    this.#monitor.stop();
    await Promise.all([this.#proxy.close(drainTimeout), Promise.race([hooks, sleep(drainTimeout)])]);
    await flushOutputs(this.outputs);
    this.log.info('stopped');
    process.exit(0);
  }

  async #runHook(hook: () => unknown): Promise<void> {
    try {
      await hook();
    } catch (err) {
      this.log.warn({ err }, 'a step of shutdown failed');
    }
  }

  #fail(err: unknown, message: string): never {
    this.log.fatal({ err }, message);
    process.exit(1);
  }
}

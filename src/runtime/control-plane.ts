import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from '../base/telemetry/logger.ts';
import { Source } from '../controller/engine/collection.ts';
import { equal } from '../controller/engine/equal.ts';
import { Graph } from '../controller/engine/graph.ts';
import { createLayeredSources } from '../controller/engine/layered.ts';
import type { ReconcilerOptions } from '../controller/reconciler/inputs/options.ts';
import { createReconciler, type Reconciler } from '../controller/reconciler/reconciler.ts';
import { followScriptSettings } from '../controller/reconciler/scripts/settings.ts';
import { AnnouncedSlices } from '../controller/reconciler/slices/announced-slices.ts';
import { embeddedFeed } from '../controller/reconciler/slices/embedded.ts';
import { KIND_NAMES, type Resources } from '../controller/resources/kinds.ts';
import type { UpstreamServer } from '../controller/resources/upstream.ts';
import { Suspensions } from '../plugins/manager/suspensions.ts';
import type { DataPlane } from '../table/data-plane.ts';
import type { Slices } from '../table/slice.ts';
import type { TableChanges } from '../table/table.ts';

export interface ControlPlaneSettings
  extends Pick<
    ReconcilerOptions,
    'exposure' | 'controllerName' | 'gatewayDefaults' | 'allowExternalName' | 'allowLocalUpstreams' | 'plugins'
  > {
  pods?: ReconcilerOptions['pods'];
  watchNamespaces?: ReconcilerOptions['watchNamespaces'];
  ingress?: ReconcilerOptions['ingress'];
  /** The namespaces that may use scripts. If absent, all may. */
  scriptNamespaces?: readonly string[];
  log: Logger;
  /** The first table is live. */
  onReady(): void;
  /** The data plane failed to apply a change, so its state is unknown. */
  onFailure(error: unknown): void;
}

/** Bounds the wait for the data plane. A series of slow DNS names would otherwise delay every object's status. */
const MAX_LIVE_DELAY_MS = 5000;

/** Compiles the store into a route table, and keeps a data plane in sync with it. Fill `store`, then call `start`. */
export class ControlPlane {
  readonly store = createLayeredSources<Resources>(KIND_NAMES);
  readonly suppliedServers = new Source<UpstreamServer[]>();
  readonly graph: Graph;
  readonly reconciler: Reconciler;
  /** What each dedicated Gateway's proxies serve. `dataPlane` gets the rest. */
  readonly slices: Slices;
  readonly #liveListeners: (() => void)[] = [];
  readonly #applying = new Set<Promise<void>>();
  readonly #awaitingFlush: (() => void)[] = [];
  #ready = false;
  #behindSince: number | undefined;

  constructor(
    private readonly dataPlane: DataPlane,
    private readonly settings: ControlPlaneSettings,
  ) {
    const { exposure, allowExternalName, allowLocalUpstreams, plugins, scriptNamespaces, log } = settings;
    const { store } = this;
    const unavailableSockets = new Source<string>();
    const suspendedFilters = new Source<string>();
    const suspensions = new Suspensions(suspendedFilters, log);
    store.Filter.observe((key, before, after) => equal(before?.spec, after?.spec) || suspensions.reset(key));
    dataPlane.onReport((report) => {
      if (report.type === 'blocked') suspensions.onBlocked(report.key, report);
      else if (report.failure === undefined) unavailableSockets.delete(report.key);
      else unavailableSockets.set(report.key, report.failure);
    });

    this.graph = new Graph((err, stage, key) => log.error({ err, stage, key }, 'could not compile an object'));
    this.reconciler = createReconciler(this.graph, store, {
      exposure,
      controllerName: settings.controllerName,
      watchNamespaces: settings.watchNamespaces,
      gatewayDefaults: settings.gatewayDefaults,
      ingress: settings.ingress,
      allowExternalName,
      allowLocalUpstreams,
      suppliedServers: this.suppliedServers,
      pods: settings.pods,
      unavailableSockets,
      plugins,
      suspendedFilters,
      scripts: { namespaces: scriptNamespaces, settings: followScriptSettings(store.ConfigMap, scriptNamespaces, log) },
    });
    const { table, division, dedicated } = this.reconciler;
    const embeddedChanges = embeddedFeed(table, division.embedded);
    const slices = new AnnouncedSlices(dedicated, division.entries);
    this.slices = slices;
    this.graph.onSettled(() => {
      this.#apply(embeddedChanges()).catch(settings.onFailure);
      slices.announce();
      for (const resolve of this.#awaitingFlush.splice(0)) resolve();
    });
  }

  start(): void {
    this.graph.start();
  }

  stop(): void {
    this.graph.stop();
  }

  /** Called whenever the data plane has caught up with the reconciler, so that the statuses describe live traffic. */
  onLive(listener: () => void): void {
    this.#liveListeners.push(listener);
  }

  /** Resolves once all that the store holds of a namespace is live. Unlike `onLive`, it waits for no later change. */
  async caughtUp(namespace: string): Promise<void> {
    this.graph.schedule();
    do await new Promise<void>((resolve) => this.#awaitingFlush.push(resolve));
    while (this.graph.isThrottled(namespace));
    await Promise.all(this.#applying);
  }

  async #apply(changes: TableChanges): Promise<void> {
    const needed = !this.#ready || Object.values(changes).some((section) => section.length > 0);
    const applied = needed ? this.dataPlane.apply(changes) : Promise.resolve();
    this.#applying.add(applied);
    // While the first table's DNS names resolve, a later change can overtake it.
    await (this.#ready ? applied : Promise.all(this.#applying));
    // A port that failed to open has scheduled another flush, which must come first.
    await nextTurn();
    this.#applying.delete(applied);
    if (!this.#ready) {
      this.#ready = true;
      this.settings.onReady();
    }
    this.#behindSince ??= performance.now();
    if (this.#applying.size > 0 && performance.now() - this.#behindSince < MAX_LIVE_DELAY_MS) return;
    this.#behindSince = undefined;
    for (const listener of this.#liveListeners) listener();
  }
}

import { createLogger } from '../../base/telemetry/logger.ts';
import { Collection, createSources } from '../../controller/engine/collection.ts';
import { Graph } from '../../controller/engine/graph.ts';
import type { TrustUnseen } from '../../controller/reconciler/inputs/options.ts';
import { createReconciler } from '../../controller/reconciler/reconciler.ts';
import { followScriptSettings } from '../../controller/reconciler/scripts/settings.ts';
import { SERVICE_NAME_LABEL } from '../../controller/resources/core.ts';
import type { IngressOptions } from '../../controller/resources/ingress.ts';
import { KIND_NAMES, type Resources } from '../../controller/resources/kinds.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { storeObject } from '../../controller/sources/files/manifest.ts';
import type { FilterChecker } from '../../plugins/api/checked.ts';
import type { PluginManager } from '../../plugins/manager/manager.ts';
import { openPlugins } from '../../plugins/manager/open-plugins.ts';
import { ASSUMED_HOST, type Model } from '../model/model.ts';

export interface CompileOptions {
  controllerName: string;
  /** GatewayClasses to treat as Headgate's. */
  class?: string[];
  /** The plugins folder. */
  plugins?: string;
  /** The built product's folder, for code that runs from outside it. */
  built?: URL;
  allowExternalName?: boolean;
  /** Without it, Ingresses are left out. */
  ingress?: IngressOptions;
}

/** What a cluster shows of the settings that Headgate runs with there. */
export interface InferredSettings {
  allowExternalName: boolean;
  adaptPlugins(local: FilterChecker): FilterChecker;
}

/** The real reconciler with no proxy behind it. Fill `store`, add the assumptions that fit its source, and compile. */
export class Offline {
  readonly store = createSources<Resources>(KIND_NAMES);
  #plugins: Promise<PluginManager> | undefined;

  constructor(private readonly options: CompileOptions) {}

  /** The same objects in a store of its own. The plugins are loaded only once. */
  copy(): Offline {
    const copy = new Offline(this.options);
    copy.#plugins = this.#openPlugins();
    for (const kind of KIND_NAMES) {
      for (const [key, object] of this.store[kind].entries()) storeObject(copy.store, { kind, key, object });
    }
    return copy;
  }

  assumeClasses(names: readonly string[]): void {
    const { controllerName } = this.options;
    for (const name of names) this.store.GatewayClass.set(name, { metadata: { name }, spec: { controllerName } });
  }

  /** Gives each Service that has no EndpointSlice a ready endpoint. `isUnknown` selects Services by their key. */
  assumeEndpoints(isUnknown: (service: string) => boolean = () => true): void {
    const { Service, EndpointSlice } = this.store;
    const sliced = new Set<string>();
    for (const [, { metadata }] of EndpointSlice.entries()) {
      sliced.add(objectKey({ namespace: metadata.namespace, name: metadata.labels?.[SERVICE_NAME_LABEL] ?? '' }));
    }
    for (const [key, { metadata, spec }] of Service.entries()) {
      if (sliced.has(key) || !isUnknown(key)) continue;
      const { namespace, name } = metadata;
      EndpointSlice.set(`${key}:assumed`, {
        metadata: { namespace, name: `${name}:assumed`, labels: { [SERVICE_NAME_LABEL]: name } },
        addressType: 'IPv4',
        endpoints: [{ addresses: [ASSUMED_HOST] }],
        ports: spec.ports,
      });
    }
  }

  async compile(
    trustUnseen: TrustUnseen,
    ingress: IngressOptions | undefined,
    inferred?: InferredSettings,
  ): Promise<Model> {
    const { store, options } = this;
    const plugins = await this.#openPlugins();
    const graph = new Graph((error, stage, key) => {
      throw new Error(`could not compile ${key} (${stage}): ${String(error)}`);
    });
    const { table, statuses, ingresses } = createReconciler(graph, store, {
      exposure: { mode: 'assumed' },
      controllerName: options.controllerName,
      allowExternalName: options.allowExternalName ?? inferred?.allowExternalName ?? false,
      unavailableSockets: new Collection(),
      allowLocalUpstreams: true,
      pods: { select: () => [{ addresses: [ASSUMED_HOST] }], isForbidden: () => false },
      plugins: inferred?.adaptPlugins(plugins) ?? plugins,
      scripts: { settings: followScriptSettings(store.ConfigMap, undefined, createLogger('silent')) },
      trustUnseen,
      ingress,
    });
    graph.flush();
    return { store, table, statuses, ingresses };
  }

  #openPlugins(): Promise<PluginManager> {
    this.#plugins ??= openPlugins({
      folder: this.options.plugins,
      built: this.options.built,
      log: createLogger('warn'),
    });
    return this.#plugins;
  }
}

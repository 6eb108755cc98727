import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Sources } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import { type ApiObject, type ApiResource, crdName, resourceOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { backoffMs, InterruptibleSleep } from '../../kube/delays.ts';
import { messageOf, retryAfterMs } from '../../kube/errors.ts';
import { Informer, type InformerOptions, type Mirror } from '../../kube/informer.ts';
import { CLUSTER_WIDE, InformerSet } from '../../kube/informer-set.ts';
import { type IngressOptions, isServed } from '../../resources/ingress.ts';
import { KIND_NAMES, KINDS, type Kind, kindsToRead, type Resources } from '../../resources/kinds.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import { type Metadata, objectKey } from '../../resources/object.ts';
import { discover } from './discovery.ts';
import { LoadGate } from './load-gate.ts';
import { NamespaceScope } from './namespace-scope.ts';
import { OnDemand } from './on-demand.ts';
import { trim } from './trim.ts';

/** How a kind is served. A new value means that its version or its schema has changed. */
export interface Served {
  readonly version: string;
  readonly definition: string | undefined;
}

export interface ClusterOptions {
  /** Headgate's own. Its `OWN_KINDS` are read even if it is not watched. */
  namespace: string;
  /** Absent for every namespace. */
  watchNamespaces?: readonly string[];
  /** How long start-up waits for one of `watchNamespaces` that may not be read. */
  maxForbiddenMs?: number;
  /** Without it, Ingresses are not read. */
  ingress?: IngressOptions;
  /** The ConfigMaps to load even though nothing names them. */
  keepsConfigMap?: (metadata: Metadata) => boolean;
}

const CRD = 'CustomResourceDefinition';
const METADATA_ONLY: readonly Kind[] = ['Secret', 'ConfigMap', 'Namespace', CRD];
/** The Services of Gateways are in Headgate's namespace, and their slices say in which zone each replica runs. */
const OWN_KINDS: readonly Kind[] = ['Service', 'EndpointSlice'];
const KIND_BY_CRD = new Map(KIND_NAMES.map((kind) => [crdName(kind), kind]));
const INSTALL_COMMAND =
  'kubectl apply --server-side -f https://github.com/kubernetes-sigs/gateway-api/releases/download/v1.7.0/standard-install.yaml';
const MAX_DISCOVERY_INTERVAL_MS = 60_000;
const MAX_DISCOVERY_BACKOFF_MS = 10_000;
const MAX_FORBIDDEN_MS = 60_000;

/** Fills the store from the API server, with an informer for each kind that is served. */
export class Cluster {
  readonly #kinds: readonly Kind[];
  readonly #mirrors = new Map<Kind, Mirror[]>();
  readonly #informers = new Map<Kind, InformerSet>();
  readonly #secrets: OnDemand<'Secret'>;
  readonly #scope: NamespaceScope;
  readonly #served = new Map<Kind, Served>();
  /** The uid and generation of each kind's CRD. */
  readonly #definitions = new Map<Kind, string>();
  readonly #rediscover = new InterruptibleSleep();
  #onSynced: (() => void) | undefined;
  #missing = '';

  constructor(
    private readonly client: KubeClient,
    graph: Graph,
    private readonly store: Sources<Resources>,
    private readonly log: Logger,
    private readonly options: ClusterOptions,
  ) {
    const { namespace, watchNamespaces, keepsConfigMap, ingress } = options;
    this.#kinds = kindsToRead(ingress !== undefined);
    this.#scope = new NamespaceScope(watchNamespaces, log);
    const context = { client, graph, gate: new LoadGate(graph), log, watchNamespaces };
    this.#secrets = new OnDemand('Secret', store.Secret, context);
    this.mirror('Secret', this.#secrets);
    this.mirror('ConfigMap', new OnDemand('ConfigMap', store.ConfigMap, context, keepsConfigMap));
    this.mirror(CRD, this.#definitionMirror());
    for (const kind of this.#kinds) {
      if (!this.#mirrors.has(kind)) this.mirror(kind, this.#storeMirror(kind));
      const informers = new InformerSet((namespace) => this.#informerOf(kind, namespace));
      this.#informers.set(kind, informers);
      if (KINDS[kind].namespaced) this.#scope.add(informers, OWN_KINDS.includes(kind) ? [namespace] : []);
      else informers.cover([CLUSTER_WIDE]);
    }
    this.mirror('Namespace', this.#scope);
    // The deleted namespace may have been the last one that was not listed yet.
    this.mirror('Namespace', { put() {}, remove: () => queueMicrotask(() => this.#checkSynced()) });
  }

  /** Passes a kind's untrimmed objects to `mirror`, each after it is stored. Call it before `start`. */
  mirror<T extends ApiObject>(kind: Kind, mirror: Mirror<T>): void {
    this.#mirrors.set(kind, [...(this.#mirrors.get(kind) ?? []), mirror]);
  }

  /** Calls `onSynced` once, when the required kinds are served and every served kind has been listed. */
  start(onSynced: () => void): void {
    this.#onSynced = onSynced;
    this.#follow(CRD, { version: 'v1', definition: undefined });
  }

  /** Follows the objects with these labels in the watched namespaces, of a namespaced resource that is not in the store. */
  watch<T extends ApiObject>(
    resource: ApiResource,
    labelSelector: string,
    mirror: Mirror<T>,
  ): Pick<Informer, 'synced' | 'healthy'> {
    const listed = (): void => {
      if (informers.synced) mirror.listed?.();
    };
    const each: Mirror<T> = {
      put: (key, object) => mirror.put(key, object),
      remove: (key) => mirror.remove(key),
      listed,
    };
    const informers = new InformerSet((namespace) => this.#informer(each, namespace, { labelSelector }));
    this.#scope.add(informers);
    informers.follow(resource);
    return informers;
  }

  /** Whether the namespace's objects are read. In any other, an object that is not in the store may well exist. */
  watches(namespace: string): boolean {
    return this.#scope.includes(namespace);
  }

  served(kind: Kind): Served | undefined {
    return this.#served.get(kind);
  }

  /** Whether the kind's objects are being kept up to date at this moment. */
  healthy(kind: Kind): boolean {
    return this.#informers.get(kind)?.healthy ?? false;
  }

  #informerOf(kind: Kind, namespace: string): Informer {
    const each = (visit: (mirror: Mirror) => void): void => this.#mirrors.get(kind)?.forEach(visit);
    const all: Mirror = {
      put: (key, object) => each((mirror) => mirror.put(key, object)),
      remove: (key) => each((mirror) => mirror.remove(key)),
      listed: (namespace) => {
        each((mirror) => mirror.listed?.(namespace));
        this.#checkSynced();
      },
    };
    return this.#informer(all, namespace, { metadataOnly: METADATA_ONLY.includes(kind) });
  }

  /** A tenant's namespace that was recreated has lost our Role. That must not keep the others from being served. */
  #informer(mirror: Mirror, namespace: string, options: InformerOptions): Informer {
    const { namespace: own, maxForbiddenMs = MAX_FORBIDDEN_MS } = this.options;
    const required = namespace === CLUSTER_WIDE || namespace === own;
    return new Informer(this.client, mirror, this.log, required ? options : { ...options, maxForbiddenMs });
  }

  #storeMirror<K extends Kind>(kind: K): Mirror {
    const source = this.store[kind];
    return { put: (key, object) => source.set(key, trim(kind, object)), remove: (key) => source.delete(key) };
  }

  #definitionMirror(): Mirror {
    const stored = this.#storeMirror(CRD);
    let discovering: Promise<void> | undefined;
    const note = (name: string, crd?: ApiObject): void => {
      const kind = KIND_BY_CRD.get(name);
      if (!kind) return;
      if (crd) this.#definitions.set(kind, `${crd.metadata.uid}/${crd.metadata.generation}`);
      else this.#definitions.delete(kind);
      if (discovering) this.#rediscover.interrupt();
    };
    return {
      put: (name, crd) => {
        if (name.endsWith(`.${GATEWAY_GROUP}`)) stored.put(name, crd);
        note(name, crd);
      },
      remove: (name) => {
        stored.remove(name);
        note(name);
      },
      listed: () => {
        discovering ??= this.#keepDiscovering();
      },
    };
  }

  /** Discovery lags behind a CRD's watch event, so after each event it is repeated at growing intervals. */
  async #keepDiscovering(): Promise<void> {
    for (let round = 1; ; round++) {
      let delay = backoffMs(round, MAX_DISCOVERY_INTERVAL_MS);
      try {
        this.#adopt(await discover(this.client, this.#kinds));
      } catch (error) {
        this.log.warn({ cause: messageOf(error) }, 'cannot discover the served kinds; retrying');
        delay = retryAfterMs(error) + backoffMs(round, MAX_DISCOVERY_BACKOFF_MS);
      }
      if (await this.#rediscover.sleep(delay)) round = 0;
    }
  }

  #adopt(versions: Map<Kind, string>): void {
    for (const kind of this.#kinds) {
      const version = versions.get(kind);
      const definition = this.#definitions.get(kind);
      const current = this.#served.get(kind);
      if (version !== undefined) {
        // A new schema changes defaults and pruning without any watch event, so it also requires a new list.
        if (current?.version !== version || current.definition !== definition)
          this.#follow(kind, { version, definition });
      } else if (current && definition === undefined) {
        // While its CRD exists, a kind that discovery omits may only be on an API server that is still starting.
        this.#served.delete(kind);
        this.#informers.get(kind)?.clear();
        this.log.info({ kind }, 'the kind is no longer served');
      }
    }
    const missing = this.#missingKinds().join(', ');
    if (missing && missing !== this.#missing) {
      this.log.error(`waiting for the Gateway API's CRDs (${missing}). Install them with: ${INSTALL_COMMAND}`);
    }
    this.#missing = missing;
    this.#checkSynced();
  }

  #follow(kind: Kind, served: Served): void {
    this.#served.set(kind, served);
    this.#informers.get(kind)?.follow(resourceOf(kind, served.version));
    this.log[this.#onSynced ? 'debug' : 'info']({ kind, version: served.version }, 'watching');
  }

  #missingKinds(): Kind[] {
    return this.#kinds.filter((kind) => !KINDS[kind].optional && !this.#served.has(kind));
  }

  #checkSynced(): void {
    const onSynced = this.#onSynced;
    if (!onSynced || this.#missingKinds().length > 0) return;
    for (const kind of this.#served.keys()) if (!this.#informers.get(kind)?.synced) return;
    this.#onSynced = undefined;
    const certificates = this.#ingressCertificates();
    if (certificates.size === 0) onSynced();
    else void this.#secrets.preload(certificates, onSynced);
  }

  #ingressCertificates(): Set<string> {
    const { ingress } = this.options;
    const keys = new Set<string>();
    for (const [, object] of this.store.Ingress.entries()) {
      if (!ingress || !isServed(object, ingress)) continue;
      for (const { secretName: name } of object.spec.tls ?? []) {
        if (name) keys.add(objectKey({ namespace: object.metadata.namespace, name }));
      }
    }
    return keys;
  }
}

import type { Sources } from '../../controller/engine/collection.ts';
import { KubeClient } from '../../controller/kube/client.ts';
import { type ClusterChoice, Credentials } from '../../controller/kube/credentials.ts';
import { messageOf } from '../../controller/kube/errors.ts';
import type { Kind, Resources } from '../../controller/resources/kinds.ts';
import { splitKey } from '../../controller/resources/object.ts';
import { Snapshot } from '../../controller/sources/cluster/snapshot.ts';
import { type Entry, storeObject } from '../../controller/sources/files/manifest.ts';
import { PLACEHOLDER_CLASS } from '../check/parents.ts';
import type { Model } from '../model/model.ts';
import { describeForbidden, readScope, type Scope } from './cluster-scope.ts';
import { type CompileOptions, type InferredSettings, Offline } from './offline.ts';
import { allowsExternalNames, withReportedPlugins } from './reported-settings.ts';
import { ReportedStatus } from './reported-status.ts';
import { addUnreadObjects } from './unread-objects.ts';
import { addUnreadParents, type UnreadParent } from './unread-parents.ts';

export interface ClusterOptions extends CompileOptions, ClusterChoice {
  /** `all` by default. */
  scope?: Scope;
  /** In place of the kubeconfig context's. */
  namespace?: string;
  /** Kinds that need no note if they cannot be read. */
  optionalKinds?: readonly Kind[];
}

/** An object to lay over the cluster's, as `kubectl apply` would. A `Manifest` is one. */
export type Applied = Pick<Entry, 'kind' | 'key' | 'object'>;

export interface FromCluster {
  model: Model;
  /** The kinds that could not be read, and what is assumed in their place. */
  notes: string[];
  /** The objects that were named and could not be read, as `Kind key`. The model's are made up. */
  unread: readonly string[];
  /** The Gateways and ListenerSets among them, by `statusKey`. */
  unreadParents: ReadonlyMap<string, UnreadParent>;
}

/** Reads the cluster once. The connection stays open during `use`, since each compilation may ask for more Secrets. */
export async function readCluster<T>(options: ClusterOptions, use: (cluster: Cluster) => Promise<T>): Promise<T> {
  const credentials = await Credentials.load(options);
  const client = new KubeClient(credentials);
  const open = async (): Promise<Cluster> => {
    const namespace = options.namespace ?? credentials.namespace ?? 'default';
    const read = new Offline(options);
    const snapshot = await Snapshot.open(client, read.store);
    const only = await readScope(snapshot, options.scope ?? 'all', namespace, options.ingress);
    return new Cluster(read, snapshot, options, namespace, only);
  };
  try {
    const cluster = await open().catch((error) => {
      throw new Error(`cannot read the cluster at ${credentials.server.origin}: ${messageOf(error)}`);
    });
    return await use(cluster);
  } finally {
    client.close();
  }
}

/** A cluster's objects at one moment, which can be compiled any number of times. */
export class Cluster {
  readonly reported: ReportedStatus;
  readonly #inferred: InferredSettings;
  /** Whether the user may read each Secret and ConfigMap that has been asked for, by `Kind key`. */
  readonly #readable = new Map<string, boolean>();

  constructor(
    private readonly read: Offline,
    private readonly snapshot: Snapshot,
    readonly options: ClusterOptions,
    /** The one that was asked for, or the kubeconfig context's. */
    readonly namespace: string,
    /** Set if the routes of other namespaces may be missing. */
    readonly onlyNamespace: string | undefined,
  ) {
    const reported = new ReportedStatus(snapshot, options);
    this.reported = reported;
    this.#inferred = {
      allowExternalName: allowsExternalNames(read.store, reported),
      adaptPlugins: (local) => withReportedPlugins(local, read.store, reported),
    };
  }

  /** As they were read, with nothing assumed. */
  get objects(): Sources<Resources> {
    return this.read.store;
  }

  readonly covers = (kind: Kind, namespace?: string): boolean => this.snapshot.covers(kind, namespace);

  /** Each call gives a model of its own. A Service that only `applied` has is assumed to get ready endpoints. */
  async compile(applied: readonly Applied[] = []): Promise<FromCluster> {
    const { offline, unreadParents, unread } = this.#assume(applied);
    const wanted = new Map<string, ['Secret' | 'ConfigMap', string]>();
    const trusted = new Set<string>();
    const model = await offline.compile(
      (kind, key) => {
        if (kind === 'ClusterTrustBundle') return !this.covers(kind);
        if (key.endsWith(':assumed')) return true;
        const readable = this.#readable.get(`${kind} ${key}`);
        if (readable === undefined) wanted.set(`${kind} ${key}`, [kind, key]);
        if (!readable) trusted.add(key);
        return !readable;
      },
      this.options.ingress,
      this.#inferred,
    );
    // Only a compilation tells which Secrets and ConfigMaps matter, and no other is ever read.
    for (const [id, [kind, key]] of wanted) this.#readable.set(id, await this.snapshot.get(kind, key));
    if ([...wanted.keys()].some((id) => this.#readable.get(id))) return this.compile(applied);

    const notes = [
      ...describeForbidden(this.snapshot, this.onlyNamespace, this.options.optionalKinds),
      trusted.size > 0 && 'Secrets and ConfigMaps that you may not read are assumed to be valid',
    ];
    return { model, unreadParents, unread, notes: notes.flatMap((note) => note || []) };
  }

  #assume(applied: readonly Applied[]) {
    const { objects, covers, reported } = this;
    const { ingress, controllerName } = this.options;
    const offline = this.read.copy();
    const { store } = offline;
    for (const name of reported.classes) {
      const { metadata = { name }, spec } = store.GatewayClass.peek(name) ?? {};
      store.GatewayClass.set(name, { metadata, spec: { ...spec, controllerName } });
    }
    for (const entry of applied) storeObject(store, asApplied(entry, objects));
    const others = addUnreadObjects(store, covers, ingress);
    const unreadParents = addUnreadParents(store, covers, reported, ingress);
    if (unreadParents.size > 0) offline.assumeClasses([PLACEHOLDER_CLASS]);
    offline.assumeEndpoints((key) => !covers('EndpointSlice', splitKey(key).namespace) || !objects.Service.peek(key));
    const parents = [...unreadParents.values()].map(({ kind, key }) => `${kind} ${key}`);
    return { offline, unreadParents, unread: [...parents, ...others] };
  }
}

/** An object keeps its age and its uid, which decide ties. A new one is younger than all that exist. */
export function asApplied({ kind, key, object }: Applied, objects: Sources<Resources>): Applied {
  const { uid, creationTimestamp = '9999-12-31T23:59:59Z' } = objects[kind].peek(key)?.metadata ?? {};
  return { kind, key, object: { ...object, metadata: { ...object.metadata, uid, creationTimestamp } } };
}

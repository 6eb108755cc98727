import type { Sources } from '../../controller/engine/collection.ts';
import { KubeClient } from '../../controller/kube/client.ts';
import { type ClusterChoice, Credentials } from '../../controller/kube/credentials.ts';
import { messageOf } from '../../controller/kube/errors.ts';
import { KINDS, type Kind, type Resources } from '../../controller/resources/kinds.ts';
import { DEFAULT_GATEWAY_CLASS } from '../../controller/resources/names.ts';
import { fetchOne, type Snapshot, takeSnapshot } from '../../controller/sources/cluster/snapshot.ts';
import { type Entry, storeObject } from '../../controller/sources/files/manifest.ts';
import type { Model } from '../model/model.ts';
import { type CompileOptions, Offline } from './offline.ts';

export interface ClusterOptions extends CompileOptions, ClusterChoice {}

/** An object to lay over the cluster's, as `kubectl apply` would. A `Manifest` is one. */
export type Applied = Pick<Entry, 'kind' | 'key' | 'object'>;

export interface FromCluster {
  model: Model;
  /** What could not be read, and what is assumed in its place. */
  notes: string[];
  statuses: Snapshot['statuses'];
}

const ESSENTIAL: readonly Kind[] = ['Gateway', 'HTTPRoute', 'Service', 'Ingress'];
const ASSUMPTIONS: Partial<Record<Kind, string>> = {
  GatewayClass: `the class ${DEFAULT_GATEWAY_CLASS} is assumed to be Headgate's`,
  GatewayParameters: 'they are assumed to be valid and empty',
  EndpointSlice: 'Services are assumed to be healthy',
  TrafficPolicy: 'their filters, which may refuse or change the request, are not shown',
  Namespace: 'listeners that select namespaces by label may admit more than is shown',
};

/** Reads the cluster once. The connection stays open during `use`, since each compilation may ask for more Secrets. */
export async function readCluster<T>(options: ClusterOptions, use: (cluster: Cluster) => Promise<T>): Promise<T> {
  const credentials = await Credentials.load(options);
  const client = new KubeClient(credentials);
  try {
    const read = new Offline(options);
    const snapshot = await takeSnapshot(client, read.store, { ingresses: options.ingress !== undefined })
      .then(requireEssentials)
      .catch((error) => {
        throw new Error(`cannot read the cluster at ${credentials.server.origin}: ${messageOf(error)}`);
      });
    return await use(new Cluster(client, read, snapshot, options, credentials.namespace ?? 'default'));
  } finally {
    client.close();
  }
}

function requireEssentials(snapshot: Snapshot): Snapshot {
  const missing = ESSENTIAL.filter((kind) => snapshot.forbidden.has(kind)).map((kind) => KINDS[kind].plural);
  if (missing.length === 0) return snapshot;
  throw new Error(`you may not list ${missing.join(', ')} in all namespaces; ask for that right, or pass -f PATH`);
}

/** A cluster's objects at one moment, which can be compiled any number of times. */
export class Cluster {
  /** Whether the user may read each Secret and ConfigMap that has been asked for, by `Kind key`. */
  readonly #readable = new Map<string, boolean>();

  constructor(
    private readonly client: KubeClient,
    private readonly read: Offline,
    private readonly snapshot: Snapshot,
    private readonly options: ClusterOptions,
    /** The kubeconfig context's. */
    readonly namespace: string,
  ) {}

  /** As they were read, with nothing assumed. */
  get objects(): Sources<Resources> {
    return this.read.store;
  }

  /** Each call gives a model of its own. A Service that only `applied` has is assumed to get ready endpoints. */
  async compile(applied: readonly Applied[] = []): Promise<FromCluster> {
    const { forbidden, statuses } = this.snapshot;
    for (;;) {
      const wanted = new Map<string, ['Secret' | 'ConfigMap', string]>();
      let assumed = false;
      const model = await this.#fill(applied).compile((kind, key) => {
        if (kind === 'ClusterTrustBundle') return forbidden.has(kind);
        const readable = this.#readable.get(`${kind} ${key}`);
        if (readable === undefined) wanted.set(`${kind} ${key}`, [kind, key]);
        assumed ||= !readable;
        return !readable;
      }, this.options.ingress);
      if (wanted.size === 0) return { model, notes: this.#notes(assumed), statuses };
      // Only a compilation tells which Secrets and ConfigMaps matter, and no other is ever read.
      for (const [id, [kind, key]] of wanted)
        this.#readable.set(id, await fetchOne(this.client, this.objects, kind, key));
    }
  }

  #fill(applied: readonly Applied[]): Offline {
    const { objects, options } = this;
    const { forbidden } = this.snapshot;
    const offline = this.read.copy();
    for (const entry of applied) storeObject(offline.store, asApplied(entry, objects));
    offline.assumeClasses([
      ...(forbidden.has('GatewayClass') ? [DEFAULT_GATEWAY_CLASS] : []),
      ...(options.class ?? []),
    ]);
    offline.assumeEndpoints((service) => forbidden.has('EndpointSlice') || !objects.Service.peek(service));
    if (forbidden.has('GatewayParameters')) offline.assumeParameters();
    return offline;
  }

  #notes(secretsAssumed: boolean): string[] {
    const notes = [...this.snapshot.forbidden]
      .filter((kind) => kind !== 'ClusterTrustBundle')
      .sort()
      .map((kind) => `you may not list ${KINDS[kind].plural}, so ${ASSUMPTIONS[kind] ?? 'they are left out'}`);
    return secretsAssumed ? [...notes, 'Secrets and ConfigMaps that you may not read are assumed to be valid'] : notes;
  }
}

/** An object keeps its age and its uid, which decide ties. A new one is younger than all that exist. */
export function asApplied({ kind, key, object }: Applied, objects: Sources<Resources>): Applied {
  const { uid, creationTimestamp = '9999-12-31T23:59:59Z' } = objects[kind].peek(key)?.metadata ?? {};
  return { kind, key, object: { ...object, metadata: { ...object.metadata, uid, creationTimestamp } } };
}

import { createSources, Source } from '../../../src/controller/engine/collection.ts';
import { Graph } from '../../../src/controller/engine/graph.ts';
import { createReconciler } from '../../../src/controller/reconciler/reconciler.ts';
import { KIND_NAMES, KINDS } from '../../../src/controller/resources/kinds.ts';
import { CONTROLLER_NAME } from '../../../src/controller/resources/names.ts';
import { storeObject } from '../../../src/controller/sources/files/manifest.ts';
import { ManifestReader } from '../../../src/controller/sources/files/manifest-reader.ts';

const strictReader = new ManifestReader();
const lenientReader = new ManifestReader({ lenient: true });

export const SERVICE_EXPOSURE = { mode: 'service', namespace: 'headgate', serviceType: 'LoadBalancer' };

/** Reads YAML as a user's files are read. `lenient` admits what only other versions of the CRDs would store. */
export function read(text, lenient = false) {
  const { manifests, problems } = (lenient ? lenientReader : strictReader).read('test.yaml', text);
  if (problems.length > 0) throw new Error(JSON.stringify(problems, null, 2));
  return manifests;
}

/** One object with its defaults applied. `key` is `namespace/name`, or a name alone. */
export function manifest(kind, key, body = {}, metadata = {}) {
  const [name, namespace] = key.split('/').reverse();
  const { group, versions } = KINDS[kind];
  const apiVersion = group ? `${group}/${versions[0]}` : versions[0];
  return read(JSON.stringify({ apiVersion, kind, metadata: { name, namespace, ...metadata }, ...body }))[0];
}

/** The real store, engine and reconciler, with the `headgate` class in place. */
export class World {
  store = createSources(KIND_NAMES);
  unavailableSockets = new Source();
  /** A test that expects a transform to throw replaces it. */
  onError = (error, _stage, _key) => {
    throw error;
  };
  graph = new Graph((...failure) => this.onError(...failure));
  reconciler;

  constructor({ exposure = { mode: 'host', addresses: ['192.0.2.1'] }, allowExternalName = false, ...more } = {}) {
    const { unavailableSockets } = this;
    this.reconciler = createReconciler(this.graph, this.store, {
      exposure,
      allowExternalName,
      unavailableSockets,
      ...more,
    });
    this.apply(manifest('GatewayClass', 'headgate', { spec: { controllerName: CONTROLLER_NAME } }));
  }

  apply(...manifests) {
    for (const each of manifests) storeObject(this.store, each);
    this.graph.flush();
    return this;
  }

  remove(...manifests) {
    for (const { kind, key } of manifests) this.store[kind].delete(key);
    this.graph.flush();
    return this;
  }

  /** Every output, as plain objects. */
  result() {
    const { table, statuses, services } = this.reconciler;
    return Object.fromEntries(
      Object.entries({ ...table, statuses, services }).map(([name, all]) => [name, Object.fromEntries(all.entries())]),
    );
  }

  /** The keys of the outputs that `action` changed, and the number of transforms that it ran. */
  measure(action) {
    const { table, statuses, services } = this.reconciler;
    const feeds = Object.entries({ ...table, statuses, services }).map(([name, all]) => [name, all.feed()]);
    for (const [, feed] of feeds) feed();
    const before = this.graph.transforms;
    action();
    const changed = feeds.flatMap(([name, feed]) => feed().map(([key]) => `${name} ${key}`));
    return { transforms: this.graph.transforms - before, changed };
  }

  status(key) {
    return this.reconciler.statuses.peek(key)?.owned;
  }
}

/** Such as `False BackendNotFound`. */
export function conditionOf({ conditions }, type) {
  const condition = conditions.find((each) => each.type === type);
  return condition && `${condition.status} ${condition.reason}`;
}

export function messageOf({ conditions }, type) {
  return conditions.find((each) => each.type === type)?.message;
}

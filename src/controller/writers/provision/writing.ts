// What the two provisioners share.
import type { Logger } from '../../../base/telemetry/logger.ts';
import type { Collection } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import type { ApiObject, ApiResource } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import type { Leadership } from '../../kube/leader.ts';
import { ANNOTATIONS } from '../../resources/generated.ts';
import { splitKey } from '../../resources/object.ts';
import type { Cluster } from '../../sources/cluster/cluster.ts';

export interface WriterContext {
  client: KubeClient;
  cluster: Pick<Cluster, 'mirror' | 'watch' | 'watches' | 'healthy' | 'served'>;
  /** Must not be held before the graph has first settled, or every object would look like an orphan. */
  leadership: Leadership;
  graph: Graph;
  controllerName: string;
  log: Logger;
}

export const STALE_VIEW_RETRY_MS = 1000;
export const MAX_REFUSAL_LENGTH = 500;
const DECIDING_KINDS = ['GatewayClass', 'Gateway', 'Service'] as const;

/** The collection as of the last time that the graph settled. `changed` is told each key that differs. */
export function settledCopy<T>(
  graph: Graph,
  collection: Collection<T>,
  changed: (key: string) => void,
): ReadonlyMap<string, T> {
  const copy = new Map<string, T>();
  const changes = collection.feed();
  graph.onSettled(() => {
    for (const [key, value] of changes()) {
      if (value) copy.set(key, value);
      else copy.delete(key);
      changed(key);
    }
  });
  return copy;
}

/**
 * Whether the lack of an intent proves that a Gateway no longer wants its objects. A released address may be lost for
 * good, so it does only while the watches and the intents are current, and never for a namespace that is left out.
 */
export function viewOf({ cluster, graph }: WriterContext, gateway: string): 'current' | 'stale' | 'unwatched' {
  if (!cluster.watches(splitKey(gateway).namespace ?? '')) return 'unwatched';
  const parameters = cluster.healthy('GatewayParameters') || !cluster.served('GatewayParameters');
  return parameters && DECIDING_KINDS.every((kind) => cluster.healthy(kind)) && graph.settled ? 'current' : 'stale';
}

/** What to do about an object that has the name of one of a Gateway's. `madeFor` is its annotation for a Gateway. */
export function notOurs(madeFor: string | undefined, gateway: string | undefined, controllerName: string): string {
  if (madeFor === undefined || madeFor !== gateway) return 'exists and is not ours; delete it, or rename the Gateway';
  const annotation = `${ANNOTATIONS.controller}=${controllerName}`;
  return `was made under another controller name; if that install is gone, annotate it with ${annotation} to keep it`;
}

/** Fails with 409 if the object has changed since we saw it. Resolves to false if it was gone already. */
export async function deleteUnchanged(
  client: KubeClient,
  resource: ApiResource,
  { metadata }: ApiObject,
): Promise<boolean> {
  const { namespace, name, uid, resourceVersion } = metadata;
  try {
    await client.call(
      'delete',
      { ...resource, namespace, name },
      { body: { preconditions: { uid, resourceVersion } } },
    );
    return true;
  } catch (error) {
    if (hasCode(error, 404)) return false;
    throw error;
  }
}

// Reads a cluster once, with whatever rights the user has. It only lists and gets.
import type { Sources } from '../../engine/collection.ts';
import { type ApiObject, resourceOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { KINDS, type Kind, kindsToRead, type Resources } from '../../resources/kinds.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import { objectKey, splitKey } from '../../resources/object.ts';
import { statusKey } from '../../resources/status.ts';
import { discover } from './discovery.ts';
import { POSSIBLE_KEY } from './on-demand.ts';
import { trim } from './trim.ts';

interface Page {
  items?: ApiObject[];
  metadata: { continue?: string };
}

export interface Snapshot {
  /** The kinds that the user may not list. */
  forbidden: Set<Kind>;
  /** The status that controllers wrote on Gateways and routes, by `statusKey`. */
  statuses: Map<string, unknown>;
}

const PAGE_SIZE = '500';
const NEVER_LISTED: readonly Kind[] = ['Secret', 'ConfigMap', 'CustomResourceDefinition'];

export async function takeSnapshot(
  client: KubeClient,
  store: Sources<Resources>,
  { ingresses = false } = {},
): Promise<Snapshot> {
  const served = await discover(client, kindsToRead(ingresses));
  if (!served.has('Gateway')) throw new Error("the cluster does not have the Gateway API's CRDs");
  const snapshot: Snapshot = { forbidden: new Set(), statuses: new Map() };
  const list = async <K extends Kind>(kind: K, version: string): Promise<void> => {
    let page: Page | undefined;
    do {
      const query = { limit: PAGE_SIZE, continue: page?.metadata.continue };
      page = await client.call<Page>('list', resourceOf(kind, version), { query });
      for (const object of page.items ?? []) {
        const key = objectKey(object.metadata);
        store[kind].set(key, trim(kind, object));
        if (KINDS[kind].group === GATEWAY_GROUP) snapshot.statuses.set(statusKey(kind, key), object.status);
      }
    } while (page.metadata.continue);
  };
  await Promise.all(
    [...served]
      .filter(([kind]) => !NEVER_LISTED.includes(kind))
      .map(([kind, version]) =>
        list(kind, version).catch((error) => {
          if (!hasCode(error, 403)) throw error;
          snapshot.forbidden.add(kind);
        }),
      ),
  );
  return snapshot;
}

/** Puts one object in the store if it exists. Returns false if the user may not read it. */
export async function fetchOne<K extends 'Secret' | 'ConfigMap'>(
  client: KubeClient,
  store: Sources<Resources>,
  kind: K,
  key: string,
): Promise<boolean> {
  if (!POSSIBLE_KEY.test(key)) return true;
  try {
    const target = { ...resourceOf(kind), ...splitKey(key) };
    store[kind].set(key, trim(kind, await client.call<ApiObject>('get', target)));
  } catch (error) {
    if (!hasCode(error, 403, 404)) throw error;
    return error.code === 404;
  }
  return true;
}

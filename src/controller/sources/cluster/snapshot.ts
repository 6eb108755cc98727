// Reads a cluster once, with whatever rights the user has. It only lists and gets.
import type { Sources } from '../../engine/collection.ts';
import { type ApiObject, resourceOf } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { KIND_NAMES, KINDS, type Kind, type Resources } from '../../resources/kinds.ts';
import { EXPERIMENTAL_GROUP, GATEWAY_GROUP, HEADGATE_GROUP } from '../../resources/names.ts';
import { objectKey, splitKey } from '../../resources/object.ts';
import { statusKey } from '../../resources/status.ts';
import { discover } from './discovery.ts';
import { POSSIBLE_KEY } from './on-demand.ts';
import { trim } from './trim.ts';

interface Page {
  items?: ApiObject[];
  metadata: { continue?: string };
}

const PAGE_SIZE = '500';
const NEVER_LISTED: readonly Kind[] = ['Secret', 'ConfigMap', 'CustomResourceDefinition'];
const GROUPS_WITH_CONDITIONS: readonly string[] = [GATEWAY_GROUP, EXPERIMENTAL_GROUP, HEADGATE_GROUP];

/** Fills a store, and remembers which parts of the cluster it has seen. */
export class Snapshot {
  /** The status that controllers wrote, by `statusKey`. */
  readonly statuses = new Map<string, unknown>();
  /** The kinds that the cluster serves, and that can be listed. */
  readonly kinds: readonly Kind[];
  /** A kind for all namespaces, or `kind/namespace`. */
  readonly #listed = new Set<string>();

  static async open(client: KubeClient, store: Sources<Resources>): Promise<Snapshot> {
    const served = await discover(client, KIND_NAMES);
    if (!served.has('Gateway')) throw new Error("the cluster does not have the Gateway API's CRDs");
    return new Snapshot(client, store, served);
  }

  private constructor(
    private readonly client: KubeClient,
    readonly store: Sources<Resources>,
    private readonly versions: ReadonlyMap<Kind, string>,
  ) {
    this.kinds = KIND_NAMES.filter((kind) => versions.has(kind) && !NEVER_LISTED.includes(kind));
  }

  /** Whether an object that the store lacks does not exist. Without `namespace`, whether that holds everywhere. */
  covers(kind: Kind, namespace?: string): boolean {
    return !this.versions.has(kind) || this.#listed.has(kind) || this.#listed.has(`${kind}/${namespace}`);
  }

  /** Skips the kinds that the user may not list. */
  async list(kinds: readonly Kind[], namespace?: string): Promise<void> {
    const wanted = kinds.filter((kind) => !this.covers(kind, namespace));
    await Promise.all(
      wanted.map((kind) =>
        this.#list(kind, KINDS[kind].namespaced ? namespace : undefined).catch((error) => {
          if (!hasCode(error, 403)) throw error;
        }),
      ),
    );
  }

  /** Puts one object in the store if it exists. Returns false if the user may not read it. */
  async get(kind: 'Secret' | 'ConfigMap' | 'Namespace', key: string): Promise<boolean> {
    if (kind !== 'Namespace' && !POSSIBLE_KEY.test(key)) return true;
    try {
      this.#keep(kind, await this.client.call<ApiObject>('get', { ...resourceOf(kind), ...splitKey(key) }));
    } catch (error) {
      if (!hasCode(error, 403, 404)) throw error;
      return error.code === 404;
    }
    return true;
  }

  async #list(kind: Kind, namespace: string | undefined): Promise<void> {
    const target = { ...resourceOf(kind, this.versions.get(kind)), namespace };
    let page: Page | undefined;
    do {
      const query = { limit: PAGE_SIZE, continue: page?.metadata.continue };
      page = await this.client.call<Page>('list', target, { query });
      for (const object of page.items ?? []) this.#keep(kind, object);
    } while (page.metadata.continue);
    this.#listed.add(namespace ? `${kind}/${namespace}` : kind);
  }

  #keep<K extends Kind>(kind: K, object: ApiObject): void {
    const key = objectKey(object.metadata);
    this.store[kind].set(key, trim(kind, object));
    if (GROUPS_WITH_CONDITIONS.includes(KINDS[kind].group)) this.statuses.set(statusKey(kind, key), object.status);
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { Sources } from '../../engine/collection.ts';
import { type ApiObject, crdName, resourceOf, type Target } from '../../kube/api.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ApiError, ConnectionError, hasCode } from '../../kube/errors.ts';
import {
  describeId,
  type Edit,
  type EditableKind,
  type Editor,
  type ObjectId,
  Refusal,
} from '../../resources/editor.ts';
import type { Resources } from '../../resources/kinds.ts';
import type { Cluster } from './cluster.ts';
import { WriteTracker } from './write-tracker.ts';

const MAX_ATTEMPTS = 20;
const RETRY_STEP_MS = 10;

type Stored<K extends EditableKind> = ApiObject & { metadata: { finalizers?: string[] }; spec: Resources[K]['spec'] };

interface Context {
  client: KubeClient;
  cluster: Pick<Cluster, 'served' | 'watches'>;
  writes: WriteTracker;
}

/** Returns an editor for an Authorization header. Its calls use that token and none of our credentials. */
export function callerEditors(
  client: KubeClient,
  cluster: Context['cluster'],
  store: Sources<Resources>,
): (authorization: string | undefined) => Editor {
  const context = { client, cluster, writes: new WriteTracker(store) };
  return (authorization) => {
    const [, token] = /^Bearer +([!-~]+)$/i.exec(authorization ?? '') ?? [];
    if (token) return new CallerEditor(context, token);
    throw new Refusal(401, 'a write is made in your name; send a Kubernetes token as "Authorization: Bearer TOKEN"');
  };
}

/** Read-modify-write with the resourceVersion as a precondition, so that no other writer's change is lost. */
class CallerEditor implements Editor {
  constructor(
    private readonly context: Context,
    private readonly bearerToken: string,
  ) {}

  save<K extends EditableKind>(id: ObjectId<K>, edit: Edit<K>): Promise<void> {
    const { client, writes } = this.context;
    const { bearerToken } = this;
    return writes.during(id, async (seen) => {
      const { metadata } = await this.#attempt(id, (target, current: Stored<K> | undefined) => {
        const spec = edit(current?.spec);
        // An edit that changes nothing is sent too, so that RBAC is always checked.
        if (current) return client.call<ApiObject>('update', target, { bearerToken, body: { ...current, spec } });
        const { kind, namespace, name } = id;
        const body = { apiVersion: `${target.group}/${target.version}`, kind, metadata: { namespace, name }, spec };
        return client.call<ApiObject>('create', { ...target, name: undefined }, { bearerToken, body });
      });
      await seen.written(metadata);
    });
  }

  remove<K extends EditableKind>(id: ObjectId<K>, check?: (spec: Resources[K]['spec']) => void): Promise<void> {
    const { client, writes } = this.context;
    return writes.during(id, async (seen) => {
      const { metadata } = await this.#attempt(id, async (target, current: Stored<K> | undefined) => {
        if (!current) throw new Refusal(404, `${describeId(id)} does not exist`);
        check?.(current.spec);
        const body = { preconditions: { uid: current.metadata.uid } };
        await client.call('delete', target, { bearerToken: this.bearerToken, body });
        return current;
      });
      if (metadata.finalizers?.length) {
        const waiting = metadata.finalizers.join(', ');
        throw new Refusal(409, `${describeId(id)} is marked for deletion, but serves until ${waiting} lets it go`);
      }
      await seen.removed(metadata);
    });
  }

  async #attempt<K extends EditableKind, T>(
    id: ObjectId<K>,
    write: (target: Target, current: Stored<K> | undefined) => Promise<T>,
  ): Promise<T> {
    const { client, cluster } = this.context;
    if (!cluster.watches(id.namespace)) {
      throw new Refusal(403, `Headgate does not watch namespace ${id.namespace}; add it to --watch-namespaces`);
    }
    const served = cluster.served(id.kind);
    if (!served) throw new Refusal(503, `the cluster lacks the CRD ${crdName(id.kind)}; install it`);
    const target = { ...resourceOf(id.kind, served.version), namespace: id.namespace, name: id.name };
    for (let attempt = 1; ; attempt++) {
      let current: Stored<K> | undefined;
      try {
        current = await client.call<Stored<K>>('get', target, { bearerToken: this.bearerToken }).catch(ifMissing);
        return await write(target, current);
      } catch (error) {
        // The leader's status writes also change the resourceVersion.
        const conflict = hasCode(error, 409) || (current && hasCode(error, 404));
        if (!conflict || attempt === MAX_ATTEMPTS) throw toRefusal(error);
        await sleep(Math.random() * attempt * RETRY_STEP_MS);
      }
    }
  }
}

function ifMissing(error: unknown): undefined {
  if (hasCode(error, 404)) return undefined;
  throw error;
}

/** Uses the API server's message, because an `ApiError`'s gives advice about our RBAC rules, not the caller's. */
function toRefusal(error: unknown): unknown {
  if (error instanceof ConnectionError)
    return new Refusal(502, `${error.message}; the change may or may not be stored`);
  if (!(error instanceof ApiError)) return error;
  const cause = error.code === 401 ? 'the token is not valid' : (error.status.message ?? error.status.reason ?? '');
  return new Refusal(error.code >= 400 && error.code < 500 ? error.code : 502, `the API server refused: ${cause}`);
}

import { isWell } from '../explain/complaints.ts';
import type { Model } from '../explain/model.ts';
import type { ApiObject } from '../kube/api.ts';
import { KubeClient } from '../kube/client.ts';
import { Credentials } from '../kube/credentials.ts';
import { messageOf } from '../kube/errors.ts';
import { fetchOne, takeSnapshot } from '../kube/snapshot.ts';
import { KINDS, type Kind } from '../resources/kinds.ts';
import { DEFAULT_GATEWAY_CLASS } from '../resources/names.ts';
import { objectKey } from '../resources/object.ts';
import type { Condition, StatusAddress } from '../resources/status.ts';
import { Offline } from './offline.ts';
import type { ExplainOptions } from './offline-options.ts';

/** What the running controller last said of a Gateway. */
export interface Reported {
  addresses: string[];
  /** Why it is not being served. */
  trouble?: string;
}

export interface FromCluster {
  model: Model;
  notes: string[];
  gateways: Map<string, Reported>;
}

const ESSENTIAL: readonly Kind[] = ['Gateway', 'HTTPRoute', 'Service'];
const ASSUMPTIONS: Partial<Record<Kind, string>> = {
  GatewayClass: `the class ${DEFAULT_GATEWAY_CLASS} is assumed to be Headgate's`,
  EndpointSlice: 'Services are assumed to be healthy',
  Namespace: 'listeners that select namespaces by label may admit more than is shown',
};

export async function compileCluster(options: ExplainOptions): Promise<FromCluster> {
  const credentials = await Credentials.load(options.kubeconfig).catch((error) => {
    throw new Error(`${messageOf(error)}. To explain manifests instead, pass -f PATH`);
  });
  const client = new KubeClient(credentials);
  try {
    return await read(client, options);
  } catch (error) {
    throw new Error(`cannot read the cluster at ${credentials.server.origin}: ${messageOf(error)}`);
  } finally {
    client.close();
  }
}

async function read(client: KubeClient, options: ExplainOptions): Promise<FromCluster> {
  const offline = new Offline(options);
  const { forbidden, gateways } = await takeSnapshot(client, offline.store);
  const lacking = ESSENTIAL.filter((kind) => forbidden.has(kind)).map((kind) => KINDS[kind].plural);
  if (lacking.length > 0) {
    throw new Error(`you may not list ${lacking.join(', ')} in all namespaces; ask for that right, or pass -f PATH`);
  }
  offline.assumeClasses([...(forbidden.has('GatewayClass') ? [DEFAULT_GATEWAY_CLASS] : []), ...(options.class ?? [])]);
  if (forbidden.has('EndpointSlice')) offline.assumeEndpoints();

  // A first pass learns which Secrets and ConfigMaps matter, so that no other is ever read.
  const wanted = new Map<string, ['Secret' | 'ConfigMap', string]>();
  await offline.compile((kind, key) => {
    if (kind !== 'ClusterTrustBundle') wanted.set(`${kind} ${key}`, [kind, key]);
    return true;
  });
  const hidden = new Set<string>();
  for (const [object, [kind, key]] of wanted)
    if (!(await fetchOne(client, offline.store, kind, key))) hidden.add(object);
  const model = await offline.compile((kind, key) => forbidden.has(kind) || hidden.has(`${kind} ${key}`));

  const notes = [...forbidden]
    .filter((kind) => kind !== 'ClusterTrustBundle')
    .sort()
    .map((kind) => `you may not list ${KINDS[kind].plural}, so ${ASSUMPTIONS[kind] ?? 'they are left out'}`);
  if (hidden.size > 0) notes.push('Secrets and ConfigMaps that you may not read are assumed to be valid');
  return { model, notes, gateways: new Map(gateways.map((it) => [objectKey(it.metadata), reportOf(it)])) };
}

function reportOf({ status }: ApiObject): Reported {
  const { addresses = [], conditions = [] } = (status ?? {}) as {
    addresses?: StatusAddress[];
    conditions?: Condition[];
  };
  const ill = conditions.find((condition) => condition.type === 'Programmed' && !isWell(condition));
  return { addresses: addresses.map(({ value }) => value), trouble: ill && `${ill.reason}: ${ill.message}` };
}

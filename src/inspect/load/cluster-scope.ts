// Decides how much of a cluster to read, and says what was out of reach.
import type { IngressOptions } from '../../controller/resources/ingress.ts';
import { KINDS, type Kind } from '../../controller/resources/kinds.ts';
import { splitKey } from '../../controller/resources/object.ts';
import type { Snapshot } from '../../controller/sources/cluster/snapshot.ts';
import { ROUTE_KINDS } from '../model/model.ts';
import { allParents, allReferences } from './named-objects.ts';

/** Whose routes are read. `widest` is all namespaces if the user may, and otherwise one. */
export type Scope = 'all' | 'widest' | 'namespace';

const ROUTES: readonly Kind[] = [...ROUTE_KINDS, 'Ingress'];
/** Their lack is made up for without a loss, or is reported where it matters. */
const UNMENTIONED: readonly Kind[] = ['ClusterTrustBundle', 'Ingress', 'GatewayClass', 'Namespace', 'Filter'];
const CONSEQUENCES: Partial<Record<Kind, string>> = {
  GatewayParameters: 'they are assumed to be valid and empty',
  EndpointSlice: 'Services are assumed to be healthy',
  Script: 'any that run for a host are not shown',
  TrafficPolicy: 'their filters, which may refuse or change the request, are not shown',
};

/** Resolves to `namespace` if only its routes could be read, or were asked for. */
export async function readScope(
  snapshot: Snapshot,
  scope: Scope,
  namespace: string,
  ingress: IngressOptions | undefined,
): Promise<string | undefined> {
  if (scope !== 'namespace') {
    await snapshot.list(snapshot.kinds);
    const essential: Kind[] = ['Gateway', 'HTTPRoute', 'Service', ...(ingress ? (['Ingress'] as const) : [])];
    const missing = essential.filter((kind) => !snapshot.covers(kind));
    if (missing.length === 0) return undefined;
    if (scope === 'all') throw new Error(`you may not list ${plurals(missing)} in all namespaces`);
  }
  await snapshot.list(snapshot.kinds, namespace);
  const needed = ingress ? 'Ingress' : 'HTTPRoute';
  if (!snapshot.covers(needed, namespace)) {
    const advice = 'choose another with -n, or ask for the role view there, which the chart extends';
    throw new Error(`you may not list ${plurals([needed])} in the namespace ${namespace}; ${advice}`);
  }
  // A RoleBinding to `view` allows this, though not a list.
  const isKnown = snapshot.covers('Namespace') || (await snapshot.get('Namespace', namespace));
  if (isKnown && !snapshot.store.Namespace.peek(namespace)) {
    throw new Error(`the namespace ${namespace} does not exist; choose another with -n`);
  }
  await readNeighbours(snapshot, ingress);
  return namespace;
}

/** Reads the namespaces that references lead to. One that refuses the kind which is named costs only that request. */
async function readNeighbours(snapshot: Snapshot, ingress: IngressOptions | undefined): Promise<void> {
  const supporting = snapshot.kinds.filter((kind) => KINDS[kind].namespaced && !ROUTES.includes(kind));
  const ofIngresses = ingress ? [{ kind: 'Gateway' as const, namespace: splitKey(ingress.gateway).namespace }] : [];
  const tried = new Set<string>();
  for (let before = -1; tried.size > before; ) {
    before = tried.size;
    for (const { kind, namespace } of [
      ...ofIngresses,
      ...allParents(snapshot.store),
      ...allReferences(snapshot.store),
    ]) {
      if (!namespace || !supporting.includes(kind) || snapshot.covers(kind, namespace)) continue;
      if (tried.has(`${kind}/${namespace}`)) continue;
      tried.add(`${kind}/${namespace}`);
      await snapshot.list([kind], namespace);
      if (snapshot.covers(kind, namespace)) await snapshot.list(supporting, namespace);
    }
  }
}

export function describeForbidden(
  snapshot: Snapshot,
  namespace: string | undefined,
  ignored: readonly Kind[] = [],
): string[] {
  const forbidden = snapshot.kinds.filter(
    (kind) => !snapshot.covers(kind, namespace) && ![...UNMENTIONED, ...ignored].includes(kind),
  );
  const rest = forbidden.filter((kind) => !CONSEQUENCES[kind]);
  return [
    ...forbidden.flatMap((kind) =>
      CONSEQUENCES[kind] ? `you may not list ${plurals([kind])}, so ${CONSEQUENCES[kind]}` : [],
    ),
    ...(rest.length > 0 ? [`you may not list ${plurals(rest)}`] : []),
  ];
}

function plurals(kinds: readonly Kind[]): string {
  return kinds.map((kind) => KINDS[kind].plural).join(', ');
}

import type { Collection } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { type ClusterObject, compareAge, type Metadata } from '../../resources/object.ts';
import type { Problem } from '../../resources/problem.ts';
import type { Inputs } from '../inputs/inputs.ts';
import { findConflicts, portKey } from '../listeners/conflicts.ts';
import { overlappingHostnames } from '../listeners/hostnames.ts';
import { type DraftListener, draftListener, failedListener } from '../listeners/listener.ts';
import { type GatewayTls, resolveGatewayTls, withClientValidation } from './gateway-tls.ts';
import type { OwnGateway } from './own-gateways.ts';
import { listenerKeyOf, type Owner } from './owners.ts';

export interface PlannedListener extends DraftListener {
  conflict?: Problem;
  /** Whether it goes on a socket. An invalid listener may, in order to refuse its clients. */
  needsSocket: boolean;
  /** Whether a TLS client of another listener on the port could ask for one of its hosts, or the other way round. */
  overlapping: boolean;
}

/** The listeners of one owner. */
interface Group<L> {
  key: string;
  kind: Owner['kind'];
  gateway: string;
  metadata: Metadata;
  listeners: L[];
}

export interface PlannedPort {
  /** Its `portKey`. */
  key: string;
  transport: 'TCP' | 'UDP';
  port: number;
  /** The first owner that asks for it. */
  claimant: ClusterObject;
}

/** A Gateway merged with its ListenerSets: all that is known before it has sockets and addresses. */
export interface Plan {
  gateway: OwnGateway;
  tls: GatewayTls;
  /** The Gateway's own first, then its ListenerSets' from the oldest. */
  groups: Group<PlannedListener>[];
  ports: PlannedPort[];
}

/** Certificates are loaded separately for each owner, so that a new ListenerSet parses only its own. */
export function derivePlans(
  graph: Graph,
  inputs: Inputs,
  gateways: Collection<OwnGateway>,
  owners: Collection<Owner>,
): Collection<Plan> {
  const failed: typeof draftListener = (_referrer, key, spec) => failedListener(key, spec);
  const draftWith =
    (draft: typeof draftListener) =>
    (owner: Owner, fetch: Fetch, key: string): Group<DraftListener> | undefined => {
      if (!owner.allowed) return undefined;
      const { kind, gateway, metadata } = owner;
      const referrer = { kind, namespace: metadata.namespace, inputs, fetch };
      const listeners = owner.listeners.map((spec) =>
        (owner.failed ? failed : draft)(referrer, listenerKeyOf(owner, spec.name), spec),
      );
      return { key, kind, gateway, metadata, listeners };
    };
  const drafts = graph.derive('listener drafts', owners, draftWith(draftListener), {
    fallback: draftWith(failed),
  });
  const draftsByGateway = new Index(drafts, ({ gateway }) => [gateway]);

  const withTls = graph.derive('gateway TLS', gateways, (gateway, fetch) => {
    const { namespace } = gateway.metadata;
    return { gateway, tls: resolveGatewayTls({ kind: 'Gateway', namespace, inputs, fetch }, gateway.spec.tls) };
  });

  return graph.derive('plans', withTls, ({ gateway, tls }, fetch, key) => {
    const groups = merge(fetch.lookup(draftsByGateway, key).sort(byPrecedence), tls);
    // The Gateway's own group is missing only if a transform threw. Its ListenerSets must not take its place.
    if (groups[0]?.kind !== 'Gateway') return undefined;
    return { gateway, tls, groups, ports: portsOf(groups) };
  });
}

function byPrecedence(a: Group<unknown>, b: Group<unknown>): number {
  return Number(b.kind === 'Gateway') - Number(a.kind === 'Gateway') || compareAge(a, b);
}

function merge(groups: readonly Group<DraftListener>[], tls: GatewayTls): Group<PlannedListener>[] {
  const { problems, needsSocket } = findConflicts(groups.map(({ listeners }) => listeners));
  const overlapping = findOverlaps(
    groups.flatMap(({ listeners }) => listeners).filter(({ key }) => needsSocket.has(key)),
  );
  return groups.map((group) => ({
    ...group,
    listeners: group.listeners.map((draft) => {
      const listener = withClientValidation(draft, tls);
      const conflict = problems.get(draft.key);
      return {
        ...listener,
        rejections: conflict ? [conflict, ...listener.rejections] : listener.rejections,
        conflict,
        needsSocket: needsSocket.has(draft.key),
        overlapping: overlapping.has(draft),
      };
    }),
  }));
}

function findOverlaps(listeners: readonly DraftListener[]): Set<DraftListener> {
  const secure = listeners.filter(({ protocol }) => protocol?.firstBytes === 'handshake');
  const hostnames = new Map<number, Set<string>>();
  for (const { port, hostname } of secure)
    hostnames.set(port, (hostnames.get(port) ?? new Set<string>()).add(hostname));
  const overlaps = new Map([...hostnames].map(([port, names]) => [port, overlappingHostnames(names)]));
  return new Set(secure.filter(({ port, hostname }) => overlaps.get(port)?.has(hostname)));
}

function portsOf(groups: readonly Group<PlannedListener>[]): PlannedPort[] {
  const ports = new Map<string, PlannedPort>();
  for (const { metadata, listeners } of groups) {
    for (const { protocol, port, needsSocket } of listeners) {
      if (!protocol || !needsSocket) continue;
      const key = portKey(protocol.transport, port);
      if (!ports.has(key)) ports.set(key, { key, transport: protocol.transport, port, claimant: { metadata } });
    }
  }
  return [...ports.values()];
}

// The entries of the table that fail the traffic of routes which are valid themselves.
import { type Filter, invalidReason } from '../../../table/filter.ts';
import type { Listener } from '../../../table/listener.ts';
import type { Policy } from '../../../table/policy.ts';
import type { Script } from '../../../table/script.ts';
import { settingsOf, type Upstream } from '../../../table/upstream.ts';
import { type Collection, Projected } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { Pooled } from '../../engine/pooled.ts';
import type { ListenerResult } from '../gateway-status/listener-result.ts';
import type { OwnerResult } from '../gateway-status/owner-status.ts';
import { filtersOfListener } from '../listeners/listener-filters.ts';
import type { Table } from '../slices/entry.ts';

export interface Faults {
  /** By upstream key. A Pod that comes or goes changes nothing here, unless it is the first or the last. */
  emptyUpstreams: Collection<true>;
  /** These two are by listener key. The first has those that serve no route. */
  invalidListeners: Collection<true>;
  failingListeners: Collection<Listener>;
  /** By namespace: the scripts that run for hostnames, and cannot. */
  invalidScripts: Index<Script>;
  /** These two are no faults, but may answer for a rule that has no backend. By namespace, and by listener key. */
  hostScripts: Index<Script>;
  listenerPolicies: Collection<Policy[]>;
}

export function deriveFaults(graph: Graph, table: Table, owners: Collection<OwnerResult>): Faults {
  const emptyUpstreams = new Projected(table.upstreams, (upstream) => isEmpty(upstream) || undefined);
  const candidates = new Projected(table.listeners, (it) => (isInvalid(it) || callsOut(it) ? it : undefined));
  return {
    emptyUpstreams,
    invalidListeners: new Pooled(owners, (owner) =>
      owner.listeners.filter((it) => servesNothing(it, owner)).map(({ key }) => [key, true] as const),
    ),
    failingListeners: graph.derive('failing listeners', candidates, (listener, fetch) => {
      const lacksAuth = filtersOfListener(listener).some((it) => emptyAuthService(fetch, emptyUpstreams, it));
      return lacksAuth || isInvalid(listener) ? listener : undefined;
    }),
    invalidScripts: new Index(table.scripts, ({ namespace, hostnames, code }) =>
      code.state === 'invalid' && hostnames.length > 0 ? [namespace] : [],
    ),
    hostScripts: new Index(table.scripts, ({ namespace, hostnames }) => (hostnames.length > 0 ? [namespace] : [])),
    listenerPolicies: new Projected(table.listeners, ({ policies }) => policies),
  };
}

/** The upstream's key, if `filter` asks one that has no endpoint. */
export function emptyAuthService(fetch: Fetch, emptyUpstreams: Collection<true>, filter: Filter): string | undefined {
  const upstream = filter.type === 'externalAuth' ? filter.target.upstream : undefined;
  return upstream && fetch.get(emptyUpstreams, upstream) ? upstream : undefined;
}

/** `ResolvedRefs` reports an upstream that is invalid. */
function isEmpty({ endpoints, fault }: Upstream): boolean {
  return fault === undefined && !endpoints.some((endpoint) => settingsOf(endpoint).weight > 0);
}

function isInvalid(listener: Listener): boolean {
  return listener.backendIdentity === 'invalid' || invalidReason(filtersOfListener(listener)) !== undefined;
}

function callsOut(listener: Listener): boolean {
  return filtersOfListener(listener).some(({ type }) => type === 'externalAuth');
}

/** A listener that only waits for its port does not count, or every new Gateway would have all its routes written twice. */
function servesNothing({ state, entry }: ListenerResult, { conditions }: OwnerResult): boolean {
  const tls = entry?.[1].tls;
  // Only a proxy knows whether it has a last good key pair.
  if (tls?.mode === 'refuse' && tls.withLastGood) return false;
  if (state === 'invalid') return true;
  return !entry && conditions.some(({ type, status }) => type === 'Accepted' && status === 'False');
}

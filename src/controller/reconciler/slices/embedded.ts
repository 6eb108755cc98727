// The embedded proxy's table, as its differences from the complete one. With no dedicated Gateway, there are none.
import { parseListenerKey, parseUpstreamKey } from '../../../table/keys.ts';
import type { Listener } from '../../../table/listener.ts';
import type { Route } from '../../../table/route.ts';
import { SECTIONS, type Section, type Sections, type TableChanges } from '../../../table/table.ts';
import type { TlsHost } from '../../../table/tls-host.ts';
import { type Change, Collection, KeyUnion, Projected } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import { equal } from '../../engine/equal.ts';
import type { Graph } from '../../engine/graph.ts';
import type { DedicatedGateway } from '../../resources/dedicated-proxy.ts';
import { portKey } from '../listeners/conflicts.ts';
import { filtersOfListener } from '../listeners/listener-filters.ts';
import type { ServedRoute } from '../routes/compile-route.ts';
import { extensionKeys } from '../routes/references.ts';
import { pluginFiltersOfRoute, type Routes, upstreamsOfRoute } from '../routes/routes.ts';
import { filterUpstreams } from '../rules/filters.ts';
import type { Table } from './entry.ts';

/** What the embedded proxy gets in place of the complete table's entry: `value`, or else nothing. */
interface Override<T> {
  value?: T;
  /** A listener or a route that it does not get. */
  withheld?: T;
}

export type EmbeddedOverrides = { [S in Section]: Collection<Override<Sections[S]>> };

interface EmbeddedInputs {
  listeners: Collection<Listener>;
  routes: Routes;
  /** Those of dedicated Gateways. */
  ownListeners: Collection<Listener>;
  ownTlsHosts: Collection<TlsHost>;
  ownRoutes: Collection<ServedRoute>;
  dedicated: Collection<DedicatedGateway>;
}

export function deriveEmbedded(graph: Graph, inputs: EmbeddedInputs): EmbeddedOverrides {
  const { ownListeners, ownRoutes, dedicated } = inputs;
  const listeners = graph.derive('embedded listeners', ownListeners, (listener, fetch): Override<Listener> => {
    const port = portKey(listener.protocol === 'UDP' ? 'UDP' : 'TCP', listener.port);
    const bindPort = fetch.get(dedicated, listener.gateway)?.sharedPorts[port];
    return bindPort === undefined ? { withheld: listener } : { value: { ...listener, bindPort } };
  });

  // Routes read only whether these exist, so that no certificate or port number reruns them.
  const isDedicated = new Projected(dedicated, () => true);
  const isShared = new Projected(listeners, ({ value }) => value && true);
  const routes = graph.derive('embedded routes', ownRoutes, ({ entry }, fetch): Override<Route> | undefined => {
    if (!entry) return undefined;
    const attachments = entry.attachments.filter(
      ({ listener }) => !fetch.get(isDedicated, parseListenerKey(listener).gateway) || fetch.get(isShared, listener),
    );
    return attachments.length > 0 ? { value: { ...entry, attachments } } : { withheld: entry };
  });

  /** Withholds the entries that have users, if all of those are withheld. */
  function unused<T>(
    name: string,
    allRoutes: Index<ServedRoute>,
    ofRoute: (route: Route) => string[],
    ofListener: (listener: Listener) => string[],
    isKept: (key: string) => boolean,
  ): Collection<Override<T>> {
    const allListeners = new Index(inputs.listeners, ofListener);
    const goneRoutes = new Index(routes, ({ withheld }) => (withheld ? ofRoute(withheld) : []));
    const goneListeners = new Index(listeners, ({ withheld }) => (withheld ? ofListener(withheld) : []));
    return graph.derive(
      name,
      new KeyUnion([goneRoutes.keys, goneListeners.keys]),
      (key, fetch): Override<T> | undefined => {
        if (isKept(key)) return undefined;
        const users = fetch.count(allRoutes, key) + fetch.count(allListeners, key);
        return users === fetch.count(goneRoutes, key) + fetch.count(goneListeners, key) ? {} : undefined;
      },
    );
  }

  const { byUpstream, byFilter } = inputs.routes;
  return {
    listeners,
    tlsHosts: graph.derive(
      'embedded TLS hosts',
      inputs.ownTlsHosts,
      (host, fetch): Override<TlsHost> =>
        host.listeners.some((key) => fetch.get(isShared, key)) ? { value: host } : {},
    ),
    routes,
    upstreams: unused(
      'embedded upstreams',
      byUpstream,
      upstreamsOfRoute,
      (it) => filterUpstreams(filtersOfListener(it)),
      isResource,
    ),
    filters: unused(
      'embedded filters',
      byFilter,
      pluginFiltersOfRoute,
      (it) => extensionKeys('plugin', filtersOfListener(it)),
      () => false,
    ),
    scripts: new Collection(),
    scriptSettings: new Collection(),
  };
}

/** The admin API lists every Upstream resource with its health, whoever uses it. */
function isResource(key: string): boolean {
  const { kind, transport } = parseUpstreamKey(key);
  return kind === 'Upstream' && transport === undefined;
}

/** Returns a function that gives the net changes to the embedded proxy's table since its last call. */
export function embeddedFeed(table: Table, overrides: EmbeddedOverrides): () => TableChanges {
  const feedOf = <S extends Section>(section: S) => overriddenFeed<Sections[S]>(table[section], overrides[section]);
  const feeds = SECTIONS.map((section) => [section, feedOf(section)] as const);
  return () => Object.fromEntries(feeds.map(([section, feed]) => [section, feed()]));
}

/** Like `Collection.feed`, without a second copy of the collection. */
function overriddenFeed<T>(complete: Collection<T>, overrides: Collection<Override<T>>): () => Change<T>[] {
  const visible = (entry: T | undefined, override: Override<T> | undefined) => (override ? override.value : entry);
  /** For each key that has been written, the value that the last call left it with. */
  const seen = new Map<string, T | undefined>();
  for (const [key] of [...complete.entries(), ...overrides.entries()]) seen.set(key, undefined);
  complete.observe((key, before) => seen.has(key) || seen.set(key, visible(before, overrides.peek(key))));
  overrides.observe((key, before) => seen.has(key) || seen.set(key, visible(complete.peek(key), before)));
  return () => {
    const changes: Change<T>[] = [];
    for (const [key, before] of seen) {
      const value = visible(complete.peek(key), overrides.peek(key));
      if (!equal(before, value)) changes.push([key, value]);
    }
    seen.clear();
    return changes;
  };
}

// Divides the complete table among the data planes: a slice for each dedicated Gateway, and the rest for the embedded proxy.
import { isListenerOf, parseListenerKey } from '../../../table/keys.ts';
import type { Listener } from '../../../table/listener.ts';
import type { Route } from '../../../table/route.ts';
import type { Section } from '../../../table/table.ts';
import type { TlsHost } from '../../../table/tls-host.ts';
import { type Collection, Merged, Projected } from '../../engine/collection.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { type Membership, Subset } from '../../engine/subset.ts';
import type { DedicatedGateway } from '../../resources/dedicated-proxy.ts';
import type { Inputs } from '../inputs/inputs.ts';
import { isAttachedTo, type ServedRoute } from '../routes/compile-route.ts';
import { SECRET_NOT_PERMITTED, secretUser } from '../routes/default-secrets.ts';
import type { Routes } from '../routes/routes.ts';
import { invalidRule } from '../rules/compile-rule.ts';
import { deriveEmbedded, type EmbeddedOverrides } from './embedded.ts';
import { entryKey, parseEntryKey, type SliceEntry, type Table } from './entry.ts';
import { deriveNeeds } from './needs.ts';

export interface Division {
  /** The entries of every slice, by `entryKey`. */
  entries: Collection<SliceEntry>;
  embedded: EmbeddedOverrides;
}

const BY_GATEWAY: Membership<{ gateway: string }> = {
  groupsOf: ({ gateway }) => [gateway],
  testFor: (gateway) => (entry) => entry.gateway === gateway,
};

const ROUTES: Membership<ServedRoute> = {
  groupsOf: ({ entry }) => [...new Set(entry?.attachments.map(({ listener }) => parseListenerKey(listener).gateway))],
  testFor: (gateway) => (route) => isAttachedTo(route, gateway),
};

/**
 * No stage here is throttled, and none relies on a route having been compiled again. So a change of mode, or a Filter
 * that starts to read a Secret, takes effect on every side in the same flush.
 */
export function deriveSlices(
  graph: Graph,
  inputs: Inputs,
  table: Table,
  routes: Routes,
  dedicated: Collection<DedicatedGateway>,
): Division {
  const ownListeners = new Subset<Listener, DedicatedGateway>(table.listeners, dedicated, BY_GATEWAY);
  const ownTlsHosts = new Subset<TlsHost, DedicatedGateway>(table.tlsHosts, dedicated, BY_GATEWAY);
  const ownRoutes = new Subset(routes.served, dedicated, ROUTES);
  const allowsSecrets = new Projected(dedicated, (it) => it.allowDefaultRouteSecrets);

  function withoutSecrets(route: Route, fetch: Fetch): Route['rules'] {
    const referrer = { kind: route.kind, namespace: route.namespace, inputs, fetch };
    return route.rules.map((rule) =>
      secretUser(referrer, rule) ? invalidRule(rule, rule.matches, SECRET_NOT_PERMITTED) : rule,
    );
  }

  const roots = new Merged<SliceEntry>([
    graph.deriveMany('slice listeners', ownListeners, (value, _fetch, key) => [
      keyed({ gateway: value.gateway, section: 'listeners', key, value }),
    ]),
    graph.deriveMany('slice TLS hosts', ownTlsHosts, (value, _fetch, key) => [
      keyed({ gateway: value.gateway, section: 'tlsHosts', key, value }),
    ]),
    graph.deriveMany('slice routes', ownRoutes, (compiled, fetch, key) =>
      ROUTES.groupsOf(compiled).flatMap((gateway) => {
        const { entry, unchosen } = compiled;
        const allowed = fetch.get(allowsSecrets, gateway);
        if (!entry || allowed === undefined) return [];
        const attachments = entry.attachments.filter(({ listener }) => isListenerOf(listener, gateway));
        const rules = !allowed && unchosen?.includes(gateway) ? withoutSecrets(entry, fetch) : entry.rules;
        return [keyed({ gateway, section: 'routes', key, value: { ...entry, attachments, rules } })];
      }),
    ),
  ]);

  const needs = deriveNeeds(graph, roots, table.scripts, inputs.upstreamKeysByNamespace);
  const reached = graph.derive('slice references', needs, (need, fetch) => {
    const { gateway, part, key } = parseEntryKey(need);
    return readEntry(fetch, table, gateway, part, key);
  });

  return {
    entries: new Merged([roots, reached]),
    embedded: deriveEmbedded(graph, {
      listeners: table.listeners,
      routes,
      ownListeners,
      ownTlsHosts,
      ownRoutes,
      dedicated,
    }),
  };
}

function keyed(entry: SliceEntry): [string, SliceEntry] {
  return [entryKey(entry.gateway, entry.section, entry.key), entry];
}

function readEntry<S extends Section>(
  fetch: Fetch,
  table: Table,
  gateway: string,
  section: S,
  key: string,
): SliceEntry<S> | undefined {
  const value = fetch.get(table[section], key);
  return value && { gateway, section, key, value };
}

// One side of a comparison, indexed once with the proxy's own index, for any number of requests.
import { Candidate, candidatesOf, coversHostname } from '../../../table/candidate.ts';
import { HostMap } from '../../../table/host-map.ts';
import { parseListenerKey } from '../../../table/keys.ts';
import type { Route } from '../../../table/route.ts';
import { RouteIndex } from '../../../table/route-index.ts';
import type { HostScripts } from '../../../table/script.ts';
import { PLACEHOLDER_CLASS } from '../../check/parents.ts';
import { type GatewayPort, gatewayPortsOf } from '../../model/gateway-ports.ts';
import type { Model } from '../../model/model.ts';
import { hostScriptsIn } from '../../model/rule-view.ts';

/** One match of one rule. */
export type Entry = Candidate<undefined>;

export interface Port extends GatewayPort {
  /** Whether its number was made up, for a Gateway that the manifests lack. */
  assumed: boolean;
  /** The `sectionName` that it was made up for, if any. */
  section?: string;
}

/** `addMissingParents` counts down from the last port. */
const FIRST_ASSUMED_PORT = 65_000;

export class Routing {
  /** By a key that is the same on both sides. */
  readonly ports = new Map<string, Port>();
  readonly #attached = new Map<string, [Route, hostnames: string[]][]>();
  readonly #listeners = new Map<string, ListenerRoutes>();
  readonly #entries = new Map<Route, Entry[]>();
  readonly #hostScripts = new Map<string, HostScripts>();

  constructor(
    readonly model: Model,
    ignoredGateways: ReadonlySet<string>,
  ) {
    for (const it of gatewayPortsOf(model)) {
      if (ignoredGateways.has(it.gateway) && isPlaceholder(model, it.gateway)) continue;
      const assumed = isPlaceholder(model, it.gateway) && it.port > FIRST_ASSUMED_PORT;
      const place = assumed ? parseListenerKey(it.all[0]?.key ?? '').name : it.port;
      // A made-up name has a colon.
      const section = assumed && !String(place).includes(':') ? String(place) : undefined;
      this.ports.set(`${it.gateway} ${it.udp} ${place}`, { ...it, assumed, section });
    }
    for (const [, route] of model.table.routes.entries()) {
      for (const { listener, hostnames } of route.attachments) {
        remember(this.#attached, listener, () => []).push([route, hostnames]);
      }
    }
  }

  routesOn(listener: string): ListenerRoutes {
    return remember(this.#listeners, listener, () => {
      const routes = new ListenerRoutes();
      for (const [route, hostnames] of this.#attached.get(listener) ?? []) {
        const compile = (): Entry[] => route.rules.flatMap((rule) => candidatesOf(route, rule, undefined));
        for (const entry of remember(this.#entries, route, compile)) routes.add(hostnames, entry);
      }
      return routes;
    });
  }

  hostScripts(namespace: string): HostScripts {
    return remember(this.#hostScripts, namespace, () => hostScriptsIn(this.model, namespace));
  }
}

export class ListenerRoutes {
  readonly index = new RouteIndex<undefined>();
  /** Finds the entries whose path matches, whatever else they ask for. */
  readonly byPath = new RouteIndex<Entry>();
  readonly hostnames = new Set<string>();
  readonly #byHostname = new HostMap<Entry[]>();

  add(ofRoute: readonly string[], entry: Entry): void {
    const { path, decoded, hostnames } = entry.match;
    this.index.add(ofRoute, entry);
    this.byPath.add(ofRoute, new Candidate(entry.route, entry.rule, { path, decoded, hostnames }, entry));
    for (const hostname of hostnames ?? (ofRoute.length > 0 ? ofRoute : [''])) {
      if (!this.hostnames.has(hostname)) this.#byHostname.set(hostname, []);
      this.hostnames.add(hostname);
      this.#byHostname.get(hostname)?.push(entry);
    }
  }

  covering(hostname: string): Entry[] {
    const lists: Entry[][] = [];
    this.#byHostname.search(hostname, (entries) => void lists.push(entries), undefined);
    // An Ingress's wildcard covers only one label.
    return lists.flat().filter(({ match }) => match.hostnames?.some((it) => coversHostname(it, hostname)) ?? true);
  }
}

export function isPlaceholder({ store }: Model, gateway: string): boolean {
  return store.Gateway.peek(gateway)?.spec.gatewayClassName === PLACEHOLDER_CLASS;
}

export function remember<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}

// The parts of two tables that differ. A request that meets none of them cannot change, so none is built.
import type { Collection } from '../../../controller/engine/collection.ts';
import { equal } from '../../../controller/engine/equal.ts';
import { filtersOfListener } from '../../../controller/reconciler/listeners/listener-filters.ts';
import { extensionKeys, filtersOf, upstreamsOf } from '../../../controller/reconciler/routes/references.ts';
import { filterUpstreams } from '../../../controller/reconciler/rules/filters.ts';
import type { Filter } from '../../../table/filter.ts';
import { anyHostKey, parseNamespacedKey, routeKey, upstreamNamespace } from '../../../table/keys.ts';
import type { Route } from '../../../table/route.ts';
import { coveringWildcard } from '../../../table/tls-host.ts';
import type { KeyedListener } from '../../model/gateway-ports.ts';
import type { Model } from '../../model/model.ts';
import { remember } from '../outcomes/routing.ts';

export class Touched {
  readonly #routes: Set<string>;
  readonly #listeners: Set<string>;
  readonly #tlsHosts: Set<string>;
  readonly #filters: Set<string>;
  readonly #upstreams: Set<string>;
  /** The namespaces in which a Script or a setting differs. Any script may load any module of its own. */
  readonly #lua: Set<string>;
  readonly #byRoute = new Map<Route, boolean>();

  constructor({ table: before }: Model, { table: after }: Model) {
    this.#routes = differing(before.routes, after.routes);
    this.#listeners = differing(before.listeners, after.listeners);
    this.#tlsHosts = differing(before.tlsHosts, after.tlsHosts);
    this.#filters = differing(before.filters, after.filters);
    const upstreams = [...differing(before.upstreams, after.upstreams)];
    this.#upstreams = new Set([...upstreams, ...upstreams.map((key) => anyHostKey(upstreamNamespace(key)))]);
    const scripts = [...differing(before.scripts, after.scripts)].map((key) => parseNamespacedKey(key).namespace);
    this.#lua = new Set([...scripts, ...differing(before.scriptSettings, after.scriptSettings)]);
  }

  /** Whether the route itself differs, and so may take other requests. */
  isEdited(route: Route): boolean {
    return this.#routes.has(routeKey(route));
  }

  route(route: Route): boolean {
    return remember(this.#byRoute, route, () => {
      if (this.isEdited(route) || this.#lua.has(route.namespace)) return true;
      return route.rules.some((rule) => this.#uses(filtersOf(rule), upstreamsOf(rule)));
    });
  }

  /** Whether every request for `hostname` may change. A listener is the one that its side picks. */
  host(hostname: string, before: KeyedListener | undefined, after: KeyedListener | undefined): boolean {
    if (!before || before.key !== after?.key || this.#listeners.has(before.key)) return true;
    if (this.#tlsHosts.has(hostname) || this.#tlsHosts.has(coveringWildcard(hostname))) return true;
    const filters = filtersOfListener(before);
    return this.#uses(filters, filterUpstreams(filters));
  }

  #uses(filters: Filter[], upstreams: readonly string[]): boolean {
    return (
      upstreams.some((key) => this.#upstreams.has(key)) ||
      extensionKeys('plugin', filters).some((key) => this.#filters.has(key)) ||
      extensionKeys('script', filters).some((key) => this.#lua.has(parseNamespacedKey(key).namespace))
    );
  }
}

function differing<T>(before: Collection<T>, after: Collection<T>): Set<string> {
  const keys = new Set([...before.entries(), ...after.entries()].map(([key]) => key));
  return new Set([...keys].filter((key) => !equal(before.peek(key), after.peek(key))));
}

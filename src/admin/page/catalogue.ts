import { type Model, ROUTE_KINDS } from '../../inspect/model/model.ts';
import { isAnyHostKey, upstreamKeyForHost, upstreamNamespace } from '../../table/keys.ts';
import { MAX_ISSUES } from './card-parts.ts';
import type { GatewayCard, RouteCard } from './data.ts';
import { gatewayCards } from './gateway-cards.ts';
import { ingressCards } from './ingress-cards.ts';
import { covers, Listeners } from './listeners.ts';
import { routeCards } from './route-cards.ts';

/** A route on one Gateway, or a Gateway by itself. */
export interface Row {
  id: string;
  gateway: GatewayCard;
  route?: RouteCard;
  /** Those that it serves: exact, `*.suffix`, or empty for any. */
  hostnames: readonly string[];
  /** Of its listeners. */
  ports: readonly number[];
  /** For each of its backends' upstream keys, the upstreams that traffic can reach. Only `*` has others than itself. */
  upstreams: ReadonlyMap<string, readonly string[]>;
  /** Whether its configuration has a problem. */
  troubled: boolean;
  /** Whether one of its listeners serves nothing. */
  cutOff?: boolean;
  /** What a search can find, in lower case. */
  text: string;
}

const KIND_ORDER = [...ROUTE_KINDS, 'Ingress'];

/** Every Gateway and route as configured, as of one moment. Making it costs a pass over all routes. */
export class RouteCatalogue {
  /** By id, in the order of Gateway, kind and name. */
  readonly rows: ReadonlyMap<string, Row>;
  /** The keys of those that exist. */
  readonly gateways: readonly string[];
  readonly totals = { gateways: 0, routes: 0 };
  readonly #withRoutes = new Set<string>();
  readonly #listeners: Listeners;

  constructor(readonly model: Model) {
    this.#listeners = new Listeners(model);
    const gateways = gatewayCards(model);
    const rows = [...gateways.values()].map(gatewayRow);
    this.gateways = [...gateways.keys()].sort();
    this.totals.gateways = gateways.size;
    for (const cards of allCards(model)) {
      if (cards.size > 0) this.totals.routes++;
      for (const [key, card] of cards) {
        const gateway = gateways.get(key) ?? { key, exists: false, addresses: [], listeners: [], issues: [] };
        rows.push(this.#routeRow(gateway, card));
        this.#withRoutes.add(key);
      }
    }
    const ordered = rows.map((row) => ({ row, order: orderOf(row) })).sort((a, b) => (a.order < b.order ? -1 : 1));
    this.rows = new Map(ordered.map(({ row }) => [row.id, row]));
  }

  hasRoutes(gateway: string): boolean {
    return this.#withRoutes.has(gateway);
  }

  #routeRow(gateway: GatewayCard, card: RouteCard): Row {
    const compiled = card.listeners.length > 0 ? this.model.table.routes.peek(card.key) : undefined;
    const hostnames = compiled ? this.#listeners.hostnames(compiled, gateway.key) : card.hostnames;
    const ports = compiled ? this.#listeners.ports(compiled, gateway.key) : [];
    const ofListeners = compiled ? this.#listeners.issues(compiled, gateway.key) : [];
    const issues = [...ofListeners, ...card.issues];
    const route = {
      ...card,
      hostnames: card.hostnames.length > 0 || hostnames.includes('') ? card.hostnames : hostnames,
      issues: issues.slice(0, MAX_ISSUES),
    };
    const named = route.rules.flatMap(({ backends }) => backends.flatMap(({ upstream }) => upstream ?? []));
    return {
      id: rowId(gateway.key, route.key),
      gateway,
      route,
      hostnames,
      ports,
      upstreams: new Map(named.map((key) => [key, isAnyHostKey(key) ? reachable(this.model, key, hostnames) : [key]])),
      troubled: issues.length > 0 || route.rules.some(({ failing }) => failing > 0),
      cutOff: ofListeners.length > 0,
      text: [gateway.key, ...hostnames, ...ports.map((port) => `:${port}`), ...termsOf(route)].join(' ').toLowerCase(),
    };
  }
}

export function rowId(gateway: string, route = ''): string {
  return `${gateway} ${route}`;
}

export function reachesAny({ upstreams }: Row, wanted: ReadonlySet<string>): boolean {
  return wanted.size > 0 && [...upstreams.values()].some((keys) => keys.some((key) => wanted.has(key)));
}

/** For each route, its cards by Gateway. */
function* allCards(model: Model): Generator<ReadonlyMap<string, RouteCard>> {
  for (const kind of ROUTE_KINDS) {
    for (const [, object] of model.store[kind].entries()) yield routeCards(model, kind, object);
  }
  const gateway = model.ingresses?.gateway;
  if (gateway) for (const card of ingressCards(model, gateway)) yield new Map([[gateway, card]]);
}

function gatewayRow(gateway: GatewayCard): Row {
  const { key, addresses, listeners, issues } = gateway;
  const terms = [
    ...[key, ...addresses],
    ...listeners.map(({ hostname }) => hostname),
    ...issues.flatMap(({ reason, message }) => [reason, message]),
  ];
  const text = terms.join(' ').toLowerCase();
  return { id: rowId(key), gateway, hostnames: [], ports: [], upstreams: new Map(), troubled: issues.length > 0, text };
}

function orderOf({ gateway, route }: Row): string {
  return `${gateway.key} ${route ? `${KIND_ORDER.indexOf(route.kind)} ${route.name}` : ''}`;
}

/** The Upstreams that are named after a host which these hostnames cover. */
function reachable({ store }: Model, anyHostKey: string, hostnames: readonly string[]): string[] {
  const namespace = upstreamNamespace(anyHostKey);
  return [...store.Upstream.entries()].flatMap(([, { metadata }]) =>
    metadata.namespace === namespace && hostnames.some((it) => covers(it, metadata.name))
      ? upstreamKeyForHost(anyHostKey, metadata.name)
      : [],
  );
}

function termsOf({ kind, name, hostnames, issues, rules }: RouteCard): (string | undefined)[] {
  const faults = rules.flatMap((rule) => [rule, ...rule.backends].flatMap(({ fault }) => fault ?? []));
  return [
    ...[kind, name, ...hostnames],
    ...[...issues, ...faults].flatMap(({ reason, message }) => [reason, message]),
    ...faults.map(({ answer }) => answer),
    ...rules.flatMap(({ name, matches, backends, chains }) => [
      ...[name, ...matches],
      ...backends.map((backend) => backend.name),
      ...chains.flatMap(({ chain }) => chain.filters.flatMap((filter) => [filter.name, filter.policy])),
    ]),
  ];
}

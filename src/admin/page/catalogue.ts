import { equal } from '../../controller/engine/equal.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { gatewayKeyOf, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import type { ParentRef, RouteObject } from '../../controller/resources/routes.ts';
import { isHealthyCondition, statusKey } from '../../controller/resources/status.ts';
import { type Model, missingGateways, ROUTE_KINDS } from '../../inspect/model/model.ts';
import { problemsOf } from '../../inspect/model/problems.ts';
import { problemsInViews, viewRules } from '../../inspect/model/rule-view.ts';
import { listenerLabel, parseListenerKey } from '../../table/keys.ts';
import type { RouteKind } from '../../table/route.ts';
import { issueOf, MAX_ISSUES, policyIssues, ruleCards } from './card-parts.ts';
import type { GatewayCard, RouteCard, Topology } from './data.ts';
import { configMapIssues, ingressCards } from './ingress-cards.ts';

export interface Search {
  /** Words, all of which a row must hold. */
  text: string;
  troubledOnly: boolean;
  page: number;
}

interface Row {
  gateway: GatewayCard;
  /** Absent in the one row of a Gateway that has no routes. */
  route?: RouteCard;
  troubled: boolean;
  /** In lower case. */
  text: string;
}

const PAGE_SIZE = 40;
const KIND_ORDER = [...ROUTE_KINDS, 'Ingress'];

/** Every route under its Gateways, as of one moment. Searching it is cheap; making it costs a pass over all routes. */
export class RouteCatalogue {
  readonly #rows: Row[] = [];
  readonly #totals = { gateways: 0, routes: 0, troubled: 0 };

  constructor(model: Model) {
    const gateways = gatewayCards(model);
    this.#totals.gateways = gateways.size;
    const add = (cards: Iterable<[gateway: string, route: RouteCard]>): void => {
      const rows = [...cards].map(([key, route]) => {
        const gateway = gateways.get(key) ?? { key, exists: false, addresses: [], listeners: [], issues: [] };
        return rowOf(gateway, route);
      });
      this.#rows.push(...rows);
      if (rows.length > 0) this.#totals.routes++;
      if (rows.some(({ troubled }) => troubled)) this.#totals.troubled++;
    };
    for (const kind of ROUTE_KINDS) {
      for (const [, object] of model.store[kind].entries()) add(routeCards(model, kind, object));
    }
    const ingressGateway = model.ingresses?.gateway;
    if (ingressGateway) for (const card of ingressCards(model, ingressGateway)) add([[ingressGateway, card]]);
    const used = new Set(this.#rows.map(({ gateway }) => gateway));
    for (const gateway of gateways.values()) if (!used.has(gateway)) this.#rows.push(rowOf(gateway, undefined));
    const order = ({ gateway, troubled, route }: Row) =>
      `${gateway.key} ${troubled ? 0 : 1} ${route && KIND_ORDER.indexOf(route.kind)} ${route?.name}`;
    const orders = new Map(this.#rows.map((row) => [row, order(row)]));
    this.#rows.sort((a, b) => ((orders.get(a) ?? '') < (orders.get(b) ?? '') ? -1 : 1));
  }

  search({ text, troubledOnly, page: wanted }: Search): Topology {
    const words = text.toLowerCase().split(/\s+/);
    const found = this.#rows.filter(
      (row) =>
        (!troubledOnly || row.troubled || row.gateway.issues.length > 0) &&
        words.every((word) => row.text.includes(word)),
    );
    const pages = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
    const page = Math.min(wanted, pages - 1);
    const gateways: Topology['gateways'] = [];
    for (const { gateway, route } of found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)) {
      if (gateways.at(-1)?.key !== gateway.key) gateways.push({ ...gateway, routes: [] });
      if (route) gateways.at(-1)?.routes.push(route);
    }
    return { totals: this.#totals, paging: { page, pages, rows: found.length }, gateways };
  }
}

function rowOf(gateway: GatewayCard, route: RouteCard | undefined): Row {
  if (!route) return { gateway, troubled: false, text: gateway.key };
  const { kind, name, hostnames, issues, rules } = route;
  const terms = rules.flatMap(({ name, matches, fault, backends, chains }) => [
    ...chains.flatMap(({ chain }) => chain.filters.flatMap((filter) => [filter.name, filter.policy])),
    ...[name, fault?.reason, ...matches],
    ...backends.flatMap((backend) => [backend.name, backend.fault?.reason]),
  ]);
  const text = [gateway.key, kind, name, ...hostnames, ...issues.map(({ reason }) => reason), ...terms].join(' ');
  const troubled = issues.length > 0 || rules.some(({ failing }) => failing > 0);
  return { gateway, route, troubled, text: text.toLowerCase() };
}

function gatewayCards(model: Model): Map<string, GatewayCard> {
  const { store, statuses } = model;
  const cards = new Map<string, GatewayCard>();
  for (const [key, { spec }] of store.Gateway.entries()) {
    const status = statuses.peek(statusKey('Gateway', key));
    if (status?.owned.shape !== 'listeners') continue;
    const { addresses = [], listeners: reported } = status.owned;
    const listeners = spec.listeners.map(({ name, protocol, port, hostname }) => {
      const well = reported.find((it) => it.name === name)?.conditions.every(isHealthyCondition) ?? false;
      return { name, protocol, port, hostname, well };
    });
    const issues = problemsOf(status)
      .slice(0, MAX_ISSUES)
      .map((problem) => issueOf(problem));
    cards.set(key, { key, exists: true, addresses: addresses.map(({ value }) => value), listeners, issues });
  }
  for (const [key, listenerSet] of store.ListenerSet.entries()) {
    const gateway = gatewayKeyOf(listenerSet);
    const issues = gateway && cards.get(gateway)?.issues;
    for (const problem of problemsOf(statuses.peek(statusKey('ListenerSet', key)))) {
      if (issues && issues.length < MAX_ISSUES) issues.push(issueOf(problem, `ListenerSet ${key}: `));
    }
  }
  const ofIngresses = cards.get(model.ingresses?.gateway ?? '');
  if (ofIngresses) ofIngresses.issues = [...ofIngresses.issues, ...configMapIssues(model)].slice(0, MAX_ISSUES);
  return cards;
}

/** The key of the Gateway that serves a route's parent. */
function gatewayOf({ store }: Model, ref: ParentRef, namespace: string): string | undefined {
  const parent = resolveParentRef(ref, namespace);
  if (parent?.kind !== 'ListenerSet') return parent?.key;
  const listenerSet = store.ListenerSet.peek(parent.key);
  return listenerSet && gatewayKeyOf(listenerSet);
}

/** By Gateway: each of ours that the route names, whether or not it accepted the route, and each that does not exist. */
function routeCards(model: Model, kind: RouteKind, { metadata, spec }: RouteObject): Map<string, RouteCard> {
  const name = objectKey(metadata);
  const key = statusKey(kind, name);
  const cards = new Map<string, RouteCard>();
  const cardAt = (gateway: string): RouteCard => {
    const card = cards.get(gateway) ?? {
      key,
      kind,
      name,
      hostnames: spec.hostnames ?? [],
      listeners: [],
      issues: [],
      rules: [],
    };
    cards.set(gateway, card);
    return card;
  };

  const route = model.table.routes.peek(key);
  const rules = route ? viewRules(model, route) : [];
  for (const { listener } of route?.attachments ?? []) {
    cardAt(parseListenerKey(listener).gateway).listeners.push(listenerLabel(listener));
  }
  for (const [gateway, card] of cards) {
    card.rules = route ? ruleCards(model, route, rules, gateway) : [];
    card.issues = policyIssues(card.rules);
  }

  const status = model.statuses.peek(key);
  const parents = status?.owned.shape === 'parents' ? status.owned.parents : [];
  for (const [index, { parentRef }] of parents.entries()) {
    const gateway = gatewayOf(model, parentRef, metadata.namespace);
    if (!gateway) continue;
    const problems = problemsOf(status, index);
    const shown = new Set(route && problemsInViews(model, route, rules, problems));
    const { issues } = cardAt(gateway);
    for (const issue of problems.filter((problem) => !shown.has(problem)).map((problem) => issueOf(problem))) {
      // Two parentRefs may lead to one Gateway.
      if (issues.length < MAX_ISSUES && !issues.some((other) => equal(other, issue))) issues.push(issue);
    }
  }
  for (const gateway of missingGateways(model.store, { metadata, spec })) {
    const message = `Gateway ${gateway} does not exist; create it or correct the parentRef`;
    cardAt(gateway).issues = [{ reason: 'ParentNotFound', message }];
  }
  return cards;
}

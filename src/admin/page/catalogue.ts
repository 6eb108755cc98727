import { objectKey } from '../../controller/resources/object.ts';
import type { ParentRef, RouteObject } from '../../controller/resources/routes.ts';
import { isHealthyCondition, statusKey } from '../../controller/resources/status.ts';
import { type Complaint, complaintsOf, describeComplaint } from '../../inspect/model/complaints.ts';
import { type Model, ROUTE_KINDS } from '../../inspect/model/model.ts';
import { viewRules } from '../../inspect/model/rule-view.ts';
import { listenerLabel, parseListenerKey } from '../../table/keys.ts';
import type { RouteKind } from '../../table/route.ts';
import type { GatewayCard, Issue, RouteCard, Topology } from './data.ts';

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
const MAX_ISSUES = 8;

/** Every route under its Gateways, as of one moment. Searching it is cheap; making it costs a pass over all routes. */
export class Catalogue {
  readonly #rows: Row[] = [];
  readonly #totals = { gateways: 0, routes: 0, troubled: 0 };

  constructor(model: Model) {
    const gateways = gatewayCards(model);
    this.#totals.gateways = gateways.size;
    for (const kind of ROUTE_KINDS) {
      for (const [, object] of model.store[kind].entries()) {
        const rows = [...routeCards(model, kind, object)].map(([key, route]) => {
          return rowOf(gateways.get(key) ?? { key, exists: false, addresses: [], listeners: [], issues: [] }, route);
        });
        this.#rows.push(...rows);
        if (rows.length > 0) this.#totals.routes++;
        if (rows.some(({ troubled }) => troubled)) this.#totals.troubled++;
      }
    }
    const used = new Set(this.#rows.map(({ gateway }) => gateway));
    for (const gateway of gateways.values()) if (!used.has(gateway)) this.#rows.push(rowOf(gateway, undefined));
    const order = ({ gateway, troubled, route }: Row) =>
      `${gateway.key} ${troubled ? 0 : 1} ${route && ROUTE_KINDS.indexOf(route.kind)} ${route?.name}`;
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
  const terms = rules.flatMap(({ name, matches, fault, backends }) => [
    ...[name, fault?.reason, ...matches],
    ...backends.flatMap((backend) => [backend.name, backend.fault?.reason]),
  ]);
  const text = [gateway.key, kind, name, ...hostnames, ...issues.map(({ reason }) => reason), ...terms].join(' ');
  const troubled = issues.length > 0 || rules.some(({ failing }) => failing > 0);
  return { gateway, route, troubled, text: text.toLowerCase() };
}

function issueOf(complaint: Complaint, subject = ''): Issue {
  const listener = complaint.listener === undefined ? '' : `listener ${complaint.listener}: `;
  return { reason: complaint.reason, message: subject + listener + describeComplaint(complaint) };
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
    const issues = complaintsOf(status)
      .slice(0, MAX_ISSUES)
      .map((complaint) => issueOf(complaint));
    cards.set(key, { key, exists: true, addresses: addresses.map(({ value }) => value), listeners, issues });
  }
  for (const [key, { metadata, spec }] of store.ListenerSet.entries()) {
    const issues = cards.get(gatewayOf(model, spec.parentRef, metadata.namespace))?.issues;
    for (const complaint of complaintsOf(statuses.peek(statusKey('ListenerSet', key)))) {
      if (issues && issues.length < MAX_ISSUES) issues.push(issueOf(complaint, `ListenerSet ${key}: `));
    }
  }
  return cards;
}

function gatewayOf(model: Model, ref: ParentRef, home: string): string {
  const key = objectKey({ namespace: ref.namespace || home, name: ref.name });
  const set = ref.kind === 'ListenerSet' ? model.store.ListenerSet.peek(key) : undefined;
  return set ? gatewayOf(model, { ...set.spec.parentRef, kind: 'Gateway' }, set.metadata.namespace) : key;
}

/** By Gateway: each of ours that the route names, whether it took the route or not, and each that does not exist. */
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
    const card = cardAt(parseListenerKey(listener).gateway);
    card.listeners.push(listenerLabel(listener));
    card.rules = rules;
  }

  const status = model.statuses.peek(key);
  const shown = rules.flatMap(({ fault, backends }) => [fault, ...backends.map((it) => it.fault)]);
  for (const parent of status?.owned.shape === 'parents' ? status.owned.parents : []) {
    const complaints = complaintsOf(status && { ...status, owned: { shape: 'parents', parents: [parent] } });
    const { issues } = cardAt(gatewayOf(model, parent.parentRef, metadata.namespace));
    for (const complaint of complaints) {
      const issue = issueOf(complaint);
      const known =
        shown.some((it) => it?.message.includes(complaint.cause)) || issues.some((it) => it.message === issue.message);
      if (!known && issues.length < MAX_ISSUES) issues.push(issue);
    }
  }

  for (const ref of spec.parentRefs ?? []) {
    const gateway = gatewayOf(model, ref, metadata.namespace);
    if (ref.kind !== 'Gateway' || model.store.Gateway.peek(gateway)) continue;
    const message = `Gateway ${gateway} does not exist; create it or correct the parentRef`;
    cardAt(gateway).issues = [{ reason: 'ParentNotFound', message }];
  }
  return cards;
}

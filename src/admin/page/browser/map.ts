// Draws Gateways to routes to backends.

import { counted, percent, ruleTitle } from '../../../inspect/model/labels.ts';
import type { BackendView, RuleView } from '../../../inspect/model/views.ts';
import {
  countKey,
  type EndpointSummary,
  type GatewayCard,
  type PageData,
  type RouteCard,
  type RuleCard,
} from '../data.ts';
import { foldedChain } from './chain.ts';
import { element, issue, objectName } from './dom.ts';
import { formatRate, type Rates } from './rates.ts';
import { Wires } from './wires.ts';

const MAX_LISTENERS = 12;
const MAX_CAUSES = 2;

/** One drawing of one topology. Rates change in place, so that a refresh disturbs neither selection nor scroll. */
export class TrafficMap {
  readonly sections: HTMLElement[];
  readonly #meters: { key: string; node: HTMLElement }[] = [];
  readonly #flows: { keys: string[]; wire: Element }[] = [];
  readonly #wires = new Map<Element, Wires>();
  readonly #observer = new ResizeObserver((entries) => {
    for (const { target } of entries) this.#wires.get(target)?.draw();
  });

  constructor(private readonly data: Pick<PageData, 'topology' | 'endpoints'>) {
    this.sections = data.topology.gateways.map((gateway) => this.#section(gateway, gateway.routes));
  }

  show(rates: Rates): void {
    for (const { key, node } of this.#meters) {
      const { total = 0, failed = 0 } = rates.of(key) ?? {};
      const failures =
        failed > 0 ? [element('span', 'bad', failed < total ? `${percent(failed / total)} 5xx` : 'all 5xx')] : [];
      node.replaceChildren(...failures, element('span', '', rates.of(key) ? formatRate(total) : '…'));
      node.classList.toggle('idle', total === 0);
    }
    for (const { keys, wire } of this.#flows)
      wire.classList.toggle(
        'flowing',
        keys.some((key) => rates.of(key)?.total),
      );
    for (const wires of this.#wires.values()) wires.draw();
  }

  dispose(): void {
    this.#observer.disconnect();
  }

  #meter(key: string): HTMLElement {
    const node = element('span', 'rate');
    this.#meters.push({ key, node });
    return node;
  }

  #section(gateway: GatewayCard, routes: readonly RouteCard[]): HTMLElement {
    const wires = new Wires();
    const card = this.#gateway(gateway);
    const rows = routes.map((route) => this.#route(gateway.key, route, card, wires));
    const list = element(
      'div',
      'routes',
      ...rows,
      rows.length === 0 && element('p', 'empty', 'No route names this Gateway.'),
    );
    const section = element('section', 'gateway-section', wires.canvas, card, list);
    this.#wires.set(section, wires);
    this.#observer.observe(section);
    return section;
  }

  #gateway({ key, exists, addresses, listeners, issues }: GatewayCard): HTMLElement {
    const lines = listeners
      .slice(0, MAX_LISTENERS)
      .map(({ name, protocol, port, hostname, well }) =>
        element(
          'li',
          '',
          element('span', `dot ${well ? 'ok' : 'err'}`),
          element('span', 'grow', name, hostname && element('small', '', hostname)),
          element('code', '', `${protocol} :${port}`),
        ),
      );
    if (listeners.length > lines.length)
      lines.push(element('li', 'muted', `and ${listeners.length - lines.length} more`));
    return element(
      'article',
      `card gateway${exists && issues.length === 0 ? '' : ' troubled'}`,
      element('h2', '', objectName(key)),
      element(
        'p',
        'line muted',
        element('span', 'grow', exists ? addresses.join(', ') || 'no address' : 'does not exist'),
        exists && this.#meter(countKey(key)),
      ),
      lines.length > 0 && element('ul', '', ...lines),
      ...issues.map(({ reason, message }) => issue(reason, message)),
    );
  }

  #route(gateway: string, route: RouteCard, from: HTMLElement, wires: Wires): HTMLElement {
    const { key, kind, name, hostnames, listeners, canary, issues, rules } = route;
    const place = listeners.length > 0 ? `on ${listeners.join(', ')}` : 'not attached';
    const scope = [hostnames.join(', '), canary ? "as a canary, in the main Ingress's rules" : place];
    const head = element(
      'div',
      'head',
      element(
        'h3',
        'line',
        objectName(name),
        element('span', 'kind', kind),
        element('span', 'scope', scope.filter(Boolean).join(' ')),
      ),
      ...issues.map(({ reason, message }) => issue(reason, message)),
    );
    const troubled = issues.length > 0 || rules.some(({ failing }) => failing > 0);
    const row = element('article', `route${troubled ? ' troubled' : ''}`, head);
    const wire = wires.add(from, head, 2, canary ? 'unused' : listeners.length > 0 ? '' : 'failing unused');
    this.#flows.push({ keys: rules.map(({ index }) => countKey(gateway, key, index)), wire });

    for (const rule of rules) {
      const cell = this.#rule(rule, countKey(gateway, key, rule.index));
      const targets = rule.backends.map((backend) => {
        const counter = countKey(gateway, key, rule.index, backend.name);
        const card = this.#backend(backend, counter);
        const style = `${backend.fault ? 'failing' : ''} ${backend.share === 0 ? 'unused' : ''}`;
        this.#flows.push({ keys: [counter], wire: wires.add(cell, card, 1.5 + 10 * backend.share, style) });
        return card;
      });
      if (rule.fault) {
        const card = faultCard(rule.fault);
        wires.add(cell, card, 11.5, 'failing');
        targets.push(card);
      }
      row.append(cell, element('div', 'backends', ...targets));
    }
    return row;
  }

  #rule(rule: RuleCard, counter: string): HTMLElement {
    const matches = (rule.matches.length > 0 ? rule.matches : ['every connection']).map((match) =>
      element('code', '', match),
    );
    const title = element('span', 'index', rule.name ?? `#${rule.index}`);
    title.title = ruleTitle(rule);
    return element(
      'div',
      'rule',
      element('p', 'line', title, element('span', 'grow matches', ...matches), this.#meter(counter)),
      ...rule.chains.map(foldedChain),
      filterList(rule.filters),
    );
  }

  #backend({ kind, name, share, state, limit, fault, filters, upstream }: BackendView, counter: string): HTMLElement {
    const health = upstream === undefined || fault ? undefined : this.data.endpoints[upstream];
    const causes = health?.shown.filter((it) => it.state === 'err').slice(0, MAX_CAUSES) ?? [];
    return element(
      'div',
      `card backend${fault ? ' failing' : ''}`,
      element(
        'p',
        'line',
        element('span', 'share', percent(share)),
        element('span', 'grow', objectName(name), kind && ' ', kind && element('span', 'kind', kind)),
        !fault && (health ? endpointDots(health) : element('span', 'muted', state)),
        this.#meter(counter),
      ),
      fault && issue(`${fault.answer} ${fault.reason}`, fault.message),
      ...causes.map(({ address, cause }) => issue(address, cause ?? 'is failing')),
      filterList(limit ? [limit, ...filters] : filters),
    );
  }
}

function faultCard({ answer, reason, message }: NonNullable<RuleView['fault']>): HTMLElement {
  const line = element('p', 'line', element('span', 'share', percent(1)), 'reaches no backend');
  return element('div', 'card backend failing', line, issue(`${answer} ${reason}`, message));
}

function filterList(filters: readonly string[]): HTMLElement | false {
  return filters.length > 0 && element('ol', 'filters', ...filters.map((filter) => element('li', '', filter)));
}

function endpointDots({ total, failing, shown }: EndpointSummary): HTMLElement {
  const dots = shown.map(({ address, state }) => {
    const dot = element('span', `dot ${state}`);
    dot.title = `${address}: ${{ ok: 'passes its checks', err: 'failing', unchecked: 'in use, not checked' }[state]}`;
    return dot;
  });
  const label = failing > 0 ? element('span', 'bad', `${failing} of ${total} down`) : counted(total, 'endpoint');
  return element('span', 'endpoints muted', element('span', 'dots', ...dots), label);
}

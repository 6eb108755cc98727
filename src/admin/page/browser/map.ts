// Draws Gateways to routes to backends.

import { percent, ruleTitle } from '../../../inspect/model/labels.ts';
import type { BackendView, Fault } from '../../../inspect/model/views.ts';
import { type LiveBackend, NO_GATEWAY, type RouteRow, type Section } from '../data.ts';
import { foldedChain } from './chain.ts';
import { type Child, element, faultLine, issue, keyed, objectName, unfolded } from './dom.ts';
import { ago, endpointCauses, endpointDots, errorList, meter } from './figures.ts';
import { wireCanvas, wired } from './wires.ts';

type Rule = RouteRow['rules'][number];

const MAX_LISTENERS = 12;

export function showSections(sections: readonly Section[]): HTMLElement[] {
  return sections.map((section, i) => {
    const repeated = sections.findIndex(({ key }) => key === section.key) < i;
    const rows = section.routes.map((route) => keyed(`${section.key} ${route.key}`, routeRow(route)));
    const none = !section.hasRoutes && element('p', 'empty', 'No route names this Gateway.');
    const card = repeated ? element('article', 'card gateway', gatewayName(section)) : gatewayCard(section);
    return element('section', 'gateway-section', wireCanvas(), card, element('div', 'routes', ...rows, none));
  });
}

function gatewayName({ key }: Section): HTMLElement {
  return element('h2', '', key === NO_GATEWAY ? 'No Gateway' : objectName(key));
}

function gatewayCard(section: Section): HTMLElement {
  const { key, exists, addresses, listeners, issues, rate, unmatched, troubled } = section;
  const lines = listeners
    .toSorted((a, b) => Number(a.well) - Number(b.well))
    .slice(0, MAX_LISTENERS)
    .map(({ name, protocol, port, hostname, well }) =>
      element(
        'li',
        '',
        element('span', `dot ${well ? 'ok' : 'err'}`),
        element('span', 'grow', name),
        element('code', '', `${protocol} :${port}`),
        hostname && element('small', '', hostname),
      ),
    );
  if (listeners.length > lines.length)
    lines.push(element('li', 'muted', `and ${listeners.length - lines.length} more`));
  const line = (name: string, text: string, figure: Child) =>
    element('p', `${name} line muted`, element('span', 'grow', text), figure);
  return element(
    'article',
    `card gateway${troubled ? ' troubled' : ''}`,
    gatewayName(section),
    exists && line('total', addresses.join(', ') || 'no address', meter(rate)),
    exists && line('unmatched', unmatched?.failed ? 'before any route' : 'no route (404)', meter(unmatched)),
    !exists && key !== NO_GATEWAY && line('total', 'does not exist', false),
    lines.length > 0 && element('ul', '', ...lines),
    ...issues.map(({ reason, message }) => issue(reason, message)),
  );
}

function routeRow({ kind, name, hostnames, listeners, canary, issues, rules, troubled }: RouteRow): HTMLElement {
  const attached = listeners.length > 0;
  const place = attached ? `on ${listeners.join(', ')}` : '(not attached)';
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
  const flowing = rules.some(({ live }) => live.rate?.total);
  return element(
    'article',
    `route${troubled ? ' troubled' : ''}`,
    wired(head, { width: 2, failing: !attached && !canary, unused: !attached || canary === true, flowing }),
    ...rules.flatMap((rule) => [ruleCell(rule), backendCards(rule)]),
  );
}

function ruleCell(rule: Rule): HTMLElement {
  const texts = rule.matches.length > 0 ? rule.matches : ['every connection'];
  const matches = element('span', 'grow matches', ...texts.map((match) => element('code', '', match)));
  const title = element('span', 'index', rule.name ?? `#${rule.index}`);
  title.title = ruleTitle(rule);
  return element(
    'div',
    'rule',
    element('p', 'line', title, matches, meter(rule.live.rate)),
    ...rule.chains.map(foldedChain),
    filterList(rule.filters),
    recentErrors(rule),
  );
}

/** Folded unless the rule is failing now. */
function recentErrors({ live: { errors, failing } }: Rule): Child {
  const [last] = errors;
  if (!last) return false;
  const summary = failing ? 'Last errors' : `Last error ${ago(last.ageSeconds)}`;
  return unfolded(failing, element('details', 'recent', element('summary', 'muted', summary), errorList(errors)));
}

function backendCards({ backends, fault, live }: Rule): HTMLElement {
  const cards = backends.map((backend, place) => backendCard(backend, live.backends[place] ?? {}, live.failing));
  return element('div', 'backends', ...cards, fault && faultCard(fault, Boolean(live.rate?.total)));
}

function backendCard(backend: BackendView, live: LiveBackend, ruleFails: boolean): HTMLElement {
  const { kind, name, share, state, limit, filters } = backend;
  const { rate, endpoints } = live;
  const fault = backend.fault ?? live.fault;
  const failing = fault !== undefined || (ruleFails && Boolean(rate?.failed));
  const card = element(
    'div',
    `card backend${failing ? ' failing' : ''}`,
    element(
      'p',
      'line',
      element('span', 'share', percent(share)),
      element('span', 'grow', objectName(name), kind && ' ', kind && element('span', 'kind', kind)),
      !backend.fault && (endpoints ? endpointDots(endpoints) : element('span', 'muted', state)),
      meter(rate),
    ),
    fault && (backend.fault || live.confirmed ? faultLine(fault) : issue(fault.reason, fault.message)),
    ...endpointCauses(endpoints),
    filterList(limit ? [limit, ...filters] : filters),
  );
  return wired(card, { width: 1.5 + 10 * share, failing, unused: share === 0, flowing: Boolean(rate?.total) });
}

function faultCard(fault: Fault, flowing: boolean): HTMLElement {
  const line = element('p', 'line', element('span', 'share', percent(1)), 'reaches no backend');
  const card = element('div', 'card backend failing', line, faultLine(fault));
  return wired(card, { width: 11.5, failing: true, unused: false, flowing });
}

function filterList(filters: readonly string[]): Child {
  return filters.length > 0 && element('ol', 'filters', ...filters.map((filter) => element('li', '', filter)));
}

// Shows what `explain` said.

import { percent, routeTitle, ruleTitle } from '../../../inspect/model/labels.ts';
import type { Answer, Explanation, Hit, NearMiss } from '../../../inspect/model/views.ts';
import { type Child, element, issue } from './dom.ts';

type Row = [label: string, lines: Child[]];

export function showExplanation({ answers, unattached, notes }: Explanation): HTMLElement[] {
  const rest: Row[] = [
    ['Unattached', unattached.map(missLine)],
    ['Note', notes.map((note) => element('p', '', note))],
  ];
  return [...answers.map(answerRows), rest].map(definitions).filter((list) => list.childElementCount > 0);
}

function definitions(rows: readonly Row[]): HTMLElement {
  const used = rows.filter(([, lines]) => lines.some(Boolean));
  return element(
    'dl',
    '',
    ...used.flatMap(([label, lines]) => [element('dt', '', label), element('dd', '', ...lines)]),
  );
}

function answerRows({ gateway, listener, hit, miss, losers, closest }: Answer): Row[] {
  const steps = [
    `Gateway ${gateway}`,
    listener && `listener ${listener.name}`,
    hit && routeTitle(hit.route),
    hit && ruleTitle(hit.rule),
  ].flatMap((step) => (step ? element('li', '', step) : []));
  const filters = [
    ...(listener?.filters ?? []).map((filter) => `${filter}, on the listener`),
    ...(hit?.rule.filters ?? []),
  ];
  return [
    ['Routing', [element('ol', 'steps', ...steps)]],
    ['Match', [hit?.match && element('code', '', hit.match)]],
    ['Filters', filters.map((filter, index) => element('p', '', `${index + 1}. ${filter}`))],
    ...(hit ? hitRows(hit) : []),
    ['Answer', [miss && issue(miss.answer, miss.message)]],
    ['Also match', losers.map((loser) => missLine({ ...loser, obstacles: [`beaten by: ${loser.why}`] }))],
    ['Closest', closest.map(missLine)],
  ];
}

function hitRows({ rule: { backends, fault }, redirect, rewritten }: Hit): Row[] {
  const lines = backends.map(({ share, name, state, fault, filters }) =>
    element(
      'div',
      fault ? 'failing' : '',
      element('p', 'line', element('span', 'share', percent(share)), name, element('span', 'muted', state)),
      fault && issue(`${fault.answer} ${fault.reason}`, fault.message),
      ...filters.map((filter) => element('p', 'muted', `then ${filter}`)),
    ),
  );
  return [
    ['Sent as', [rewritten && element('code', '', rewritten)]],
    ['Backends', lines],
    ['Answer', [redirect && `${redirect.status} to ${redirect.location}`]],
    ['Answer', [fault && issue(`${fault.answer} ${fault.reason}`, fault.message)]],
  ];
}

function missLine({ route, rule = '', match, obstacles }: NearMiss): HTMLElement {
  const why = element('span', 'muted', ` ${obstacles.join('; ')}`);
  return element('p', '', `${route} ${rule} `, match && element('code', '', match), why);
}

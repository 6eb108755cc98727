// Shows what `explain` said.

import { runningCount } from '../../../inspect/model/chain-lines.ts';
import { backendTitle, percent, routeTitle, ruleTitle } from '../../../inspect/model/labels.ts';
import type { Answer, Explanation, Hit, NearMiss } from '../../../inspect/model/views.ts';
import { chainList } from './chain.ts';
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

function answerRows({ gateway, listener, rewrites = [], chain, hit, miss, losers, closest }: Answer): Row[] {
  const steps = [
    `Gateway ${gateway}`,
    listener && `listener ${listener.name}`,
    hit && routeTitle(hit.route),
    hit && ruleTitle(hit.rule),
  ].flatMap((step) => (step ? element('li', '', step) : []));
  const first = (listener?.filters ?? []).map((filter) => element('p', '', `first runs ${filter}`));
  const own = (hit?.rule.filters ?? []).map((filter, i) =>
    element('p', '', `${runningCount(chain) + i + 1}. ${filter}`),
  );
  return [
    ['Routing', [element('ol', 'steps', ...steps)]],
    ['Listener', first],
    [
      'Rewritten',
      rewrites.map(({ route, rule, to }) => element('p', '', `by ${route} ${rule} to `, element('code', '', to))),
    ],
    ['Match', [hit?.match && element('code', '', hit.match)]],
    ['Policies', [chain && chainList(chain)]],
    ['Filters', own],
    ...(hit ? hitRows(hit) : []),
    ['Answer', [miss && issue(miss.answer, miss.message)]],
    ['Also match', losers.map((loser) => missLine({ ...loser, obstacles: [`beaten by: ${loser.why}`] }))],
    ['Closest', closest.map(missLine)],
  ];
}

function hitRows({ rule: { backends, fault }, redirect, reply, rewritten }: Hit): Row[] {
  const lines = backends.map(({ share, kind, name, state, limit, fault, filters }) =>
    element(
      'div',
      fault ? 'failing' : '',
      element(
        'p',
        'line',
        element('span', 'share', percent(share)),
        backendTitle({ kind, name }),
        element('span', 'muted', state),
      ),
      limit && element('p', 'muted', limit),
      fault && issue(`${fault.answer} ${fault.reason}`, fault.message),
      ...filters.map((filter) => element('p', 'muted', `then ${filter}`)),
    ),
  );
  return [
    ['Sent as', [rewritten && element('code', '', rewritten)]],
    ['Backends', lines],
    ['Answer', [redirect && `${redirect.status} to ${redirect.location}`]],
    ['Answer', [reply && `${reply.answer}: ${reply.message}`]],
    ['Answer', [fault && issue(`${fault.answer} ${fault.reason}`, fault.message)]],
  ];
}

function missLine({ route, rule = '', match, obstacles }: NearMiss): HTMLElement {
  const why = element('span', 'muted', ` ${obstacles.join('; ')}`);
  return element('p', '', `${route} ${rule} `, match && element('code', '', match), why);
}

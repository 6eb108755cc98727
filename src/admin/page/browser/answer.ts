// Shows what `explain` said.

import { runningCount } from '../../../inspect/model/chain-lines.ts';
import { backendTitle, percent, routeTitle, ruleTitle } from '../../../inspect/model/labels.ts';
import type { Answer, Hit, NearMiss } from '../../../inspect/model/views.ts';
import type { LiveExplanation, LiveRule } from '../data.ts';
import { chainList } from './chain.ts';
import { type Child, element, faultLine, issue } from './dom.ts';
import { ago, endpointCauses, endpointDots, errorList, failedShare, formatRate } from './figures.ts';

type Row = [label: string, lines: Child[]];

export function showExplanation({ answers, unattached, notes, live }: LiveExplanation): HTMLElement[] {
  const rest: Row[] = [
    ['Unattached', unattached.map(missLine)],
    ['Note', notes.map((note) => element('p', '', note))],
  ];
  const rows = answers.map((answer, i) => answerRows(answer, live[i] ?? undefined));
  return [...rows, rest].map(definitions).filter((list) => list.childElementCount > 0);
}

function definitions(rows: readonly Row[]): HTMLElement {
  const used = rows.filter(([, lines]) => lines.some(Boolean));
  return element(
    'dl',
    '',
    ...used.flatMap(([label, lines]) => [element('dt', '', label), element('dd', '', ...lines)]),
  );
}

function answerRows(
  { gateway, listener, rewrites = [], chain, hit, miss, losers, closest }: Answer,
  live?: LiveRule,
): Row[] {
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
    ['Now', hit && live ? outage(hit, live) : []],
    ['Routing', [element('ol', 'steps', ...steps)]],
    ['Listener', first],
    [
      'Rewritten',
      rewrites.map(({ route, rule, to }) => element('p', '', `by ${route} ${rule} to `, element('code', '', to))),
    ],
    ['Match', [hit?.match && element('code', '', hit.match)]],
    ['Policies', [chain && chainList(chain)]],
    ['Filters', own],
    ...(hit ? hitRows(hit, live) : []),
    ['Answer', [miss && issue(miss.answer, miss.message)]],
    ['Last errors', [live && live.errors.length > 0 && errorList(live.errors)]],
    ['Also match', losers.map((loser) => missLine({ ...loser, obstacles: [`beaten by: ${loser.why}`] }))],
    ['Closest', closest.map(missLine)],
  ];
}

/** What a client gets now, if that is not what the configuration would give it. */
function outage({ rule, redirect, reply }: Hit, { rate, failing, errors, backends }: LiveRule): Child[] {
  if (redirect || reply) return [];
  const sentence = (text: string): HTMLElement => element('p', 'outage', text);
  const down = rule.backends.flatMap((backend, place) => {
    const { fault, confirmed } = backends[place] ?? {};
    if (!fault || backend.share === 0) return [];
    const gets = `${backend.share < 1 ? `${percent(backend.share)} of clients get` : 'The client gets'} ${fault.answer}`;
    const unless = confirmed ? '' : ', unless an endpoint still answers';
    return sentence(`${gets}${unless}: every endpoint of ${backendTitle(backend)} is down.`);
  });
  if (!failing || backends.some(({ confirmed }) => confirmed)) return down;
  const [last] = errors;
  const parts = [
    rate?.total
      ? `This rule gets ${formatRate(rate.total)}, and ${failedShare(rate)} fail.`
      : rate && 'This rule has no traffic now.',
    last && `A client got ${last.answer} ${ago(last.ageSeconds)}: ${last.message}.`,
  ];
  return [...down, sentence(parts.filter(Boolean).join(' '))];
}

function hitRows({ rule: { backends, fault }, redirect, reply, rewritten }: Hit, live?: LiveRule): Row[] {
  const lines = backends.map(({ share, kind, name, state, limit, fault, filters }, place) => {
    const { endpoints, fault: down } = live?.backends[place] ?? {};
    return element(
      'div',
      fault || down ? 'failing' : '',
      element(
        'p',
        'line',
        element('span', 'share', percent(share)),
        backendTitle({ kind, name }),
        endpoints ? endpointDots(endpoints) : element('span', 'muted', state),
      ),
      limit && element('p', 'muted', limit),
      fault && faultLine(fault),
      ...endpointCauses(endpoints),
      ...filters.map((filter) => element('p', 'muted', `then ${filter}`)),
    );
  });
  return [
    ['Sent as', [rewritten && element('code', '', rewritten)]],
    ['Backends', lines],
    ['Answer', [redirect && `${redirect.status} to ${redirect.location}`]],
    ['Answer', [reply && `${reply.answer}: ${reply.message}`]],
    ['Answer', [fault && faultLine(fault)]],
  ];
}

function missLine({ route, rule = '', match, obstacles }: NearMiss): HTMLElement {
  const why = element('span', 'muted', ` ${obstacles.join('; ')}`);
  return element('p', '', `${route} ${rule} `, match && element('code', '', match), why);
}

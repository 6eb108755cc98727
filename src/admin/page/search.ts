// Finds rows by whatever someone on call has at hand: a name, a host, a URL, an address from a log, or an error.
import { isIP } from 'node:net';
import { explain } from '../../inspect/explain/explain.ts';
import { QuestionError } from '../../inspect/explain/question.ts';
import { routeTitle } from '../../inspect/model/labels.ts';
import type { Model } from '../../inspect/model/model.ts';
import type { Explanation } from '../../inspect/model/views.ts';
import { addressOf } from '../../table/upstream.ts';
import type { RouteCatalogue, Row } from './catalogue.ts';
import { covers } from './listeners.ts';
import type { LiveView } from './live-view.ts';
import { liveRules } from './triage.ts';

/** Each costs a pass over all rows. */
const MAX_WORDS = 8;
const HOST = /^((?:[a-z0-9-]+\.)+[a-z0-9-]+)\.?(?::\d+)?$/;
/** With a scheme, or a host and a path. `namespace/name` has no dot before its slash. */
const URL_LIKE = /^(?:[a-z]+:\/\/|(?:localhost|[^/]+\.[^/]+?)(?::\d+)?\/)/i;

/** The rows that match every word, in the catalogue's order. */
export function search({ rows, model }: RouteCatalogue, view: LiveView, text: string): Row[] {
  const all = [...rows.values()];
  const words = text.split(/\s+/).filter(Boolean).slice(0, MAX_WORDS);
  if (words.length === 0) return all;
  const texts = new Map(all.map((row) => [row, `${row.text} ${liveText(row, view)}`]));
  const matches = words.map((word) => {
    const lower = word.toLowerCase();
    const upstreams = upstreamsAt(model, lower);
    const literal = all.filter(
      (row) =>
        texts.get(row)?.includes(lower) ||
        (upstreams.size > 0 && [...row.upstreams.values()].some((keys) => keys.some((key) => upstreams.has(key)))),
    );
    if (URL_LIKE.test(word)) return new Set([...literal, ...forUrl(model, all, word)]);
    const host = HOST.exec(lower)?.[1];
    return new Set(host && !isIP(host) ? forHost(all, host, literal) : literal);
  });
  return all.filter((row) => matches.every((found) => found.has(row)));
}

function liveText(row: Row, view: LiveView): string {
  if (!row.route) return view.unmatchedRate(row.gateway.key)?.total ? '404' : '';
  const terms = liveRules(row, view).flatMap(({ failing, errors, backends }) => [
    failing ? '5xx' : '',
    ...errors.flatMap(({ answer, cause, message, endpoint }) => [answer, cause, message, endpoint]),
    ...backends.flatMap(({ fault, endpoints }) => [
      ...(fault ? [fault.answer, fault.reason, fault.message] : []),
      ...(endpoints?.shown ?? []).map(({ cause }) => cause),
    ]),
  ]);
  return terms.join(' ').toLowerCase();
}

/** The keys of the upstreams that have an endpoint whose address holds `word`. */
function upstreamsAt({ table }: Model, word: string): Set<string> {
  const found = [...table.upstreams.entries()].filter(([, { endpoints }]) =>
    endpoints.some((endpoint) => addressOf(endpoint).includes(word)),
  );
  return new Set(found.map(([key]) => key));
}

/** The routes for any host would match every such search, so they are found only if no other route is. */
function forHost(all: readonly Row[], host: string, literal: readonly Row[] = []): Row[] {
  const covering = all.filter(({ hostnames }) => hostnames.some((it) => it !== '' && covers(it, host)));
  const found = [...literal, ...covering];
  return found.some(({ route }) => route) ? found : [...found, ...all.filter((row) => row.hostnames.includes(''))];
}

/** The routes that match it. If none does, as when a load balancer changes the port, those of its host. */
function forUrl(model: Model, all: readonly Row[], url: string): Row[] {
  const explanation = explainIfValid(model, url);
  if (!explanation) return [];
  const { answers, unattached, request } = explanation;
  const titles = new Set([
    ...answers.flatMap(({ hit }) => (hit ? routeTitle(hit.route) : [])),
    ...[...answers.flatMap(({ losers }) => losers), ...unattached].map(({ route }) => route),
  ]);
  const found = all.filter(({ route }) => route && titles.has(`${route.kind} ${route.name}`));
  return found.length > 0 ? found : forHost(all, request.hostname);
}

function explainIfValid(model: Model, url: string): Explanation | undefined {
  try {
    return explain(model, { url });
  } catch (error) {
    if (error instanceof QuestionError) return undefined;
    throw error;
  }
}

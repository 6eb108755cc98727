// Finds rows by whatever someone on call has at hand: a name, a host, a URL, an address from a log, or an error.
import { isIP } from 'node:net';
import { explain } from '../../inspect/explain/explain.ts';
import { QuestionError } from '../../inspect/explain/question.ts';
import { routeTitle } from '../../inspect/model/labels.ts';
import type { Model } from '../../inspect/model/model.ts';
import type { Explanation } from '../../inspect/model/views.ts';
import { addressOf } from '../../table/upstream.ts';
import { type RouteCatalogue, type Row, reachesAny } from './catalogue.ts';
import { covers } from './listeners.ts';
import type { LiveView } from './live-view.ts';
import { liveRules } from './triage.ts';

/** Each costs a pass over all rows. */
const MAX_WORDS = 8;
const MAX_WORD_LENGTH = 2048;
/** What a word that is copied from a log or a message may have around it. */
const PUNCTUATION = /^["'`(<]+|["'`)>,;]+$/g;
const HOST = /^((?:[a-z0-9-]+\.)+[a-z0-9-]+)\.?(?::(\d+))?$/;
const SERVICE_HOST = /^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(?:\.|$)/;
const STATUS_CODE = /^[45](?:\d\d|xx)$/;
/** With a scheme, or a host and a path or query. `namespace/name` has no dot before its slash. */
const URL_LIKE = /^(?:[a-z]+:\/\/|(?:localhost|[^/?.]+\.[^/?]+?)(?::\d+)?[/?])/i;

/** The rows that match every word, in the catalogue's order. */
export function search({ rows, model }: RouteCatalogue, view: LiveView, text: string): Row[] {
  const all = [...rows.values()];
  const words = text.split(/\s+/).filter(Boolean).slice(0, MAX_WORDS);
  if (words.length === 0) return all;
  const finder = new RowFinder(model, all, view);
  const matches = words.map((word) => new Set(finder.find(word.slice(0, MAX_WORD_LENGTH).replace(PUNCTUATION, ''))));
  return all.filter((row) => matches.every((found) => found.has(row)));
}

class RowFinder {
  readonly #texts: ReadonlyMap<Row, string>;

  constructor(
    private readonly model: Model,
    private readonly rows: readonly Row[],
    view: LiveView,
  ) {
    this.#texts = new Map(rows.map((row) => [row, `${row.text} ${liveText(row, view)}`]));
  }

  find(word: string): Row[] {
    const lower = word.toLowerCase();
    const mentioning = this.#mentioning(lower);
    if (URL_LIKE.test(word)) return [...mentioning, ...this.#forUrl(word)];
    const [, host, port] = HOST.exec(lower) ?? [];
    return host && !isIP(host) ? this.#forHost(host, Number(port), mentioning) : mentioning;
  }

  /** The rows that have the word in their text or in an endpoint's address. */
  #mentioning(word: string): Row[] {
    const matches = matcherOf(word);
    const upstreams = new Set<string>();
    for (const [key, { endpoints }] of this.model.table.upstreams.entries()) {
      if (endpoints.some((endpoint) => matches(addressOf(endpoint)))) upstreams.add(key);
    }
    return this.rows.filter((row) => matches(this.#texts.get(row) ?? '') || reachesAny(row, upstreams));
  }

  /** The routes for any host would match every such search, so they are found only if no other route is. */
  #forHost(host: string, port: number, mentioning: readonly Row[]): Row[] {
    const [, service, namespace] = SERVICE_HOST.exec(host) ?? [];
    const found = [
      ...mentioning,
      ...(service ? this.#mentioning(`${namespace}/${service}:`) : []),
      ...this.rows.filter(({ hostnames }) => hostnames.some((it) => it !== '' && covers(it, host))),
    ];
    return found.some(({ route }) => route) ? found : [...found, ...this.rows.filter((row) => takesAnyHost(row, port))];
  }

  /** The routes that match it. If none does, as when a load balancer changes the port, those of its host. */
  #forUrl(url: string): Row[] {
    const explanation = explainIfValid(this.model, url);
    if (!explanation) return [];
    const { answers, unattached, request } = explanation;
    const titles = new Set([
      ...answers.flatMap(({ hit }) => (hit ? routeTitle(hit.route) : [])),
      ...[...answers.flatMap(({ losers }) => losers), ...unattached].map(({ route }) => route),
    ]);
    const found = this.rows.filter(({ route }) => route && titles.has(`${route.kind} ${route.name}`));
    const { hostname, port } = request;
    return found.length > 0 ? found : this.#forHost(hostname, port, this.#mentioning(`${hostname}:${port}`));
  }
}

/** `500` must not find the port 5000, nor `10.0.0.1` find 10.0.0.12, nor `shop.test` find workshop.test. */
function matcherOf(word: string): (text: string) => boolean {
  const host = HOST.exec(word)?.[1];
  if (!host && !STATUS_CODE.test(word)) return (text) => text.includes(word);
  const body = host ? word.replaceAll('.', '\\.') : word.replace('xx', '\\d\\d');
  const pattern = new RegExp(`\\b${body}${!host || isIP(host) ? '\\b' : ''}`);
  return (text) => pattern.test(text);
}

/** A TCPRoute or UDPRoute sees no host, and is known only by its port. */
function takesAnyHost({ route, hostnames, ports }: Row, port: number): boolean {
  return route?.kind === 'TCPRoute' || route?.kind === 'UDPRoute' ? ports.includes(port) : hostnames.includes('');
}

function liveText(row: Row, view: LiveView): string {
  if (!row.route) return view.unmatchedRate(row.gateway.key)?.total ? '404' : '';
  const terms = liveRules(row, view).flatMap(({ errors, backends }) => [
    ...errors.flatMap(({ answer, cause, message, endpoint }) => [answer, cause, message, endpoint]),
    ...backends.flatMap(({ fault, endpoints }) => [
      ...(fault ? [fault.answer, fault.reason, fault.message] : []),
      ...(endpoints?.shown ?? []).map(({ cause }) => cause),
    ]),
  ]);
  return terms.join(' ').toLowerCase();
}

function explainIfValid(model: Model, url: string): Explanation | undefined {
  try {
    return explain(model, { url });
  } catch (error) {
    if (error instanceof QuestionError) return undefined;
    throw error;
  }
}

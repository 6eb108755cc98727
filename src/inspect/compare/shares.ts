// Where a request ends, and all that is done to it on the way there.
import type { Filter } from '../../table/filter.ts';
import { REFUSALS } from '../../table/guard-bypass.ts';
import { servesHttp } from '../../table/listener.ts';
import { type ChainEntry, responseOrder } from '../../table/policy.ts';
import { type Followed, followFilters } from '../explain/follow-filters.ts';
import { type AskedRequest, type Question, readQuestion } from '../explain/question.ts';
import type { KeyedListener } from '../model/gateway-ports.ts';
import { backendTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import { policyFault } from '../model/policy-view.ts';
import { type Arrival, viewRules } from '../model/rule-view.ts';
import type { BackendView, Fault, RuleView } from '../model/views.ts';
import { type Effect, effectsOf } from './effects.ts';
import { type HeaderEdits, sumEdits } from './header-edits.ts';
import type { Entry, Routing } from './routing.ts';
import * as settings from './settings.ts';

/** A part of the traffic that is like one request. */
export interface Share {
  /** A backend's name, a status, or what happens to the connection. */
  to: string;
  share: number;
  /** `to` in words, and all that tells it from another answer. */
  text: string;
  seen: string;
  backend?: true;
  /** Set if a script or a plugin may serve it with no backend. */
  served?: true;
  /** Set if the rule is there to refuse it. */
  closed?: boolean;
  fault?: Fault;
  effects: Effect[];
  /** These two are absent unless a backend gets the request. The URL has a host, a path and a query. */
  url?: string;
  endpoints?: Effect;
  /** Whether a filter redirects or rewrites it. */
  editsUrl?: boolean;
  headers?: { request?: HeaderEdits; response: HeaderEdits };
}

/** A request at the rule that keeps it, if any. */
export interface Passage {
  routing: Routing;
  question: Question;
  request: AskedRequest;
  listener: KeyedListener | undefined;
  entry?: Entry;
  chain: ChainEntry[];
  /** The filters of the rules that had the route chosen again. */
  earlier: Filter[];
  /** The result of the chain's filters and the rule's, which have changed `request`. */
  followed?: Followed;
  override?: Arrival['override'];
}

export function answer(to: string): Share {
  return { to, share: 1, text: to, seen: to, effects: [] };
}

export function serves({ backend, served }: Share): boolean {
  return Boolean(backend ?? served);
}

export function sharesOf(passage: Passage): Share[] {
  const { routing, request, listener, entry, chain, override } = passage;
  const { model } = routing;
  if (!entry || !listener) return [shareOf(passage, undefined)];
  const arrival = { listener, hostname: request.hostname, chain, override };
  const [view] = viewRules(model, { ...entry.route, rules: [entry.rule] }, arrival) as [RuleView];
  const shares = view.backends.flatMap((it, place) => (it.share > 0 ? shareOf(passage, view, place) : []));
  return shares.length > 0 ? shares : [shareOf(passage, view)];
}

/** As in the proxy, a rule that has an invalid filter runs no other. */
export function withInvalidFirst(filters: readonly Filter[]): readonly Filter[] {
  const invalid = filters.find(({ type }) => type === 'invalid');
  return invalid ? [invalid] : filters;
}

export function withHostAsRewrite(filter: Filter): Filter {
  const host = filter.type === 'requestHeaders' && filter.set.find(([name]) => name.toLowerCase() === 'host');
  return host ? { type: 'rewrite', hostname: host[1] } : filter;
}

function shareOf(passage: Passage, view: RuleView | undefined, place = -1): Share {
  const { routing, listener, entry, chain, earlier } = passage;
  const { model } = routing;
  const http = !listener || servesHttp(listener);
  const backend = entry?.rule.backends[place];
  const ofBackend = backend?.state === 'resolved' ? backend.filters : [];
  const ofRule = [...withInvalidFirst(entry?.rule.filters ?? []), ...ofBackend];
  const ofChain = chain.map(({ spec }) => spec.filter);
  const scripts =
    entry && http ? routing.hostScripts(entry.route.namespace).before(ofRule, passage.request.hostname) : [];
  const ofScripts = scripts.map((key): Filter => ({ type: 'script', key }));
  const all = [...(listener?.filters ?? []), ...ofChain, ...ofScripts, ...earlier, ...ofRule];

  let { request, followed } = passage;
  if (!followed || ofBackend.length > 0) {
    request = entry ? readQuestion(passage.question) : request;
    followed = followFilters([...ofChain, ...ofRule].map(withHostAsRewrite), request, { matchedPrefix: entry?.key });
  }
  const last = all.find((it) => it === followed.last || it.type === 'invalid' || directStatus(model, it));
  const ran = last ? all.slice(0, all.indexOf(last) + 1) : all;
  const target = view?.backends[place];
  const end = {
    ...endOf(passage, view, target, last, followed, ran),
    share: target?.share ?? 1,
    editsUrl: followed.edited || followed.redirect !== undefined,
  };

  const effects = listener ? settings.listenerEffects(model, listener, request.hostname) : [];
  for (const filter of all) {
    const from = chain.find(({ spec }) => spec.filter === filter);
    // What an invalid filter holds back was still meant to guard the rule.
    const counts = ran.includes(filter) || filter.type === 'cors' || last?.type === 'invalid';
    if (!counts) continue;
    const own = [
      ...effectsOf(model, filter, passage.request.header('origin')),
      ...(from && end.backend ? settings.enforcedRemovals(from) : []),
    ];
    if (from && filter.type === 'invalid' && from.spec.name !== from.policy.key)
      own.push(settings.unknownGuard(from.spec.name));
    effects.push(...own.map((it) => (from ? { ...it, text: `${it.text} of TrafficPolicy ${from.policy.key}` } : it)));
  }
  if (entry && ofRule[0]?.type === 'invalid') effects.push(...settings.intendedGuards(model, entry.route, entry.rule));

  const order = responseOrder(chain);
  const filtersOf = (entries: readonly ChainEntry[]): Filter[] => entries.map(({ spec }) => spec.filter);
  const response = sumEdits(
    [...filtersOf(order.first), ...ofRule, ...filtersOf(order.last)],
    'response',
    request.source,
  );
  const edits = (): HeaderEdits => sumEdits(ran, 'request', request.source);
  if (!end.backend || end.fault || backend?.state !== 'resolved' || !entry || !listener) {
    return { ...end, effects, headers: { request: end.served && edits(), response } };
  }
  const upstream = target?.upstream ?? backend.target.upstream;
  effects.push(...settings.ruleEffects(entry.rule, listener));
  effects.push(...settings.backendEffects(model, upstream, backend.target, listener));
  const sent = http ? request.source?.request : undefined;
  const url = sent && sent.authority + (entry.match.decoded ? sent.rawPath : sent.path) + sent.query;
  const endpoints = settings.endpointsEffect(model, upstream);
  return { ...end, effects, url, endpoints, headers: { request: edits(), response } };
}

/** `last` is the filter that answers, if one does. */
function endOf(
  { routing: { model }, listener, entry, chain }: Passage,
  view: RuleView | undefined,
  backend: BackendView | undefined,
  last: Filter | undefined,
  { redirect, reply }: Followed,
  ran: readonly Filter[],
): Share {
  const failing = (fault: Fault): Share => ({ ...answer(fault.answer), fault });
  // A 404 for every path that no other rule has closes none.
  const isFallback = entry?.match.decoded?.lastResort || (entry?.bucket === 'prefix' && entry.key === '');
  const refusal = (status: string): Share => ({
    ...answer(status),
    closed: status === '404' ? !isFallback : status === 'reset' || REFUSALS.has(Number(status)),
    ...(status.startsWith('2') && { served: true }),
  });
  const direct = last && directStatus(model, last);
  if (direct) return refusal(String(direct));
  if (last?.type === 'invalid') {
    const from = chain.find(({ spec }) => spec.filter === last);
    const ofPolicy = from && policyFault(model, from);
    const ofListener = { reason: last.reason, message: `a filter of listener ${listener?.name} is not valid` };
    return failing(view?.fault ?? { ...(ofPolicy ?? ofListener), answer: '500' });
  }
  if (last && redirect) {
    const { status, location } = redirect;
    return { ...answer(String(status)), text: `redirect with ${status}`, seen: `${status} to ${location}` };
  }
  if (last && reply) return refusal(reply.answer);
  if (backend) {
    const { fault } = backend;
    const to = backendTitle(backend);
    return {
      ...answer(to),
      backend: true,
      fault,
      ...(fault && { text: `${to} (${fault.answer})`, seen: fault.answer }),
    };
  }
  if (view?.fault) return { ...failing(view.fault), closed: view.fault.reason === 'NoBackend' && !isFallback };
  if (!view)
    return answer(
      { TCP: 'reset', TLS: 'reset', UDP: 'dropped', HTTP: '404', HTTPS: '404' }[listener?.protocol ?? 'HTTP'],
    );
  const mayServe = ran.some(({ type }) => type === 'script' || type === 'plugin');
  return { ...answer('500'), text: 'no backend', ...(mayServe && { served: true }) };
}

function directStatus({ table }: Model, filter: Filter): number | undefined {
  const entry = filter.type === 'plugin' ? table.filters.peek(filter.key) : undefined;
  return entry?.plugin === 'direct-response' ? (entry.config as { status: number }).status : undefined;
}

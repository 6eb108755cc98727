// All that is done to a request on its way to each of its rule's backends.
import type { Filter } from '../../../table/filter.ts';
import { servesHttp } from '../../../table/listener.ts';
import { type ChainEntry, responseOrder } from '../../../table/policy.ts';
import { followFilters } from '../../explain/follow-filters.ts';
import { readQuestion } from '../../explain/question.ts';
import { viewRules } from '../../model/rule-view.ts';
import { lacksEndpoints } from '../../model/traffic-shares.ts';
import type { RuleView } from '../../model/views.ts';
import { type Effect, effectsOf } from './effects.ts';
import { type HeaderEdits, sumEdits } from './header-edits.ts';
import * as settings from './settings.ts';
import { directStatus, endOf, type Passage, type Share } from './share.ts';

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
  const unready =
    entry && lacksEndpoints(model, entry.rule) ? all.find(({ type }) => type === 'requireEndpoints') : undefined;
  const stop = last ?? unready;
  const ran = stop ? all.slice(0, all.indexOf(stop) + 1) : all;
  const target = view?.backends[place];
  const end = {
    ...endOf(passage, view, target, last, followed, ran),
    share: target?.share ?? 1,
    editsUrl: followed.edited || followed.redirect !== undefined,
  };

  const effects = listener ? settings.listenerEffects(model, listener, request.hostname) : [];
  for (const filter of all) {
    const own = effectsIn(passage, filter, end);
    if (ran.includes(filter) || filter.type === 'cors') effects.push(...own);
    // What a failure holds back was still meant to guard the rule.
    else if (!last || last.type === 'invalid') effects.push(...own.map((it) => ({ ...it, heldBack: true })));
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
    return { ...end, effects, headers: { request: end.served && !last ? edits() : undefined, response } };
  }
  const upstream = target?.upstream ?? backend.target.upstream;
  effects.push(...settings.ruleEffects(entry.rule, listener));
  effects.push(...settings.backendEffects(model, upstream, backend.target, listener));
  const sent = http ? request.source?.request : undefined;
  const url = sent && sent.authority + (entry.match.decoded ? sent.rawPath : sent.path) + sent.query;
  const endpoints = settings.endpointsEffect(model, upstream);
  return { ...end, effects, url, endpoints, headers: { request: edits(), response } };
}

function effectsIn({ routing, request, chain }: Passage, filter: Filter, end: Share): Effect[] {
  const effects = effectsOf(routing.model, filter, request.header('origin'));
  const from = chain.find(({ spec }) => spec.filter === filter);
  if (!from) return effects;
  const { spec, policy } = from;
  if (end.backend) effects.push(...settings.enforcedRemovals(from));
  if (filter.type === 'invalid' && spec.name !== policy.key) effects.push(settings.unknownGuard(spec.name));
  return effects.map((it) => ({ ...it, text: `${it.text} of TrafficPolicy ${policy.key}` }));
}

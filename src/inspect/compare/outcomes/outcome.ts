// Follows a request through one side, with the code that `explain` and the proxy use.
import { compileCondition } from '../../../table/compile-template.ts';
import type { Filter } from '../../../table/filter.ts';
import { forwardedPath } from '../../../table/guard-bypass.ts';
import { isClosedListenerKey, type NamespacedName, parseListenerKey, parseNamespacedKey } from '../../../table/keys.ts';
import { servesHttp } from '../../../table/listener.ts';
import type { ChainEntry } from '../../../table/policy.ts';
import type { Route } from '../../../table/route.ts';
import { MAX_REMATCHES } from '../../../table/steps.ts';
import { pickListener } from '../../explain/explain.ts';
import { followFilters } from '../../explain/follow-filters.ts';
import { type AskedRequest, afterRewrite, type Question, readQuestion } from '../../explain/question.ts';
import type { KeyedListener } from '../../model/gateway-ports.ts';
import { backendTitle } from '../../model/labels.ts';
import { policiesAt, runningEntries } from '../../model/policy-view.ts';
import { lacksEndpoints } from '../../model/traffic-shares.ts';
import type { Hit } from '../../model/views.ts';
import type { Entry, Port, Routing } from './routing.ts';
import { answer, type Passage, type Share } from './share.ts';
import { sharesOf, withHostAsRewrite, withInvalidFirst } from './treatment.ts';

export interface Outcome {
  request: AskedRequest;
  /** Every match that the request meets at first, the winner first. */
  matched: Entry[];
  /** The rule that keeps the request, after any rewrites. */
  route?: Pick<Route, 'kind' | 'namespace' | 'name'>;
  rule?: Pick<Entry['rule'], 'index' | 'name'>;
  /** The ListenerSet whose listener has the host. */
  listenerSet?: NamespacedName;
  shares: Share[];
}

const NO_LISTENER = 'no listener';
const ENDLESS: Share = {
  ...answer('500'),
  fault: { reason: 'RewriteLoop', answer: '500', message: 'rewrites keep having the route chosen again' },
};

/** `forced` takes the request whether or not it matches. */
export function follow(routing: Routing, port: Port | undefined, question: Question, forced?: Entry): Outcome {
  const { model } = routing;
  const request = readQuestion(question);
  const ended = (share: Share): Outcome => ({ request, matched: [], shares: [share] });
  const isRaw = request.protocol === 'TCP' || request.protocol === 'UDP';
  if (!port || isRaw !== (port.opening === 'raw')) return ended(answer(NO_LISTENER));
  const { listener, miss, hit } = pickListener(model, port, request);
  if (hit) return { request, matched: [], route: hit.route, rule: hit.rule, shares: passedThrough(hit) };
  if (listener && miss && (miss.answer === 'TLS refused' || isClosedListenerKey(listener.key))) {
    return ended({ ...answer(miss.answer), fault: { reason: 'InvalidListener', ...miss } });
  }
  if (miss && miss.answer !== '404') return ended(answer(miss.answer === 'failed' ? NO_LISTENER : miss.answer));

  const ofGateway = port.all.findLast((it) => it.policies)?.policies?.filter(({ level }) => level === 'Gateway');
  const passage: Passage = { routing, question, request, listener, chain: [], earlier: [] };
  if (!listener) {
    const chain = runningEntries({ policies: ofGateway ?? [] }, request.path);
    return { request, matched: [], shares: asSeenBy(request, sharesOf({ ...passage, chain })) };
  }
  const matched = forced ? [forced] : matching(routing, listener, request);
  const last = servesHttp(listener) ? followRewrites(passage, listener, matched[0]) : { ...passage, entry: matched[0] };
  const owner = parseListenerKey(listener.key).listenerSet;
  const listenerSet = owner === undefined ? undefined : parseNamespacedKey(owner);
  const { route, rule } = last?.entry ?? {};
  const shares = last ? sharesOf(last) : [ENDLESS];
  return { request, matched, route, rule, listenerSet, shares: asSeenBy(request, shares) };
}

/** A gRPC call fails alike on every kind of route, and without one. */
function asSeenBy({ isGrpc }: AskedRequest, shares: Share[]): Share[] {
  return shares.map((it) => (isGrpc && /^50[023]$/.test(it.seen) ? { ...it, seen: 'UNAVAILABLE' } : it));
}

function matching(routing: Routing, listener: KeyedListener, request: AskedRequest): Entry[] {
  const { index } = routing.routesOn(listener.key);
  if (servesHttp(listener)) return index.findAll(request);
  const entry = index.findByName(listener.protocol === 'TLS' ? request.serverName : '');
  return entry ? [entry] : [];
}

/** Nothing if they never end. */
function followRewrites(start: Passage, listener: KeyedListener, first: Entry | undefined): Passage | undefined {
  const { routing } = start;
  const earlier: Filter[] = [];
  let ran: ChainEntry[] = [];
  let { request } = start;
  let entry = first;
  for (let count = 0; count <= MAX_REMATCHES; count++) {
    const rule = entry?.rule;
    const path = entry ? forwardedPath(request, entry) : request.path;
    const running = runningEntries(policiesAt(routing.model, listener.key, rule), path);
    const chain = [...ran, ...running.filter(({ spec }) => !ran.some((it) => it.spec === spec))];
    const passage = { ...start, request, entry, chain, earlier };
    if (!entry || !rule) return passage;
    const filters = [...chain.slice(ran.length).map(({ spec }) => spec.filter), ...withInvalidFirst(rule.filters)];
    const position = {
      matchedPrefix: entry.key,
      rematched: count > 0,
      lacksEndpoints: lacksEndpoints(routing.model, rule),
    };
    const followed = followFilters(filters.flatMap(withHostAsRewrite), request, position);
    if (!followed.rematch) {
      const { source } = request;
      const override = source && rule.overrides?.find(({ condition }) => compileCondition(condition)(source));
      return { ...passage, followed, override };
    }
    earlier.push(...rule.filters.slice(0, rule.filters.indexOf(followed.last as Filter) + 1));
    ran = chain;
    request = afterRewrite(request);
    entry = routing.routesOn(listener.key).index.find(request);
  }
  return undefined;
}

function passedThrough({ rule }: Hit): Share[] {
  return rule.backends.map((backend) => ({
    ...answer(backendTitle(backend)),
    text: `${backendTitle(backend)}, not decrypted`,
    seen: `${backendTitle(backend)} passthrough`,
    backend: true,
    fault: backend.fault,
  }));
}

// Follows a request from its listener to the rule that keeps it.
import { candidatesOf, coversHostname, type RequestFacts } from '../../table/candidate.ts';
import { compileCondition } from '../../table/compile-template.ts';
import { findGuardBypass, forwardedPath, type GuardLookup } from '../../table/guard-bypass.ts';
import { servesHttp } from '../../table/listener.ts';
import { declinesPassthrough } from '../../table/passthrough.ts';
import type { ChainEntry } from '../../table/policy.ts';
import type { Route, Rule } from '../../table/route.ts';
import { RouteIndex } from '../../table/route-index.ts';
import { MAX_REMATCHES } from '../../table/steps.ts';
import { coveringWildcard } from '../../table/tls-host.ts';
import { coveringPattern, type KeyedListener, specificity } from '../model/gateway-ports.ts';
import { nameRule } from '../model/ingress-paths.ts';
import { routeTitle, ruleTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import { policiesAt, runningEntries, viewChain } from '../model/policy-view.ts';
import { type Placed, whyAhead } from '../model/ranking.ts';
import { type Arrival, hostScriptsIn, viewRules } from '../model/rule-view.ts';
import { lacksEndpoints } from '../model/traffic-shares.ts';
import type { Answer, Hit, RuleView } from '../model/views.ts';
import { describeMatch } from '../model/wording.ts';
import { type Followed, followFilters } from './follow-filters.ts';
import { nearMisses } from './near-misses.ts';
import { unmatched } from './policy-answers.ts';
import { type AskedRequest, afterRewrite, sentServerName } from './question.ts';

type Routed = Partial<Omit<Answer, 'gateway' | 'listener'>>;

/** What the rules that had the route chosen again leave behind. */
interface Earlier {
  rewrites: NonNullable<Answer['rewrites']>;
  /** A policy's filter runs once for a request. */
  ran: ChainEntry[];
}

const MAX_LOSERS = 20;

export function followRules(model: Model, listener: KeyedListener, request: AskedRequest): Routed {
  const hostname = servesHttp(listener) ? request.hostname : listener.protocol === 'TLS' ? sentServerName(request) : '';
  const index = indexFor(model, listener, hostname);
  if (!servesHttp(listener)) return followConnection(model, listener, index, { ...request, hostname, path: '/' });
  const earlier: Earlier = { rewrites: [], ran: [] };
  for (let current = request; earlier.rewrites.length <= MAX_REMATCHES; current = afterRewrite(current)) {
    const routed = followRequest(model, listener, index, current, earlier);
    if (routed) return earlier.rewrites.length > 0 ? { rewrites: earlier.rewrites, ...routed } : routed;
  }
  return {
    rewrites: earlier.rewrites,
    miss: { answer: '500', message: 'rewrites keep having the route chosen again' },
  };
}

/** Nothing if a connection to this HTTPS listener is decrypted. */
export function passthroughAt(model: Model, listener: KeyedListener, serverName: string): Hit | undefined {
  const hosts = [serverName, coveringWildcard(serverName)].map((name) => model.table.tlsHosts.peek(name));
  const wanted = hosts.find((host) => host?.listeners.includes(listener.key))?.passthrough;
  const route = wanted && model.table.routes.peek(wanted.route);
  const rule = route?.rules.find(({ index }) => index === wanted?.rule);
  if (!route || !rule) return undefined;
  const routes = indexFor(model, listener, serverName);
  if (declinesPassthrough(listener, serverName, route.namespace, routes, guardsIn(model))) return undefined;
  return passThrough(model, listener, route, rule, serverName);
}

/** The connection is relayed to the rule's first backend. */
function passThrough(model: Model, listener: KeyedListener, route: Route, rule: Rule, hostname: string): Hit {
  const backends = rule.backends.slice(0, 1).map((backend) => ({ ...backend, weight: 1, standIn: undefined }));
  const relaying: KeyedListener = { ...listener, protocol: 'TLS', tls: { mode: 'passthrough' } };
  const relayed = { index: rule.index, matches: [], filters: [], backends };
  const hit = hitOf(model, route, relayed, { listener: relaying, hostname, chain: [] });
  const filters = ['ssl-passthrough: the connection is not decrypted, so no path or filter applies'];
  return { ...hit, rule: { ...hit.rule, filters } };
}

function followConnection(
  model: Model,
  listener: KeyedListener,
  index: RouteIndex<string>,
  facts: RequestFacts,
): Routed {
  const [winner, ...others] = matching(index, facts);
  if (!winner) {
    const miss = { answer: listener.protocol === 'UDP' ? 'dropped' : 'reset', message: 'no rule matches' };
    return { miss, closest: nearMisses(model, listener, facts) };
  }
  const { route, rule } = winner.candidate;
  const hit = hitOf(model, route, rule, { listener, hostname: facts.hostname, chain: [] });
  return { hit, losers: viewLosers(model, winner, others, false) };
}

/** Nothing if the route is to be chosen again. It then adds to `earlier`. */
function followRequest(
  model: Model,
  listener: KeyedListener,
  index: RouteIndex<string>,
  request: AskedRequest,
  earlier: Earlier,
): Routed | undefined {
  const [winner, ...others] = matching(index, request);
  if (!winner) {
    const miss = { answer: '404', message: 'no rule matches' };
    const closest = nearMisses(model, listener, request);
    return { ...unmatched(model, policiesAt(model, listener.key), request, miss), closest };
  }
  const { candidate } = winner;
  const { route, rule, match } = candidate;
  const bypass = findGuardBypass(index, request, candidate, guardsIn(model), listener.policies);
  if (bypass !== undefined) return { miss: { answer: '400', message: bypass } };

  const closest = match.decoded?.lastResort && rule.name === 'default' ? nearMisses(model, listener, request) : [];
  const path = forwardedPath(request, candidate);
  const policies = policiesAt(model, listener.key, rule);
  const chain = runningEntries(policies, path).filter(({ spec }) => !earlier.ran.some((it) => it.spec === spec));
  // As in the proxy, a rule that has an invalid filter runs no other.
  const invalid = rule.filters.find(({ type }) => type === 'invalid');
  const filters = [...chain.map(({ spec }) => spec.filter), ...(invalid ? [invalid] : rule.filters)];
  const rematched = earlier.rewrites.length > 0;
  const position = { matchedPrefix: candidate.key, rematched, lacksEndpoints: lacksEndpoints(model, rule) };
  const followed = followFilters(filters, request, position);
  const { source } = request;
  const sent = source && (match.decoded ? source.request.rawPath : source.request.path) + source.request.query;
  if (followed.rematch) {
    earlier.ran.push(...chain);
    earlier.rewrites.push({ route: routeTitle(route), rule: ruleTitle(nameRule(model, route, rule)), to: sent ?? '' });
    return undefined;
  }

  const override = source && rule.overrides?.find(({ condition }) => compileCondition(condition)(source));
  const arrival = { listener, hostname: request.hostname, chain, override };
  const { redirect, reply, edited } = followed;
  const answered = redirect !== undefined || reply !== undefined;
  return {
    chain: viewChain(model, policies, path),
    hit: {
      ...hitOf(model, route, route.kind === 'Ingress' ? partThatRan(rule, followed) : rule, arrival),
      match: describeMatch(match),
      ...(redirect && { redirect }),
      ...(reply && { reply }),
      ...((edited || rematched) && !answered && { rewritten: `${source?.request.authority}${sent}` }),
    },
    // Every path of a host would list its default.
    losers: viewLosers(
      model,
      winner,
      others.filter((it) => !it.candidate.match.decoded?.lastResort),
      true,
    ),
    closest,
  };
}

/** Whether an Ingress's rule answers by itself depends on the request, which then meets no later filter or backend. */
function partThatRan(rule: Rule, { last }: Followed): Rule {
  return last ? { ...rule, filters: rule.filters.slice(0, rule.filters.indexOf(last) + 1), backends: [] } : rule;
}

function guardsIn(model: Model): GuardLookup {
  return {
    pluginOf: (key) => model.table.filters.peek(key)?.plugin,
    hostScripts: (namespace, host) => hostScriptsIn(model, namespace).before([], host),
  };
}

/** The listener's routes that cover `hostname`, each with the hostname pattern that does. */
function indexFor({ table }: Model, listener: KeyedListener, hostname: string): RouteIndex<string> {
  const index = new RouteIndex<string>();
  for (const [, route] of table.routes.entries()) {
    const hostnames = route.attachments.find((it) => it.listener === listener.key)?.hostnames;
    if (!hostnames) continue;
    const ofRoute = coveringPattern(hostnames, hostname);
    for (const rule of route.rules) {
      // A match's own hostnames replace the route's, and are the same throughout its rule.
      const own = rule.matches[0]?.hostnames?.filter((it) => coversHostname(it, hostname));
      const pattern = own ? own.sort((a, b) => specificity(b) - specificity(a))[0] : ofRoute;
      if (pattern !== undefined) for (const it of candidatesOf(route, rule, pattern)) index.add(hostnames, it);
    }
  }
  return index;
}

/** Each rule that matches, once, the winner first. */
function matching(index: RouteIndex<string>, request: RequestFacts): Placed[] {
  const found = index.findAll(request);
  const firsts = new Map(found.toReversed().map((candidate) => [candidate.rule, candidate]));
  return found.filter((it) => firsts.get(it.rule) === it).map((candidate) => ({ candidate, pattern: candidate.value }));
}

function viewLosers(model: Model, winner: Placed, others: readonly Placed[], http: boolean): Answer['losers'] {
  return others.slice(0, MAX_LOSERS).map((loser) => {
    const { route, rule, match } = loser.candidate;
    return {
      route: routeTitle(route),
      rule: ruleTitle(nameRule(model, route, rule)),
      match: http ? describeMatch(match) : undefined,
      why: whyAhead(winner, loser),
    };
  });
}

function hitOf(model: Model, route: Route, rule: Rule, arrival: Arrival): Hit {
  const { kind, namespace, name } = route;
  const [view] = viewRules(model, { ...route, rules: [rule] }, arrival) as [RuleView];
  return { route: { kind, namespace, name }, rule: view };
}

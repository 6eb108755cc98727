// Finds the matches that can never take a request.

import { Candidate, candidatesOf, coversHostname, type RequestFacts } from '../../table/candidate.ts';
import type { Match, Route, Rule } from '../../table/route.ts';
import { RouteIndex } from '../../table/route-index.ts';
import {
  coveringPattern,
  type GatewayPort,
  gatewayPortsOf,
  type KeyedListener,
  specificity,
} from '../model/gateway-ports.ts';
import { routeTitle, ruleTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import { whyAhead } from '../model/ranking.ts';
import { covers } from './covering.ts';
import { impossibility } from './impossible.ts';

export interface DeadMatches {
  route: Route;
  rule: Rule;
  /** Whether the rule has no other match, and so is never used. */
  whole: boolean;
  dead: ({ match: Match } & Shadow)[];
}

interface Shadow {
  cause: string;
  /** The routes that take the match's requests. */
  rivals: Route[];
}

/** Stands for every request that `match` takes at one hostname pattern. */
interface RequestSet extends RequestFacts {
  match: Match;
}

/** Accepts a whole set of requests or none of it, so that the proxy's index can find the rule that gets the set. */
class SetCandidate extends Candidate<undefined> {
  override accepts(requests: RequestFacts): boolean {
    const { hostnames, decoded } = this.match;
    if (decoded?.unless !== undefined) return false;
    // An Ingress's wildcard covers one label, and a route's any number.
    const coversHost = (pattern: string) =>
      !requests.hostname.includes(ANY_LABEL) && coversHostname(pattern, requests.hostname);
    if (hostnames && !hostnames.some(coversHost)) return false;
    return covers(this.match, (requests as RequestSet).match);
  }
}

interface IndexedListener {
  gatewayPort: GatewayPort;
  listener: KeyedListener;
  index: RouteIndex<undefined>;
}

/** No manifest can name this label, so it is covered only by the patterns that cover every label. */
const ANY_LABEL = '?';

export function findDeadMatches(model: Model): DeadMatches[] {
  const listeners = new Map<string, IndexedListener>();
  for (const gatewayPort of gatewayPortsOf(model)) {
    for (const listener of gatewayPort.all)
      listeners.set(listener.key, { gatewayPort, listener, index: new RouteIndex() });
  }
  const rules = [...model.table.routes.entries()].flatMap(([, route]) =>
    route.rules.map((rule) => {
      const candidates = candidatesOf(route, rule, undefined).map(
        ({ match }) => new SetCandidate(route, rule, match, undefined),
      );
      for (const { listener, hostnames } of route.attachments) {
        for (const candidate of candidates) listeners.get(listener)?.index.add(hostnames, candidate);
      }
      return { route, rule, candidates };
    }),
  );
  return rules.flatMap(({ route, rule, candidates }) => {
    // An Ingress's own status reports the paths that lose.
    if (route.kind === 'Ingress') return [];
    const hostnames = route.attachments.flatMap((attachment) => attachment.hostnames);
    const dead = candidates.flatMap((candidate) => {
      const cause = impossibility(candidate.match, hostnames);
      const shadow = cause ? { cause, rivals: [] } : shadowedEverywhere(candidate, listeners);
      return shadow ? { match: candidate.match, ...shadow } : [];
    });
    return dead.length > 0 ? { route, rule, whole: dead.length === candidates.length, dead } : [];
  });
}

/** Listeners that are not being served are left out: their own conditions report them. */
function shadowedEverywhere(
  candidate: SetCandidate,
  listeners: ReadonlyMap<string, IndexedListener>,
): Shadow | undefined {
  let first: Shadow | undefined;
  for (const { listener, hostnames } of candidate.route.attachments) {
    const indexed = listeners.get(listener);
    if (!indexed) continue;
    for (const pattern of hostnames.length > 0 ? hostnames : ['']) {
      const shadow = shadowedAt(candidate, pattern, indexed);
      if (!shadow) return undefined;
      if (first) first.rivals.push(...shadow.rivals);
      else first = shadow;
    }
  }
  return first;
}

function shadowedAt(
  candidate: SetCandidate,
  pattern: string,
  { gatewayPort, listener, index }: IndexedListener,
): Shadow | undefined {
  const served = specificity(pattern) > specificity(listener.hostname) ? pattern : listener.hostname;
  const hostname = served.replace('*', ANY_LABEL) || ANY_LABEL;
  const owner = gatewayPort.choice.forServerName(hostname)?.spec;
  if (owner && owner !== listener) {
    const cause = `listener ${owner.name} of Gateway ${gatewayPort.gateway} takes all traffic for ${served}; attach the route to it`;
    return { cause, rivals: [] };
  }

  const { match, key, literalPrefix, route } = candidate;
  const absent = (): undefined => undefined;
  const isGrpc = route.kind === 'GRPCRoute';
  const requests: RequestSet = {
    match,
    hostname,
    path: key || literalPrefix || '/',
    method: '',
    isGrpc,
    header: absent,
    queryParameter: absent,
  };
  const winner = index.find(requests);
  if (!winner || winner.rule === candidate.rule) return undefined;
  const hostnames =
    winner.match.hostnames ?? winner.route.attachments.find((it) => it.listener === listener.key)?.hostnames ?? [];
  const why = whyAhead(
    { candidate: winner, pattern: coveringPattern(hostnames, hostname) ?? '' },
    { candidate, pattern },
  );
  const winnerTitle = [
    winner.route !== route && routeTitle(winner.route),
    winner.route.kind !== 'Ingress' && ruleTitle(winner.rule),
  ]
    .filter(Boolean)
    .join(' ');
  const fix =
    winner.route.kind === 'Ingress' ? `add ${hostname} to the route's hostnames` : 'change the match of one of them';
  return { cause: `${winnerTitle} takes all of its traffic (${why}); ${fix}`, rivals: [winner.route] };
}

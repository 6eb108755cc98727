// Finds the matches that can never take a request.

import { Candidate, candidatesOf, type RequestFacts } from '../../table/candidate.ts';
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
  dead: { match: Match; cause: string }[];
}

/** Stands for every request that `match` takes at one hostname pattern. */
interface RequestSet extends RequestFacts {
  match: Match;
}

/** Accepts a whole set of requests or none of it, so that the proxy's index can find the rule that gets the set. */
class SetCandidate extends Candidate<undefined> {
  override accepts(requests: RequestFacts): boolean {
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
  // An Ingress's paths match in other ways, and its own status reports those that lose.
  const routes = [...model.table.routes.entries()].filter(([, { kind }]) => kind !== 'Ingress');
  const rules = routes.flatMap(([, route]) =>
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
    const hostnames = route.attachments.flatMap((attachment) => attachment.hostnames);
    const dead = candidates.flatMap((candidate) => {
      const cause = impossibility(candidate.match, hostnames) ?? shadowedEverywhere(candidate, listeners);
      return cause ? { match: candidate.match, cause } : [];
    });
    return dead.length > 0 ? { route, rule, whole: dead.length === candidates.length, dead } : [];
  });
}

/** Listeners that are not being served are left out: their own conditions report them. */
function shadowedEverywhere(
  candidate: SetCandidate,
  listeners: ReadonlyMap<string, IndexedListener>,
): string | undefined {
  let first: string | undefined;
  for (const { listener, hostnames } of candidate.route.attachments) {
    const indexed = listeners.get(listener);
    if (!indexed) continue;
    for (const pattern of hostnames.length > 0 ? hostnames : ['']) {
      const cause = shadowedAt(candidate, pattern, indexed);
      if (!cause) return undefined;
      first ??= cause;
    }
  }
  return first;
}

function shadowedAt(
  candidate: SetCandidate,
  pattern: string,
  { gatewayPort, listener, index }: IndexedListener,
): string | undefined {
  const served = specificity(pattern) > specificity(listener.hostname) ? pattern : listener.hostname;
  const hostname = served.replace('*', ANY_LABEL) || ANY_LABEL;
  const owner = gatewayPort.choice.forServerName(hostname)?.spec;
  if (owner && owner !== listener) {
    return `listener ${owner.name} of Gateway ${gatewayPort.gateway} takes all traffic for ${served}; attach the route to it`;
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
  const hostnames = winner.route.attachments.find((it) => it.listener === listener.key)?.hostnames ?? [];
  const why = whyAhead(
    { candidate: winner, pattern: coveringPattern(hostnames, hostname) ?? '' },
    { candidate, pattern },
  );
  const winnerTitle =
    winner.route === route ? ruleTitle(winner.rule) : `${routeTitle(winner.route)} ${ruleTitle(winner.rule)}`;
  return `${winnerTitle} takes all of its traffic (${why}); change or remove one of them`;
}

// Finds the matches that can never take a request.

import { Candidate, candidatesOf, type RequestFacts } from '../../table/candidate.ts';
import type { Match, Route, Rule } from '../../table/route.ts';
import { RouteIndex } from '../../table/route-index.ts';
import { routeTitle, ruleTitle } from '../model/labels.ts';
import type { Model } from '../model/model.ts';
import { whyAhead } from '../model/ranking.ts';
import { coveringPattern, type KeyedListener, type Site, sitesOf, specificity } from '../model/sites.ts';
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
interface Requests extends RequestFacts {
  match: Match;
}

/** Accepts a whole set of requests or none of it, so that the proxy's index can say who gets the set. */
class Claim extends Candidate<undefined> {
  override accepts(requests: RequestFacts): boolean {
    return covers(this.match, (requests as Requests).match);
  }
}

interface Place {
  site: Site;
  listener: KeyedListener;
  index: RouteIndex<undefined>;
}

/** No manifest can name this label, so it is covered only by the patterns that cover every label. */
const ANY_LABEL = '?';

export function findDeadMatches(model: Model): DeadMatches[] {
  const places = new Map<string, Place>();
  for (const site of sitesOf(model)) {
    for (const listener of site.all) places.set(listener.key, { site, listener, index: new RouteIndex() });
  }
  const rules = [...model.table.routes.entries()].flatMap(([, route]) =>
    route.rules.map((rule) => {
      const claims = candidatesOf(route, rule, undefined).map(({ match }) => new Claim(route, rule, match, undefined));
      for (const { listener, hostnames } of route.attachments) {
        for (const claim of claims) places.get(listener)?.index.add(hostnames, claim);
      }
      return { route, rule, claims };
    }),
  );
  return rules.flatMap(({ route, rule, claims }) => {
    const hostnames = route.attachments.flatMap((attachment) => attachment.hostnames);
    const dead = claims.flatMap((claim) => {
      const cause = impossibility(claim.match, hostnames) ?? lostEverywhere(claim, places);
      return cause ? { match: claim.match, cause } : [];
    });
    return dead.length > 0 ? { route, rule, whole: dead.length === claims.length, dead } : [];
  });
}

/** Listeners that are not being served are left out: their own conditions report them. */
function lostEverywhere(claim: Claim, places: ReadonlyMap<string, Place>): string | undefined {
  let first: string | undefined;
  for (const { listener, hostnames } of claim.route.attachments) {
    const place = places.get(listener);
    if (!place) continue;
    for (const pattern of hostnames.length > 0 ? hostnames : ['']) {
      const cause = lostAt(claim, pattern, place);
      if (!cause) return undefined;
      first ??= cause;
    }
  }
  return first;
}

function lostAt(claim: Claim, pattern: string, { site, listener, index }: Place): string | undefined {
  const served = specificity(pattern) > specificity(listener.hostname) ? pattern : listener.hostname;
  const hostname = served.replace('*', ANY_LABEL) || ANY_LABEL;
  const owner = site.byHostname.best(hostname);
  if (owner && owner !== listener) {
    return `listener ${owner.name} of Gateway ${site.gateway} takes all traffic for ${served}; attach the route to it`;
  }

  const { match, key, route } = claim;
  const absent = (): undefined => undefined;
  const isGrpc = route.kind === 'GRPCRoute';
  const requests: Requests = {
    match,
    hostname,
    path: key || '/',
    method: '',
    isGrpc,
    header: absent,
    queryParameter: absent,
  };
  const winner = index.find(requests);
  if (!winner || winner.rule === claim.rule) return undefined;
  const hostnames = winner.route.attachments.find((it) => it.listener === listener.key)?.hostnames ?? [];
  const why = whyAhead(
    { candidate: winner, pattern: coveringPattern(hostnames, hostname) ?? '' },
    { candidate: claim, pattern },
  );
  const rival =
    winner.route === route ? ruleTitle(winner.rule) : `${routeTitle(winner.route)} ${ruleTitle(winner.rule)}`;
  return `${rival} takes all of its traffic (${why}); change or remove one of them`;
}

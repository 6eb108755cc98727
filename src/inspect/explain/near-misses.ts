// The rules that almost took a request, and what kept each from it.

import { distance } from 'fastest-levenshtein';
import { describeProblem } from '../../controller/resources/problem.ts';
import type { HTTPRouteRule, RouteObject } from '../../controller/resources/routes.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { Candidate, candidatesOf, coversHostname, type RequestFacts } from '../../table/candidate.ts';
import { parseListenerKey, routeKey } from '../../table/keys.ts';
import { servesHttp } from '../../table/listener.ts';
import { PathIndex } from '../../table/path-index.ts';
import type { Match, Route, Rule } from '../../table/route.ts';
import { coveringPattern, type KeyedListener } from '../model/gateway-ports.ts';
import { nameRule } from '../model/ingress-paths.ts';
import { routeTitle, ruleTitle } from '../model/labels.ts';
import { type Model, missingGateways, ROUTE_KINDS, takesRequests } from '../model/model.ts';
import { problemsOf } from '../model/problems.ts';
import type { NearMiss } from '../model/views.ts';
import { describeMatch, describeNamed, describePath, fromWire } from '../model/wording.ts';

const SHOWN = 3;
const MAX_OBSTACLES = 2;
const ANY_PATH: Match['path'] = { type: 'prefix', value: '/' };

/** The rules of one Gateway that fail on the fewest counts, and among those, the most alike in host and path. */
export function nearMisses(model: Model, listener: KeyedListener, request: RequestFacts): NearMiss[] {
  const found: { route: Route; rule: Rule; match: Match; obstacles: string[]; gap: number }[] = [];
  const http = servesHttp(listener);
  for (const [, route] of model.table.routes.entries()) {
    const here = route.attachments.find((it) => it.listener === listener.key);
    const attachment =
      here ?? route.attachments.find((it) => parseListenerKey(it.listener).gateway === listener.gateway);
    const fits = http ? takesRequests(route) : route.kind === 'TLSRoute';
    if (!attachment || !fits) continue;
    const shared = here
      ? []
      : [`it is attached to listener ${parseListenerKey(attachment.listener).name}, not this one`];
    const ofKind = route.kind === 'GRPCRoute' && !request.isGrpc ? ['it takes only gRPC calls'] : [];
    for (const rule of route.rules) {
      // Nobody wrote an Ingress's implied rules.
      if (route.kind === 'Ingress' && rule.name) continue;
      const { ofHost, hostGap } = hostObstacle(rule, attachment.hostnames, request.hostname);
      const [best] = candidatesOf(route, rule, undefined)
        .map(({ match, key }) => {
          const obstacles = [...shared, ...ofHost, ...ofKind, ...obstaclesOf(route, rule, match, request)];
          const { path, decoded } = match;
          const pathGap = passes(route, rule, { path, decoded }, request)
            ? 0
            : unlikeness(decoded?.written ?? key, request.path);
          return { route, rule, match, obstacles, gap: obstacles.length + hostGap + pathGap / 2 };
        })
        .sort((a, b) => a.gap - b.gap);
      if (!best || best.obstacles.length > MAX_OBSTACLES) continue;
      // It matches, and yet another host's default rule has taken the request.
      if (best.obstacles.length === 0)
        best.obstacles.push(`an Ingress has a more specific host for ${request.hostname}`);
      found.push(best);
    }
  }
  found.sort((a, b) => a.gap - b.gap || (routeTitle(a.route) < routeTitle(b.route) ? -1 : 1));
  return found.slice(0, SHOWN).map(({ route, rule, match, obstacles }) => ({
    route: routeTitle(route),
    rule: ruleTitle(nameRule(model, route, rule)),
    match: describeMatch(match),
    obstacles,
  }));
}

/** A match's own hostnames, which are the same throughout its rule, replace those of the route. */
function hostObstacle({ matches }: Rule, ofRoute: string[], hostname: string): { ofHost: string[]; hostGap: number } {
  const own = matches[0]?.hostnames;
  const covered = own
    ? own.some((it) => coversHostname(it, hostname))
    : coveringPattern(ofRoute, hostname) !== undefined;
  if (covered) return { ofHost: [], hostGap: 0 };
  const hostnames = own ?? ofRoute;
  const hostGap = Math.min(...hostnames.map((it) => unlikeness(it, hostname)));
  return { ofHost: [`it serves ${hostnames.join(', ')}, not ${hostname}`], hostGap };
}

/** Routes that are meant for this host and path, and that a parent refused or that have no parent of ours. */
export function unattachedRoutes({ store, table, statuses }: Model, request: RequestFacts): NearMiss[] {
  const found: NearMiss[] = [];
  for (const kind of ROUTE_KINDS.filter((it) => it === 'HTTPRoute' || (it === 'GRPCRoute' && request.isGrpc))) {
    for (const [key, { metadata, spec }] of store[kind].entries()) {
      if (found.length === SHOWN) return found;
      if (table.routes.peek(routeKey({ kind, ...metadata }))) continue;
      const route: Route = { kind, ...metadata, createdAt: '', attachments: [], rules: [] };
      if (coveringPattern(spec.hostnames ?? [], request.hostname) === undefined) continue;
      if (kind === 'HTTPRoute' && !mayCoverPath(route, spec as RouteObject<HTTPRouteRule>['spec'], request)) continue;
      const status = statuses.peek(statusKey(kind, key));
      const refusals = problemsOf(status).filter(({ condition }) => condition.type === 'Accepted');
      const absent = missingGateways(store, { metadata, spec });
      const obstacles = [...refusals.map(describeProblem), ...absent.map((it) => `Gateway ${it} does not exist`)];
      if (obstacles.length > 0) found.push({ route: routeTitle(route), obstacles });
    }
  }
  return found;
}

/** Such a route was never compiled, so its regular expressions get the benefit of the doubt. */
function mayCoverPath(route: Route, { rules = [] }: RouteObject<HTTPRouteRule>['spec'], request: RequestFacts) {
  const rule: Rule = { index: 0, matches: [], filters: [], backends: [] };
  return rules.some(({ matches = [] }) =>
    (matches.length > 0 ? matches : [{}]).some(({ path }) => {
      if (!path || path.type === 'RegularExpression') return true;
      return passes(
        route,
        rule,
        { path: { type: path.type === 'Exact' ? 'exact' : 'prefix', value: path.value } },
        request,
      );
    }),
  );
}

/** Tries each part of a match alone. */
function obstaclesOf(route: Route, rule: Rule, match: Match, request: RequestFacts): string[] {
  const { path, decoded, method, headers = [], query = [] } = match;
  const parts: [part: Partial<Match>, wanted: string, actual: string | undefined][] = [
    [{ path, decoded }, describePath(match), request.path],
  ];
  if (method) parts.push([{ method }, `method ${method}`, request.method]);
  for (const it of headers) {
    const actual = request.header(it.name);
    parts.push([{ headers: [it] }, describeNamed('header', it), actual && fromWire(actual)]);
  }
  for (const it of query) parts.push([{ query: [it] }, describeNamed('query', it), request.queryParameter(it.name)]);
  return parts
    .filter(([part]) => !passes(route, rule, { path: ANY_PATH, ...part }, request))
    .map(
      ([, wanted, actual]) =>
        `it needs ${wanted}, and the request has ${actual === undefined ? 'none' : actual || '""'}`,
    );
}

function passes(route: Route, rule: Rule, match: Match, request: RequestFacts): boolean {
  const index = new PathIndex();
  index.add(new Candidate(route, rule, match, undefined));
  return index.find(request) !== undefined;
}

/** From 0 for the same text to 1 for nothing in common. Only the start of a long path counts. */
function unlikeness(wanted: string, actual: string): number {
  const start = actual.slice(0, wanted.length + 8);
  return distance(wanted, start) / Math.max(wanted.length, start.length, 1);
}

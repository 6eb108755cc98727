import type { Match, RouteKind } from '../../../table/route.ts';
import type { GRPCRouteRule, HTTPRouteRule, RouteRule } from '../../resources/routes.ts';
import type { Traffic } from '../backends/app-protocol.ts';
import type { RouteDescriptor } from '../rules/compile-rule.ts';
import { compileFilters } from '../rules/filters.ts';
import { compileGrpcMatches, compileHttpMatches } from '../rules/matches.ts';
import { compileSession } from '../rules/session.ts';
import { compileRetry, compileTimeouts } from '../rules/timing.ts';

export const HTTP_ROUTE: RouteDescriptor<HTTPRouteRule> = {
  kind: 'HTTPRoute',
  traffic: 'http',
  consequence: 'requests get 500',
  compileMatches: (scope, rule) => ifAny(compileHttpMatches(scope, rule?.matches)),
  compileActions: (scope, rule) => ({
    filters: compileFilters(scope.at('filters'), rule.filters),
    timeouts: rule.timeouts && compileTimeouts(scope.at('timeouts'), rule.timeouts),
    retry: rule.retry && compileRetry(scope.at('retry'), rule.retry),
    session: rule.sessionPersistence && compileSession(scope.at('sessionPersistence'), rule.sessionPersistence),
  }),
};

export const GRPC_ROUTE: RouteDescriptor<GRPCRouteRule> = {
  kind: 'GRPCRoute',
  traffic: 'grpc',
  consequence: 'calls get UNAVAILABLE',
  compileMatches: (scope, rule) => ifAny(compileGrpcMatches(scope, rule?.matches)),
  compileActions: (scope, rule) => ({
    filters: compileFilters(scope.at('filters'), rule.filters),
    session: rule.sessionPersistence && compileSession(scope.at('sessionPersistence'), rule.sessionPersistence),
  }),
};

export const TLS_ROUTE = streamRoute('TLSRoute', 'tcp', 'connections are refused');
export const TCP_ROUTE = streamRoute('TCPRoute', 'tcp', 'connections are refused');
export const UDP_ROUTE = streamRoute('UDPRoute', 'udp', 'flows are dropped');

function streamRoute(kind: RouteKind, traffic: Traffic, consequence: string): RouteDescriptor<RouteRule> {
  return {
    kind,
    traffic,
    consequence,
    compileMatches: (scope) =>
      scope.rule.index === 0 ? [] : scope.reject('the first rule takes all traffic; move these backendRefs there'),
    compileActions: () => ({ filters: [] }),
  };
}

function ifAny(matches: Match[]): Match[] | undefined {
  return matches.length > 0 ? matches : undefined;
}

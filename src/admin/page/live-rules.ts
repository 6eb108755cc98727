// What the proxies see of one rule now.
import type { BackendView, RuleView } from '../../inspect/model/views.ts';
import { parseNamespacedKey, parseUpstreamKey } from '../../table/keys.ts';
import type { Route } from '../../table/route.ts';
import type { Row } from './catalogue.ts';
import type { LiveRule, Rate } from './data.ts';
import type { LiveView } from './live-view.ts';

/** Below this share, failed requests are shown and are not a problem. */
const MIN_FAILING_SHARE = 0.01;
export const RECENT_SECONDS = 60;
const MAX_HOSTS_NAMED = 3;

/** What a client gets from an endpoint that cannot be reached. */
const UNREACHABLE: Readonly<Record<Route['kind'], string>> = {
  HTTPRoute: '502',
  Ingress: '502',
  GRPCRoute: 'UNAVAILABLE',
  TLSRoute: 'reset',
  TCPRoute: 'reset',
  UDPRoute: 'dropped',
};

export interface RouteOnGateway {
  gateway: string;
  route: { key: string; kind: Route['kind'] };
  upstreams: Row['upstreams'];
}

export function isFailing(rate: Rate | undefined): rate is Rate {
  return rate !== undefined && rate.failed > 0 && rate.failed >= rate.total * MIN_FAILING_SHARE;
}

export function liveRule(view: LiveView, scope: RouteOnGateway, { index, backends }: RuleView): LiveRule {
  const id = { gateway: scope.gateway, route: scope.route.key, rule: index };
  const rate = view.ruleRate(id);
  const errors = view
    .errors(id)
    .map(({ time, ...error }) => ({ ...error, ageSeconds: Math.max(0, Math.round((Date.now() - time) / 1000)) }));
  return {
    rate,
    failing: isFailing(rate) || view.failsQuietly(id),
    errors,
    backends: backends.map((backend, place) => {
      const upstreams = upstreamsOf(scope, backend);
      const endpoints = upstreams.length > 0 ? view.endpoints(scope.gateway, upstreams) : undefined;
      const figures = { rate: view.ruleRate(id, place), endpoints };
      const message = describeDown(view, scope, backend);
      if (!message) return figures;
      const down = new Set(endpoints?.shown.flatMap(({ address, state }) => (state === 'err' ? address : [])));
      const seen = errors.find(({ endpoint = '', ageSeconds }) => down.has(endpoint) && ageSeconds < RECENT_SECONDS);
      const answer = seen?.answer ?? UNREACHABLE[scope.route.kind];
      return { ...figures, fault: { reason: 'EndpointsDown', message, answer }, confirmed: seen !== undefined };
    }),
  };
}

function upstreamsOf({ upstreams }: RouteOnGateway, { upstream, fault }: BackendView): readonly string[] {
  return upstream === undefined || fault ? [] : (upstreams.get(upstream) ?? [upstream]);
}

/** Nothing unless one of the backend's upstreams has all of its endpoints down. */
function describeDown(view: LiveView, scope: RouteOnGateway, backend: BackendView): string | undefined {
  const failing = view.failingUpstreams();
  const down = upstreamsOf(scope, backend).filter((key) => {
    const endpoints = failing.has(key) ? view.endpoints(scope.gateway, [key]) : undefined;
    return endpoints !== undefined && endpoints.failing > 0 && endpoints.failing === endpoints.total;
  });
  if (down.length === 0) return undefined;
  return `every endpoint${down[0] === backend.upstream ? '' : ` of ${hostsOf(down)}`} is down`;
}

function hostsOf(upstreams: readonly string[]): string {
  const named = upstreams.slice(0, MAX_HOSTS_NAMED).map((key) => parseNamespacedKey(parseUpstreamKey(key).object).name);
  return named.join(', ') + (upstreams.length > named.length ? ` and ${upstreams.length - named.length} more` : '');
}

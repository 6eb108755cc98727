// What happens to the traffic that a rule matches.

import { isWithin } from '../../controller/resources/field-path.ts';
import { describeCause, type Problem } from '../../controller/resources/problem.ts';
import type { Filter } from '../../table/filter.ts';
import { isAnyHostKey, routeKey, upstreamKeyForHost } from '../../table/keys.ts';
import type { Backend, Route, RouteKind, Rule } from '../../table/route.ts';
import { hasHostScripts, hostScripts } from './host-scripts.ts';
import { counted } from './labels.ts';
import { ASSUMED_HOST, type Model } from './model.ts';
import { problemsOf } from './problems.ts';
import type { BackendView, Fault, RuleView } from './views.ts';
import { describeFilter, describeMatch } from './wording.ts';

interface Scope {
  model: Model;
  route: Route;
  hostname: string | undefined;
}

type Status = 500 | 502 | 503;

/** These only change messages. Any other filter may answer a request itself. */
const PASSIVE_FILTERS: ReadonlySet<Filter['type']> = new Set([
  'requestHeaders',
  'responseHeaders',
  'rewrite',
  'mirror',
]);

/** `hostname` is that of one request, if the question is about one. */
export function viewRules(model: Model, route: Route, hostname?: string): RuleView[] {
  const problems = problemsOf(model.statuses.peek(routeKey(route)));
  return route.rules.map((rule) => viewRule({ model, route, hostname }, rule, problems));
}

/** Those of a route's `problems` that the faults of `views` describe. */
export function problemsInViews(route: Route, views: readonly RuleView[], problems: readonly Problem[]): Problem[] {
  return route.rules.flatMap(({ index, filters, backends }, position) => {
    if (filters.some(({ type }) => type === 'invalid')) return ruleProblems(problems, index);
    return (views[position]?.backends ?? []).flatMap((_view, place) =>
      backends[place]?.state === 'invalid' ? backendProblems(problems, index, place) : [],
    );
  });
}

/** Why a rule is invalid. The problems of its backends count only if it has none of its own. */
function ruleProblems(problems: readonly Problem[], rule: number): Problem[] {
  const all = problems.filter(({ field }) => isWithin(field, ['rules', rule]));
  const own = all.filter(({ field }) => !isWithin(field, ['rules', rule, 'backendRefs']));
  return own.length > 0 ? own : all;
}

function backendProblems(problems: readonly Problem[], rule: number, backend: number): Problem[] {
  return problems.filter(({ field }) => isWithin(field, ['rules', rule, 'backendRefs', backend]));
}

function viewRule(scope: Scope, rule: Rule, problems: readonly Problem[]): RuleView {
  const { model, route, hostname } = scope;
  const { kind } = route;
  const { index, name } = rule;
  const invalid = (reason: string, causes: readonly Problem[]): Fault => {
    const message = causes.map(describeCause).join('. ');
    return { reason, message: message || "see the route's conditions", answer: answerOf(kind, 500) };
  };
  const view = { index, name, matches: rule.matches.map(describeMatch), backends: [] };
  const broken = rule.filters.find((filter) => filter.type === 'invalid');
  if (broken) {
    const fault = invalid(broken.reason, ruleProblems(problems, index));
    return { ...view, filters: [], fault, failing: 1 };
  }

  const http = kind === 'HTTPRoute' || kind === 'GRPCRoute';
  const scripts = http && hostname !== undefined ? hostScripts(model, route, rule, hostname) : [];
  const filters = [
    ...scripts.map(([key]) => `Script ${key}, for this host`),
    ...rule.filters.map((filter) => describeFilter(model, filter)),
  ];
  const [brokenScript] = scripts.find(([, { code }]) => code.state === 'invalid') ?? [];
  if (brokenScript) {
    const message = `Script ${brokenScript} cannot run; see its conditions`;
    return { ...view, filters, fault: { reason: 'InvalidScript', message, answer: answerOf(kind, 500) }, failing: 1 };
  }
  if (redirects(rule.filters)) return { ...view, filters, failing: 0 };
  const total = rule.backends.reduce((sum, { weight }) => sum + weight, 0);
  if (total === 0) {
    const scripted = hostname === undefined ? http && hasHostScripts(model, route) : scripts.length > 0;
    if (scripted || rule.filters.some(({ type }) => !PASSIVE_FILTERS.has(type)))
      return { ...view, filters, failing: 0 };
    const message = rule.backends.length > 0 ? 'every weight is 0; raise one' : 'the rule has no backendRefs; add one';
    return { ...view, filters, fault: { reason: 'NoBackend', message, answer: answerOf(kind, 500) }, failing: 1 };
  }

  const backends = rule.backends.map((backend, place): BackendView => {
    const shown = { name: backend.name, weight: backend.weight, share: backend.weight / total };
    if (backend.state === 'resolved') return { ...shown, ...viewTarget(scope, backend) };
    return { ...shown, fault: invalid(backend.reason, backendProblems(problems, index, place)), filters: [] };
  });
  return { ...view, filters, backends, failing: failingShare(backends) };
}

function failingShare(backends: readonly BackendView[]): number {
  const weightOf = (list: readonly BackendView[]) => list.reduce((sum, { weight }) => sum + weight, 0);
  return weightOf(backends.filter(({ fault }) => fault)) / (weightOf(backends) || 1);
}

function viewTarget({ model, route: { kind }, hostname }: Scope, backend: Extract<Backend, { state: 'resolved' }>) {
  const wanted = backend.target.upstream;
  const byHost = isAnyHostKey(wanted);
  const key = byHost && hostname !== undefined ? upstreamKeyForHost(wanted, hostname) : wanted;
  const view = { upstream: key, filters: backend.filters.map((filter) => describeFilter(model, filter)) };
  const failing = (status: Status, reason: string, message: string) => ({
    ...view,
    fault: { reason, message, answer: answerOf(kind, status) },
  });
  if (redirects(backend.filters)) return { ...view, state: 'redirects' };
  if (byHost && hostname === undefined) return { ...view, state: 'the Upstream named after the host' };

  const upstream = model.table.upstreams.peek(key);
  if (byHost && !upstream) return failing(502, 'NoUpstreamForHost', `no Upstream is named ${hostname}; create one`);
  const { endpoints = [], tls, fault } = upstream ?? {};
  if (fault) return failing(500, 'InvalidUpstream', 'the Upstream is not valid; see its conditions');
  if (endpoints.length === 0) {
    return failing(503, 'NoEndpoints', "it has no ready endpoint; check its Pods, its selector and its ports' names");
  }
  if (tls?.state === 'invalid' && (kind === 'HTTPRoute' || kind === 'GRPCRoute')) {
    return failing(500, 'InvalidBackendTLSPolicy', "its BackendTLSPolicy is not valid; see the policy's conditions");
  }
  const assumed = endpoints.some(({ host }) => host === ASSUMED_HOST);
  return { ...view, state: assumed ? 'assumed healthy' : counted(endpoints.length, 'endpoint') };
}

function redirects(filters: readonly Filter[]): boolean {
  return filters.some(({ type }) => type === 'redirect');
}

function answerOf(kind: RouteKind, status: Status): string {
  if (kind === 'HTTPRoute') return String(status);
  if (kind === 'GRPCRoute') return 'UNAVAILABLE';
  return kind === 'UDPRoute' ? 'dropped' : 'reset';
}

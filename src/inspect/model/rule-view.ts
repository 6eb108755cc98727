// What happens to the traffic that a rule matches.

import { isWithin } from '../../controller/resources/field-path.ts';
import { describeCause, describeProblem, type Problem } from '../../controller/resources/problem.ts';
import { BACKEND_FAILURES, type BackendFault, connectionFault, noEndpointFault } from '../../table/backend-faults.ts';
import { CAUSE_STATUS } from '../../table/failure.ts';
import { isAnyHostKey, parseUpstreamKey, routeKey, upstreamKeyForHost } from '../../table/keys.ts';
import type { Listener } from '../../table/listener.ts';
import type { ChainEntry } from '../../table/policy.ts';
import type { Backend, Route, Rule } from '../../table/route.ts';
import { alwaysReturns, mayAnswer, redirects, servesRule } from '../../table/rule-answers.ts';
import { HostScripts } from '../../table/script.ts';
import { settingsOf, type Upstream } from '../../table/upstream.ts';
import { fieldOfRule, ingressRuleProblems, nameRule } from './ingress-paths.ts';
import { describeIngressRule } from './ingress-wording.ts';
import { counted } from './labels.ts';
import { ASSUMED_HOST, type Model, takesRequests } from './model.ts';
import { answeringEntry, policiesByListener, policyFault, runningEntries } from './policy-view.ts';
import { problemsOf } from './problems.ts';
import { describeCondition } from './step-wording.ts';
import { effectiveWeights } from './traffic-shares.ts';
import type { BackendView, Fault, RuleView } from './views.ts';
import { describeFilter, describeLimit, describeMatch, withoutUnknownPort } from './wording.ts';

/** How one request or connection reaches a rule. */
export interface Arrival {
  listener: Listener;
  /** The request's host, or the TLS server name. */
  hostname: string;
  /** The policies' filters that the request passes. */
  chain: readonly ChainEntry[];
  /** The one of the rule's that the request meets. */
  override?: NonNullable<Rule['overrides']>[number];
}

interface Scope {
  model: Model;
  route: Route;
  arrival: Arrival | undefined;
}

type TargetView = Omit<BackendView, 'name' | 'weight' | 'share'>;

/** How each backend fault is shown. What the client gets comes from the proxy's own table. */
const FAULT_TEXTS: Readonly<Record<BackendFault, [reason: string, message: string]>> = {
  invalid: ['InvalidUpstream', 'the Upstream is not valid; see its conditions'],
  resolving: ['NoEndpoints', 'its names are being resolved'],
  unresolved: ['NoEndpoints', 'its names have no address; correct them'],
  prohibited: ['NoEndpoints', 'its addresses are loopback or link-local'],
  'no-endpoint': ['NoEndpoints', "it has no ready endpoint; check its Pods, its selector and its ports' names"],
  'no-upstream-for-host': ['NoUpstreamForHost', 'no Upstream is named HOST; create one'],
  'invalid-tls-policy': ['InvalidBackendTLSPolicy', "its BackendTLSPolicy is not valid; see the policy's conditions"],
  'invalid-client-certificate': [
    'InvalidClientCertificateRef',
    "it needs TLS, and the Gateway's client certificate is not valid; see the Gateway's conditions",
  ],
  'unsupported-protocol': ['UnsupportedProtocol', 'its appProtocol is not one that Headgate speaks; correct it'],
};

export const INVALID_BACKEND = 'InvalidBackend';
const INVALID_XBACKEND = [INVALID_BACKEND, 'the XBackend is not accepted; see its conditions'] as const;

/** `arrival` is given if the question is about one request. */
export function viewRules(model: Model, route: Route, arrival?: Arrival): RuleView[] {
  const problems = problemsOf(model.statuses.peek(routeKey(route))).filter(
    ({ condition }) => condition.type !== 'headgate.dev/IgnoredFields',
  );
  return route.rules.map((rule) => viewRule({ model, route, arrival }, rule, problems));
}

/** Those of a route's `problems` that the faults of `views` describe. */
export function problemsInViews(
  model: Model,
  route: Route,
  views: readonly RuleView[],
  problems: readonly Problem[],
): Problem[] {
  return route.rules.flatMap((rule, position) => {
    const fault = views[position]?.fault;
    if (fault && !fault.policy && rule.filters.some(({ type }) => type === 'invalid')) {
      return ruleProblems({ model, route }, rule, problems);
    }
    return (views[position]?.backends ?? []).flatMap((_view, place) =>
      rule.backends[place]?.state === 'invalid' ? backendProblems({ model, route }, rule, place, problems) : [],
    );
  });
}

/** Why a rule is invalid. The problems of its backends count only if it has none of its own. */
function ruleProblems({ model, route }: Omit<Scope, 'arrival'>, rule: Rule, problems: readonly Problem[]): Problem[] {
  if (route.kind === 'Ingress') return ingressRuleProblems(model, route, rule, problems);
  const all = problems.filter(({ field }) => isWithin(field, ['rules', rule.index]));
  const own = all.filter(({ field }) => !isWithin(field, ['rules', rule.index, 'backendRefs']));
  return own.length > 0 ? own : all;
}

function backendProblems(
  { model, route }: Omit<Scope, 'arrival'>,
  rule: Rule,
  place: number,
  problems: readonly Problem[],
): Problem[] {
  if (route.kind !== 'Ingress') {
    return problems.filter(({ field }) => isWithin(field, ['rules', rule.index, 'backendRefs', place]));
  }
  // Its other backends are a canary's, whose own status reports them.
  const own = fieldOfRule(model, route, rule);
  return place === 0 ? problems.filter(({ field }) => isWithin(field, own)) : [];
}

function viewRule(scope: Scope, rule: Rule, problems: readonly Problem[]): RuleView {
  const { model, route, arrival } = scope;
  const isIngress = route.kind === 'Ingress';
  const view = { ...nameRule(model, route, rule), matches: rule.matches.map(describeMatch), backends: [] };
  const chains = arrival
    ? [arrival.chain]
    : [...policiesByListener(model, route, rule).values()].map((applying) => runningEntries(applying));
  const answered = answerOfPolicies(scope, chains);
  if (answered) return { ...view, filters: [], ...answered };
  const broken = rule.filters.find((filter) => filter.type === 'invalid');
  if (broken) {
    // An annotation's problem makes sense only with its name.
    const causes = ruleProblems(scope, rule, problems).map((it) =>
      isIngress ? describeProblem({ ...it, consequence: undefined }) : describeCause(it),
    );
    const fault = invalid(scope, broken, causes, "see the Events of the host's Ingresses");
    return { ...view, filters: [], fault, failing: 1 };
  }

  const http = takesRequests(route) && arrival?.listener.protocol !== 'TLS';
  const scripts = http && arrival ? hostScriptsOf(scope, rule, arrival.hostname) : [];
  const filters = [
    ...scripts.map((key) => `Script ${key}, for this host`),
    ...(isIngress ? describeIngressRule(model, rule) : rule.filters.map((filter) => describeFilter(model, filter))),
  ];
  const brokenScript = scripts.find((key) => model.table.scripts.peek(key)?.code.state === 'invalid');
  if (brokenScript) {
    const message = `Script ${brokenScript} cannot run; see its conditions`;
    return { ...view, filters, fault: { reason: 'InvalidScript', message, answer: answerOf(scope, 500) }, failing: 1 };
  }
  if (redirects(rule.filters) || alwaysReturns(rule.filters)) return { ...view, filters, failing: 0 };
  const total = rule.backends.reduce((sum, { weight }) => sum + weight, 0);
  if (total === 0) {
    const scripted = arrival ? scripts.length > 0 : http && hasHostScripts(model, route);
    if (scripted || chains.flat().some(servesRule) || rule.filters.some(mayAnswer))
      return { ...view, filters, failing: 0 };
    const message = rule.backends.length > 0 ? 'every weight is 0; raise one' : 'the rule has no backendRefs; add one';
    return { ...view, filters, fault: { reason: 'NoBackend', message, answer: answerOf(scope, 500) }, failing: 1 };
  }

  const weights = effectiveWeights(model, rule, arrival?.override?.backend);
  const backends = rule.backends.map((backend, place): BackendView => {
    const shown = {
      name: withoutUnknownPort(backend.name),
      weight: backend.weight,
      share: (weights[place] ?? 0) / total,
    };
    if (backend.state === 'resolved') return { ...shown, ...withOverride(viewTarget(scope, backend), place, arrival) };
    const causes = backendProblems(scope, rule, place, problems).map(describeCause);
    const fault = invalid(scope, backend, causes, 'the Service or its port does not exist, or may not be used');
    return { ...shown, fault, filters: [] };
  });
  const failing = backends.reduce((sum, { fault }, place) => sum + (fault ? (weights[place] ?? 0) : 0), 0) / total;
  return { ...view, filters, backends, failing };
}

/** `ofIngress` stands in for `causes` that another object reports. */
function invalid(
  scope: Scope,
  { reason, status = 500 }: { reason: string; status?: number },
  causes: readonly string[],
  ofIngress: string,
): Fault {
  const message = causes.join('. ') || (scope.route.kind === 'Ingress' ? ofIngress : "see the route's conditions");
  return { reason, message, answer: answerOf(scope, status) };
}

function withOverride(view: TargetView, place: number, arrival: Arrival | undefined): TargetView {
  if (arrival?.override?.backend !== place || !view.state) return view;
  return { ...view, state: `${view.state}; chosen by ${describeCondition(arrival.override.condition).subject}` };
}

/** Without one request to go by, policies count only if they redirect, or fail, all of the rule's traffic. */
function answerOfPolicies(
  scope: Scope,
  chains: readonly (readonly ChainEntry[])[],
): Pick<RuleView, 'fault' | 'failing'> | undefined {
  const { model, arrival } = scope;
  const entries = chains.map(answeringEntry);
  const [first] = entries;
  const alike = (entry: ChainEntry | undefined) =>
    entry?.spec.filter.type === first?.spec.filter.type && (arrival || entry?.spec.exceptPaths.length === 0);
  if (!first || !entries.every(alike)) return undefined;
  const fault = policyFault(model, first);
  return fault ? { fault: { ...fault, answer: answerOf(scope, 500) }, failing: 1 } : { failing: 0 };
}

function viewTarget(scope: Scope, backend: Extract<Backend, { state: 'resolved' }>): TargetView {
  const { model, arrival } = scope;
  const wanted = backend.target.upstream;
  const byHost = isAnyHostKey(wanted);
  const key = byHost && arrival ? upstreamKeyForHost(wanted, arrival.hostname) : wanted;
  const upstream = model.table.upstreams.peek(key);
  const view = {
    upstream: key,
    filters: backend.filters.map((filter) => describeFilter(model, filter)),
    ...(parseUpstreamKey(key).kind === 'XBackend' && { kind: 'XBackend' as const }),
    ...(upstream?.limit && { limit: describeLimit(upstream.limit) }),
  };
  if (redirects(backend.filters)) return { ...view, state: 'redirects' };
  if (byHost && !arrival) return { ...view, state: 'the Upstream named after the host' };

  const endpoints = upstream?.endpoints ?? [];
  const fault = endpoints.some((endpoint) => settingsOf(endpoint).weight > 0)
    ? faultOnEveryListener(scope, upstream)
    : noEndpointFault(upstream ? key : wanted, upstream);
  if (fault) {
    const [reason, text] = fault === 'invalid' && view.kind ? INVALID_XBACKEND : FAULT_TEXTS[fault];
    const message = text.replace('HOST', () => arrival?.hostname ?? '');
    const answer = answerOf(scope, CAUSE_STATUS[BACKEND_FAILURES[fault].cause]);
    return { ...view, fault: { reason, message, answer } };
  }
  const assumed = endpoints.some(({ host }) => host === ASSUMED_HOST);
  return { ...view, state: assumed ? 'assumed healthy' : counted(endpoints.length, 'endpoint') };
}

/** Without one request to go by, a backend counts as failing only if it fails on all of the route's listeners. */
function faultOnEveryListener(
  { model, route, arrival }: Scope,
  upstream: Upstream | undefined,
): BackendFault | undefined {
  const listeners = arrival
    ? [arrival.listener]
    : route.attachments.flatMap((it) => model.table.listeners.peek(it.listener) ?? []);
  const faults = listeners.map((listener) => connectionFault(upstream, listener));
  return faults.includes(undefined) ? undefined : faults[0];
}

/** The keys of the scripts that run ahead of the rule's own filters. */
function hostScriptsOf({ model, route }: Scope, rule: Rule, hostname: string): string[] {
  return hostScriptsIn(model, route.namespace).before(rule.filters, hostname);
}

export function hostScriptsIn({ table }: Model, namespace: string): HostScripts {
  const scripts = new HostScripts();
  for (const [key, script] of table.scripts.entries()) if (script.namespace === namespace) scripts.add(key, script);
  return scripts;
}

/** Whether some request to the route may meet such a script. */
function hasHostScripts({ table }: Model, { namespace }: Route): boolean {
  return [...table.scripts.entries()].some(([, it]) => it.namespace === namespace && it.hostnames.length > 0);
}

function answerOf({ route: { kind }, arrival }: Scope, status: number): string {
  if (arrival?.listener.protocol === 'TLS') return 'reset';
  if (kind === 'HTTPRoute' || kind === 'Ingress') return String(status);
  if (kind === 'GRPCRoute') return 'UNAVAILABLE';
  return kind === 'UDPRoute' ? 'dropped' : 'reset';
}

// What fails a valid rule's traffic on every listener.
import type { Filter } from '../../../table/filter.ts';
import { backendLabel, parseNamespacedKey, parseUpstreamKey, upstreamNamespace } from '../../../table/keys.ts';
import { effectivePolicy, type Policy } from '../../../table/policy.ts';
import type { Backend, Rule } from '../../../table/route.ts';
import { mayAnswer, redirects, servesRule } from '../../../table/rule-answers.ts';
import type { Problem } from '../../resources/problem.ts';
import { emptyAuthService } from './faults.ts';
import { answerOf, needsBackend, type RouteScope, ruleShare, totalWeight } from './route-scope.ts';

const FIXES = {
  Service: "check its Pods, its selector and its ports' names",
  Upstream: 'give it a server with a weight, or check the Pods of its Service',
  XBackend: 'check the Pods that it selects',
};

/** Whether the rule may fail although nothing that it names has a fault. */
export function mayFailByItself(rule: Rule): boolean {
  return invalidPolicyOf(rule) !== undefined || (totalWeight(rule) === 0 && !rule.filters.some(mayAnswer));
}

export function ruleProblems(scope: RouteScope, rule: Rule): Problem[] {
  const { route } = scope;
  const field = ['rules', rule.index];
  const consequence = `100% of the rule's ${answerOf(route, 500)}`;
  const policy = invalidPolicyOf(rule);
  if (policy) {
    const cause = `TrafficPolicy ${policy.key} is invalid; fix what its status names`;
    return [{ reason: 'InvalidPolicy', field, cause, consequence }];
  }
  if (mayFailByItself(rule)) {
    if (route.kind === 'Ingress' || mayBeAnswered(scope, rule)) return [];
    const cause = rule.backends.length > 0 ? 'every weight is 0; raise one' : 'the rule has no backendRefs; add one';
    return [{ reason: 'NoBackend', field, cause, consequence }];
  }
  const filters = [...effectivePolicy(rule.policies ?? []).chain.map(({ spec }) => spec.filter), ...rule.filters];
  const ofAuth = authProblems(scope, filters, { field, consequence: `the rule's ${answerOf(route, 503)}` });
  if (ofAuth.length > 0 || !needsBackend(rule)) return ofAuth;
  if (route.kind === 'Ingress') return ingressProblems(scope, rule);
  return rule.backends.flatMap((backend, place) => backendProblems(scope, rule, backend, place));
}

function invalidPolicyOf({ policies }: Rule): Policy | undefined {
  return policies?.find(({ filters }) => filters.some(({ filter }) => filter.type === 'invalid'));
}

/** By a policy, or by a Script for one of its hosts. */
function mayBeAnswered({ fetch, faults, route }: RouteScope, { policies = [], matches }: Rule): boolean {
  if (matches.length > 0 && fetch.count(faults.hostScripts, route.namespace) > 0) return true;
  return route.attachments.some(({ listener }) => {
    const inherited = fetch.get(faults.listenerPolicies, listener) ?? [];
    return effectivePolicy([...inherited, ...policies]).chain.some(servesRule);
  });
}

function backendProblems(scope: RouteScope, rule: Rule, backend: Backend, place: number): Problem[] {
  const { fetch, faults, route, backendField } = scope;
  if (backend.state === 'invalid' || backend.weight === 0 || redirects(backend.filters)) return [];
  const share = { field: backendField(rule, place), consequence: ruleShare(route, rule, backend.weight, 503) };
  const { upstream } = backend.target;
  if (fetch.get(faults.emptyUpstreams, upstream)) return [{ ...noEndpoints(upstream), ...share }];
  return authProblems(scope, backend.filters, share);
}

/** Only the main backend counts: it takes over from a canary, and without it no request reaches the canary. */
function ingressProblems({ fetch, faults, route, backendField }: RouteScope, rule: Rule): Problem[] {
  const isEmpty = (it: Backend | undefined): it is Backend & { state: 'resolved' } =>
    it?.state === 'resolved' && fetch.get(faults.emptyUpstreams, it.target.upstream) === true;
  const [main] = rule.backends;
  // The default backend for all Ingresses is the operator's, and gets only what no path matches.
  if (!isEmpty(main) || upstreamNamespace(main.target.upstream) !== route.namespace) return [];
  const standIn = main.standIn === undefined ? undefined : rule.backends[main.standIn];
  const consequence =
    standIn && !isEmpty(standIn) ? "the path's requests go to default-backend" : "100% of the path's requests get 503";
  return [{ ...noEndpoints(main.target.upstream), field: backendField(rule, 0), consequence }];
}

function authProblems(
  { fetch, faults }: RouteScope,
  filters: readonly Filter[],
  share: Pick<Problem, 'field' | 'consequence'>,
): Problem[] {
  return filters.flatMap((filter) => {
    const upstream = emptyAuthService(fetch, faults.emptyUpstreams, filter);
    return upstream
      ? { ...noEndpoints(upstream, 'the ExternalAuth '), reason: 'AuthServiceUnavailable', ...share }
      : [];
  });
}

function noEndpoints(upstream: string, role = ''): Problem {
  const { kind, object, port } = parseUpstreamKey(upstream);
  const backend = backendLabel({ ...parseNamespacedKey(object), port });
  const cause = `${role}${kind} ${backend} has no ready endpoint; ${FIXES[kind]}`;
  return { reason: 'NoEndpoints', cause, origin: { backend } };
}

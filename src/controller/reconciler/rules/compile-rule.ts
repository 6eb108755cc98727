import { INTERNAL_ERROR_REASON } from '../../../table/apply.ts';
import { invalidReason } from '../../../table/filter.ts';
import { backendLabel } from '../../../table/keys.ts';
import type { Backend, Match, RouteKind, Rule } from '../../../table/route.ts';
import type { Problem } from '../../resources/problem.ts';
import type { BackendRef, RouteRule } from '../../resources/routes.ts';
import type { Traffic } from '../backends/app-protocol.ts';
import { resolveBackend, targetProblem } from '../backends/backend-refs.ts';
import type { Referrer } from '../inputs/inputs.ts';
import { compileFilters } from './filters.ts';
import { type PatternBudget, type RuleIdentity, RuleScope } from './rule-scope.ts';

/** What differs between kinds of route. Attachment, backends and status are the same for every kind. */
export interface RouteDescriptor<R extends RouteRule> {
  kind: RouteKind;
  traffic: Traffic;
  /** Completes "20% of the rule's ...", for a backend that is invalid. */
  consequence: string;
  /** Gives nothing if none of the rule's matches can be evaluated. Without a rule, it gives matches for all traffic. */
  compileMatches(scope: RuleScope, rule?: R): Match[] | undefined;
  compileActions(scope: RuleScope, rule: R): Pick<Rule, 'filters' | 'timeouts' | 'retry' | 'session'>;
}

export interface CompiledRule {
  /** Absent if none of its matches can be evaluated. */
  rule?: Rule;
  rejections: Problem[];
  unresolved: Problem[];
  ignored: Problem[];
}

export function compileRule<R extends RouteRule>(
  referrer: Referrer,
  descriptor: RouteDescriptor<R>,
  spec: R,
  identity: RuleIdentity,
  patterns: PatternBudget,
): CompiledRule {
  const scope = ruleScope(referrer, descriptor.traffic, identity, patterns);
  const matches = descriptor.compileMatches(scope, spec);
  const actions = descriptor.compileActions(scope, spec);
  const backends = compileBackends(scope.at('backendRefs'), spec.backendRefs ?? [], descriptor.consequence);
  const { index, name, rejections, unresolved, ignored } = scope.rule;
  if (!matches) return { rejections, unresolved, ignored };

  // An invalid rule keeps its matches, so that its traffic fails here and never falls through to another rule.
  const reason = rejections[0]?.reason ?? invalidReason(actions.filters);
  const rule = reason ? invalidRule(identity, matches, reason) : { index, name, matches, ...actions, backends };
  return { rule, rejections, unresolved, ignored };
}

/** Compiles only a rule's matches, and fails their traffic. Without a `spec`, it matches all traffic. */
export function compileFailingRule<R extends RouteRule>(
  referrer: Referrer,
  descriptor: RouteDescriptor<R>,
  spec: R | undefined,
  identity: RuleIdentity,
  patterns: PatternBudget,
): Rule | undefined {
  const matches = descriptor.compileMatches(ruleScope(referrer, descriptor.traffic, identity, patterns), spec);
  return matches && invalidRule(identity, matches, INTERNAL_ERROR_REASON);
}

function ruleScope(referrer: Referrer, traffic: Traffic, identity: RuleIdentity, patterns: PatternBudget): RuleScope {
  return new RuleScope({
    ...identity,
    referrer,
    traffic,
    rejections: [],
    unresolved: [],
    ignored: [],
    matchesByPrefix: false,
    patterns,
  });
}

export function invalidRule({ index, name }: Pick<Rule, 'index' | 'name'>, matches: Match[], reason: string): Rule {
  return { index, name, matches, filters: [{ type: 'invalid', reason }], backends: [] };
}

function compileBackends(list: RuleScope, refs: readonly BackendRef[], consequence: string): Backend[] {
  const { referrer, traffic } = list.rule;
  const total = refs.reduce((sum, { weight }) => sum + weight, 0);
  return list.each(refs, (scope, ref): Backend => {
    const { weight } = ref;
    const name = backendLabel({ ...ref, namespace: ref.namespace || referrer.namespace });
    const { value: target, problem } = resolveBackend(referrer, ref, traffic);
    // The backend stays resolved: its upstream fails closed by itself, and the policy keeps its ancestors.
    const fault = problem ?? targetProblem(referrer, target, traffic);
    if (fault) scope.unresolved(fault, `${percentage(weight, total)} of the rule's ${consequence}`);
    const filters = compileFilters(scope.at('filters'), ref.filters);
    if (problem) return { state: 'invalid', name, weight, reason: problem.reason };
    const reason = invalidReason(filters);
    return reason ? { state: 'invalid', name, weight, reason } : { state: 'resolved', name, weight, target, filters };
  });
}

export function percentage(weight: number, total: number): string {
  return `${weight === 0 ? 0 : Number(((100 * weight) / total).toPrecision(3))}%`;
}

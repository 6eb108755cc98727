import type { Filter } from '../../../table/filter.ts';
import { backendLabel } from '../../../table/keys.ts';
import type { Backend, RouteKind, Rule } from '../../../table/route.ts';
import type { Problem } from '../../resources/problem.ts';
import type { BackendRef, RouteRule } from '../../resources/routes.ts';
import type { Traffic } from '../backends/app-protocol.ts';
import { resolveBackend } from '../backends/backend-refs.ts';
import { tlsProblem } from '../backends/tls-policy-states.ts';
import type { Referrer } from '../inputs/inputs.ts';
import { compileFilters } from './filters.ts';
import { type PatternTally, type RuleIdentity, RuleScope, type RuleState } from './rule-scope.ts';

/** All that sets one kind of route apart. Attachment, backends and status are the same for every kind. */
export interface RouteDescriptor<R extends RouteRule> {
  kind: RouteKind;
  traffic: Traffic;
  /** Completes "20% of the rule's ...", for a backend that is invalid. */
  loss: string;
  /** Gives nothing for a rule of which no match can be evaluated. */
  compileRule(scope: RuleScope, rule: R): Omit<Rule, 'index' | 'name' | 'backends'> | undefined;
}

export interface CompiledRule {
  /** Absent if none of its matches can be evaluated. */
  rule?: Rule;
  rejections: Problem[];
  unresolved: Problem[];
}

export function compileRule<R extends RouteRule>(
  referrer: Referrer,
  descriptor: RouteDescriptor<R>,
  spec: R,
  identity: RuleIdentity,
  patterns: PatternTally,
): CompiledRule {
  const { traffic } = descriptor;
  const state: RuleState = {
    ...identity,
    referrer,
    traffic,
    rejections: [],
    unresolved: [],
    matchesByPrefix: false,
    patterns,
  };
  const scope = new RuleScope(state);
  const body = descriptor.compileRule(scope, spec);
  const backends = compileBackends(scope.at('backendRefs'), spec.backendRefs ?? [], descriptor.loss);

  const { index, name, rejections, unresolved } = state;
  if (!body) return { rejections, unresolved };
  // An invalid rule keeps its matches, so that its traffic fails here and never falls through to another rule.
  const reason = rejections[0]?.reason ?? invalidReason(body.filters);
  const rule: Rule = reason
    ? { index, name, matches: body.matches, filters: [{ type: 'invalid', reason }], backends: [] }
    : { index, name, ...body, backends };
  return { rule, rejections, unresolved };
}

function compileBackends(list: RuleScope, refs: readonly BackendRef[], loss: string): Backend[] {
  const { referrer, traffic } = list.rule;
  const total = refs.reduce((sum, { weight }) => sum + weight, 0);
  return list.each(refs, (scope, ref): Backend => {
    const { weight } = ref;
    const name = backendLabel({ ...ref, namespace: ref.namespace || referrer.namespace });
    const { value: target, problem } = resolveBackend(referrer, ref, traffic);
    // The backend stays resolved: its upstream fails closed by itself, and the policy keeps its ancestors.
    const fault = problem ?? tlsProblem(referrer, target, traffic);
    if (fault) scope.unresolved(fault, `${percentage(weight, total)} of the rule's ${loss}`);
    const filters = compileFilters(scope.at('filters'), ref.filters);
    if (problem) return { state: 'invalid', name, weight, reason: problem.reason };
    const reason = invalidReason(filters);
    return reason ? { state: 'invalid', name, weight, reason } : { state: 'resolved', name, weight, target, filters };
  });
}

function invalidReason(filters: readonly Filter[]): string | undefined {
  return filters.find((filter) => filter.type === 'invalid')?.reason;
}

function percentage(weight: number, total: number): string {
  return `${weight === 0 ? 0 : Number(((100 * weight) / total).toPrecision(3))}%`;
}

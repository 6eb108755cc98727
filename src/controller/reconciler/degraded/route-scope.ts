// One route whose traffic may fail, and the words for what its clients get.
import { invalidReason } from '../../../table/filter.ts';
import { effectivePolicy } from '../../../table/policy.ts';
import type { Route, Rule } from '../../../table/route.ts';
import { alwaysReturns, redirects } from '../../../table/rule-answers.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { FieldPath } from '../../resources/field-path.ts';
import { percentage } from '../rules/compile-rule.ts';
import type { Table } from '../slices/entry.ts';
import type { Faults } from './faults.ts';

export interface RouteScope {
  fetch: Fetch;
  table: Table;
  faults: Faults;
  route: Route;
  /** Where the route's author named the rule's backend at `place`. */
  backendField(rule: Rule, place: number): FieldPath;
}

/** Such as `requests get 503`. */
export function answerOf({ kind }: Route, status: number): string {
  if (kind === 'HTTPRoute' || kind === 'Ingress') return `requests get ${status}`;
  if (kind === 'GRPCRoute') return 'calls get UNAVAILABLE';
  return kind === 'UDPRoute' ? 'flows are dropped' : 'connections are refused';
}

export function totalWeight({ backends }: Rule): number {
  return backends.reduce((sum, { weight }) => sum + weight, 0);
}

/** Such as `20% of the rule's requests get 503`. */
export function ruleShare(route: Route, rule: Rule, weight: number, status: number): string {
  return `${percentage(weight, totalWeight(rule))} of the rule's ${answerOf(route, status)}`;
}

/** False for a rule that answers every request itself, or is invalid. */
export function needsBackend({ filters, policies = [] }: Rule): boolean {
  const all = [...effectivePolicy(policies).chain.map(({ spec }) => spec.filter), ...filters];
  return !invalidReason(all) && !redirects(all) && !alwaysReturns(filters);
}

// What the cards of routes and of Ingresses have in common.
import { describeProblem } from '../../controller/resources/problem.ts';
import { DEGRADED } from '../../controller/resources/status.ts';
import type { Model } from '../../inspect/model/model.ts';
import { viewRuleChains } from '../../inspect/model/policy-view.ts';
import type { ReportedProblem } from '../../inspect/model/problems.ts';
import type { RuleView } from '../../inspect/model/views.ts';
import { isListenerOf, listenerLabel } from '../../table/keys.ts';
import type { Route } from '../../table/route.ts';
import type { Issue, RuleCard } from './data.ts';

export const MAX_ISSUES = 8;

export function issueOf(problem: ReportedProblem, subject = ''): Issue {
  const listener = problem.listener === undefined ? '' : `listener ${problem.listener}: `;
  return { reason: problem.condition.reason, message: subject + listener + describeProblem(problem) };
}

/** Leaves out what degrades a route and is shown in its place already: on a backend, a rule, a policy or a listener. */
export function isOwnProblem({ condition, reason }: ReportedProblem): boolean {
  return condition.type !== DEGRADED || reason === 'InvalidScript' || reason === 'AuthServiceUnavailable';
}

export function ruleCards(model: Model, route: Route, views: readonly RuleView[], gateway: string): RuleCard[] {
  const attachments = route.attachments.filter(({ listener }) => isListenerOf(listener, gateway));
  const chains = route.rules.map((rule) => viewRuleChains(model, { ...route, attachments }, rule));
  return views.map((view, i) => ({
    ...view,
    chains: chains[i]?.map(({ chain, listeners }) => ({ chain, listeners: listeners?.map(listenerLabel) })) ?? [],
  }));
}

/** The invalid policies that no rule's fault names, such as one that fails the route on only some listeners. */
export function policyIssues(rules: readonly RuleCard[]): Issue[] {
  const invalid = rules.flatMap(({ chains, fault }) =>
    chains.flatMap(({ chain }) => chain.invalid).filter(({ policy }) => policy !== fault?.policy),
  );
  const byPolicy = new Map(invalid.map(({ policy, reason, message }) => [policy, { reason, message }]));
  return [...byPolicy.values()].slice(0, MAX_ISSUES);
}

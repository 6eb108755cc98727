import { DEFAULT_ROUTE_NAME, DIFFERS, type Ingress } from '../../controller/resources/ingress.ts';
import { objectKey, splitKey } from '../../controller/resources/object.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { annotationsOf } from '../../inspect/model/ingress-paths.ts';
import type { Model } from '../../inspect/model/model.ts';
import { problemsOf, type ReportedProblem } from '../../inspect/model/problems.ts';
import { problemsInViews, viewRules } from '../../inspect/model/rule-view.ts';
import { listenerLabel } from '../../table/keys.ts';
import { isOwnProblem, issueOf, MAX_ISSUES, policyIssues, ruleCards } from './card-parts.ts';
import type { Issue, RouteCard } from './data.ts';

/** One for each Ingress that is served, and one for the default backend if there is any. All are on `gateway`. */
export function ingressCards(model: Model, gateway: string): RouteCard[] {
  const cards = [...model.store.Ingress.entries()].flatMap(([name, ingress]) =>
    model.statuses.peek(statusKey('Ingress', name)) ? ingressCard(model, gateway, name, ingress) : [],
  );
  const fallback = ingressCard(model, gateway, objectKey({ ...splitKey(gateway), name: DEFAULT_ROUTE_NAME }));
  return fallback.rules.some(({ backends }) => backends.length > 0) ? [...cards, fallback] : cards;
}

/** Of the ConfigMap with the settings for all Ingresses, which is the only one that has a status. */
export function configMapIssues({ store, statuses }: Model): Issue[] {
  return [...store.ConfigMap.entries()].flatMap(([key]) =>
    problemsOf(statuses.peek(statusKey('ConfigMap', key)))
      .filter(isWorthShowing)
      .map((problem) => ownIssue(problem, `ConfigMap ${key}: `)),
  );
}

/** One condition gathers unlike problems, so each has its own reason. */
function ownIssue(problem: ReportedProblem, subject = ''): Issue {
  return { ...issueOf(problem, subject), reason: problem.reason };
}

/** Leaves out the annotations that change nothing, which most Ingresses have. */
function isWorthShowing({ condition, reason, field }: ReportedProblem): boolean {
  return condition.type !== 'headgate.dev/IgnoredFields' || reason === DIFFERS || field?.[0] === 'spec';
}

function ingressCard(model: Model, gateway: string, name: string, ingress?: Ingress): RouteCard {
  const key = statusKey('Ingress', name);
  const route = model.table.routes.peek(key);
  const rules = route ? ruleCards(model, route, viewRules(model, route), gateway) : [];
  const problems = problemsOf(model.statuses.peek(key)).filter(isOwnProblem).filter(isWorthShowing);
  const shown = new Set(route && problemsInViews(model, route, rules, problems));
  const issues = problems.flatMap((problem) => (shown.has(problem) ? [] : ownIssue(problem)));
  return {
    key,
    kind: 'Ingress',
    name,
    hostnames: [...new Set(ingress?.spec.rules?.flatMap(({ host }) => host ?? []))],
    listeners: (route?.attachments ?? []).map(({ listener }) => listenerLabel(listener)),
    canary: ingress && annotationsOf(model, ingress).canary ? true : undefined,
    issues: [...policyIssues(rules), ...issues].slice(0, MAX_ISSUES),
    rules,
  };
}

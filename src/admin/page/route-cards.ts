import { equal } from '../../controller/engine/equal.ts';
import { objectKey } from '../../controller/resources/object.ts';
import { gatewayKeyOf, resolveParentRef } from '../../controller/resources/parent-refs.ts';
import type { ParentRef, RouteObject } from '../../controller/resources/routes.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { type Model, missingGateways } from '../../inspect/model/model.ts';
import { problemsOf } from '../../inspect/model/problems.ts';
import { problemsInViews, viewRules } from '../../inspect/model/rule-view.ts';
import { listenerLabel, parseListenerKey } from '../../table/keys.ts';
import type { RouteKind } from '../../table/route.ts';
import { isOwnProblem, issueOf, MAX_ISSUES, policyIssues, ruleCards } from './card-parts.ts';
import { type Issue, NO_GATEWAY, type RouteCard } from './data.ts';

/** The key of the Gateway that serves a route's parent. */
function gatewayOf({ store }: Pick<Model, 'store'>, ref: ParentRef, namespace: string): string | undefined {
  const parent = resolveParentRef(ref, namespace);
  if (parent?.kind !== 'ListenerSet') return parent?.key;
  const listenerSet = store.ListenerSet.peek(parent.key);
  return listenerSet && gatewayKeyOf(listenerSet);
}

/** By Gateway: each of ours that the route names, whether or not it accepted the route, and each that does not exist. */
export function routeCards(model: Model, kind: RouteKind, { metadata, spec }: RouteObject): Map<string, RouteCard> {
  const name = objectKey(metadata);
  const key = statusKey(kind, name);
  const cards = new Map<string, RouteCard>();
  const cardAt = (gateway: string): RouteCard => {
    const card = cards.get(gateway) ?? {
      key,
      kind,
      name,
      hostnames: spec.hostnames ?? [],
      listeners: [],
      issues: [],
      rules: [],
    };
    cards.set(gateway, card);
    return card;
  };

  const route = model.table.routes.peek(key);
  const rules = route ? viewRules(model, route) : [];
  for (const { listener } of route?.attachments ?? []) {
    cardAt(parseListenerKey(listener).gateway).listeners.push(listenerLabel(listener));
  }
  for (const [gateway, card] of cards) {
    card.rules = route ? ruleCards(model, route, rules, gateway) : [];
    card.issues = policyIssues(card.rules);
  }

  const status = model.statuses.peek(key);
  const parents = status?.owned.shape === 'parents' ? status.owned.parents : [];
  for (const [index, { parentRef }] of parents.entries()) {
    const gateway = gatewayOf(model, parentRef, metadata.namespace);
    if (!gateway) continue;
    const problems = problemsOf(status, index).filter(isOwnProblem);
    const shown = new Set(route && problemsInViews(model, route, rules, problems));
    const { issues } = cardAt(gateway);
    for (const issue of problems.filter((problem) => !shown.has(problem)).map((problem) => issueOf(problem))) {
      // Two parentRefs may lead to one Gateway.
      if (issues.length < MAX_ISSUES && !issues.some((other) => equal(other, issue))) issues.push(issue);
    }
  }
  for (const gateway of missingGateways(model.store, { metadata, spec })) {
    const message = `Gateway ${gateway} does not exist; create it or correct the parentRef`;
    cardAt(gateway).issues = [{ reason: 'ParentNotFound', message }];
  }
  const orphaned = cards.size === 0 ? orphanIssues(model, { metadata, spec }) : [];
  if (orphaned.length > 0) cardAt(NO_GATEWAY).issues = orphaned.slice(0, MAX_ISSUES);
  return cards;
}

/** Why no controller at all serves a route that has none of our Gateways. Empty if another may. */
function orphanIssues({ store }: Model, { metadata, spec }: RouteObject): Issue[] {
  const { parentRefs = [], useDefaultGateways = 'None' } = spec;
  if (parentRefs.length === 0) {
    const cause = useDefaultGateways === 'None' ? 'it has no parentRefs' : "no Gateway of Headgate's is a default one";
    return [{ reason: 'NoParent', message: `${cause}; name a Gateway in parentRefs` }];
  }
  return parentRefs.flatMap((ref): Issue | [] => {
    const parent = resolveParentRef(ref, metadata.namespace);
    if (!parent) return [];
    const key = gatewayOf({ store }, ref, metadata.namespace);
    const className = store.Gateway.peek(key ?? '')?.spec.gatewayClassName;
    if (className === undefined) {
      const missing = key === undefined ? `ListenerSet ${parent.key}` : `Gateway ${key}`;
      return { reason: 'ParentNotFound', message: `${missing} does not exist; create it or correct the parentRef` };
    }
    const message = `Gateway ${key} has the class ${className}, which does not exist; correct its gatewayClassName`;
    return store.GatewayClass.peek(className) ? [] : { reason: 'NoParent', message };
  });
}

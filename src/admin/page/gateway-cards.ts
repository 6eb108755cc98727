import { gatewayKeyOf } from '../../controller/resources/parent-refs.ts';
import { isHealthyCondition, statusKey } from '../../controller/resources/status.ts';
import type { Model } from '../../inspect/model/model.ts';
import { problemsOf } from '../../inspect/model/problems.ts';
import { issueOf, MAX_ISSUES } from './card-parts.ts';
import type { GatewayCard } from './data.ts';
import { configMapIssues } from './ingress-cards.ts';

/** Of the Gateways that are ours, by key. */
export function gatewayCards(model: Model): Map<string, GatewayCard> {
  const { store, statuses } = model;
  const cards = new Map<string, GatewayCard>();
  for (const [key, { spec }] of store.Gateway.entries()) {
    const status = statuses.peek(statusKey('Gateway', key));
    if (status?.owned.shape !== 'listeners') continue;
    const { addresses = [], listeners: reported } = status.owned;
    const listeners = spec.listeners.map(({ name, protocol, port, hostname }) => {
      const well = reported.find((it) => it.name === name)?.conditions.every(isHealthyCondition) ?? false;
      return { name, protocol, port, hostname, well };
    });
    const issues = problemsOf(status)
      .slice(0, MAX_ISSUES)
      .map((problem) => issueOf(problem));
    cards.set(key, { key, exists: true, addresses: addresses.map(({ value }) => value), listeners, issues });
  }
  for (const [key, listenerSet] of store.ListenerSet.entries()) {
    const gateway = gatewayKeyOf(listenerSet);
    const issues = gateway && cards.get(gateway)?.issues;
    for (const problem of problemsOf(statuses.peek(statusKey('ListenerSet', key)))) {
      if (issues && issues.length < MAX_ISSUES) issues.push(issueOf(problem, `ListenerSet ${key}: `));
    }
  }
  const ofIngresses = cards.get(model.ingresses?.gateway ?? '');
  if (ofIngresses) ofIngresses.issues = [...ofIngresses.issues, ...configMapIssues(model)].slice(0, MAX_ISSUES);
  return cards;
}

// What the conditions of routes and Ingresses report. It needs no traffic, and covers dedicated proxies too.
import { Family, LabelSet } from '../base/telemetry/family.ts';
import type { Collection } from '../controller/engine/collection.ts';
import { DEGRADED, type DesiredStatus, isRouteFault } from '../controller/resources/status.ts';
import { listenerLabel, parseListenerKey } from '../table/keys.ts';

export function routeFamilies(statuses: Collection<DesiredStatus>): Family[] {
  const faults = new Family(
    'headgate_route_faults',
    'gauge',
    'Parents on which a route has a condition that reports a fault. Healthy routes have no series.',
  );
  const degraded = new Family(
    'headgate_route_degraded',
    'gauge',
    "A cause for which an accepted route's traffic fails. Healthy routes have no series.",
  );
  for (const [, status] of statuses.entries()) {
    if (!status.problems) continue;
    for (const labels of faultsOf(status)) faults.add(labels, 1);
    for (const labels of causesOf(status)) degraded.add(labels, 1);
  }
  return [faults, degraded];
}

function faultsOf({ kind, namespace = '', name: route, owned }: DesiredStatus): LabelSet[] {
  const holders =
    owned.shape === 'parents' ? owned.parents : kind === 'Ingress' && 'conditions' in owned ? [owned] : [];
  return holders
    .flatMap(({ conditions }) => conditions.filter(isRouteFault))
    .map(({ type, reason }) => new LabelSet({ kind, namespace, route, condition: type, reason }));
}

/** Each once, though several parents and rules may have it. */
function causesOf({ kind, namespace = '', name: route, problems = [] }: DesiredStatus): Iterable<LabelSet> {
  const all = problems
    .flatMap((it) => (it.condition.type === DEGRADED ? it.problems : []))
    .map(({ reason, origin }) => {
      const key = origin?.listener;
      const [gateway, listener] = key ? [parseListenerKey(key).gateway, listenerLabel(key)] : ['', ''];
      return new LabelSet({ kind, namespace, route, reason, gateway, listener, backend: origin?.backend ?? '' });
    });
  return new Map(all.map((labels) => [labels.text, labels])).values();
}

import type { Collection } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import { at, type Problem } from '../../resources/problem.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { Inputs, Referrer, UpstreamState } from '../inputs/inputs.ts';
import { conditionFor, desiredStatus, resolvedRefs } from '../status/conditions.ts';
import { resolveService } from './service-backend.ts';

/** It says nothing of health or of DNS, on which replicas may differ. */
export function deriveUpstreamStatuses(graph: Graph, inputs: Inputs): Collection<DesiredStatus> {
  return graph.deriveMany('Upstream statuses', inputs.store.Upstream, ({ metadata }, fetch, key) => {
    const { rejections = [], service } = fetch.get(inputs.upstreamStates, key) ?? {};
    const referrer: Referrer = { kind: 'Upstream', namespace: metadata.namespace, inputs, fetch };
    const conditions = [
      conditionFor('Accepted', rejections, 'The Upstream is accepted'),
      resolvedRefs(serviceProblems(referrer, service)),
    ];
    const status = desiredStatus('Upstream', metadata, { shape: 'conditions', conditions });
    return [[statusKey('Upstream', key), status] as const];
  });
}

/** A port of either transport will do. Whether a route can speak to it is for that route's status to say. */
function serviceProblems(referrer: Referrer, service: UpstreamState['service']): Problem[] {
  if (!service) return [];
  const { problem } = resolveService(referrer, service.key, service.port, 'tcp');
  return problem && resolveService(referrer, service.key, service.port, 'udp').problem
    ? [at(['service'], problem)]
    : [];
}

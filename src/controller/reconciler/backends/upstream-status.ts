import type { Collection } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { Inputs, Referrer } from '../inputs.ts';
import { desiredStatus, observed, resolvedRefs, summarize, unless } from '../status/conditions.ts';
import { at, type Problem } from '../status/problem.ts';
import { resolveService } from './service-backend.ts';
import type { UpstreamOutline } from './upstream-backend.ts';

/** It says nothing of health or of DNS, on which replicas may differ. */
export function deriveUpstreamStatuses(graph: Graph, inputs: Inputs): Collection<DesiredStatus> {
  return graph.deriveMany('Upstream statuses', inputs.store.Upstream, ({ metadata }, fetch, key) => {
    const { rejections = [], service } = fetch.get(inputs.upstreamOutlines, key) ?? {};
    const referrer: Referrer = { kind: 'Upstream', namespace: metadata.namespace, inputs, fetch };
    const conditions = observed(metadata, [
      unless('Accepted', summarize(rejections), 'The Upstream is accepted'),
      resolvedRefs(serviceProblems(referrer, service)),
    ]);
    const status = desiredStatus('Upstream', metadata, { shape: 'conditions', conditions });
    return [[statusKey('Upstream', key), status] as const];
  });
}

/** A port of either transport will do. Whether a route can speak to it is for that route's status to say. */
function serviceProblems(referrer: Referrer, service: UpstreamOutline['service']): Problem[] {
  if (!service) return [];
  const { problem } = resolveService(referrer, service.key, service.port, 'tcp');
  return problem && resolveService(referrer, service.key, service.port, 'udp').problem ? [at('service', problem)] : [];
}

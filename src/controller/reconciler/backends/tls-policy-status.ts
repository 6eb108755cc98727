import { parseBackendUse, upstreamKey } from '../../../table/keys.ts';
import { ANY_HOST } from '../../../table/upstream.ts';
import type { Collection } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { GATEWAY_GROUP } from '../../resources/names.ts';
import { objectKey, splitKey } from '../../resources/object.ts';
import { at, type Problem } from '../../resources/problem.ts';
import type { ParentRef } from '../../resources/routes.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { Inputs } from '../inputs/inputs.ts';
import { conditionFor, desiredStatus, resolvedRefs } from '../status/conditions.ts';
import { type PolicyTarget, targetsOf, winningPolicy } from './policy-targets.ts';
import type { TlsPolicy } from './tls-policies.ts';

const MAX_STATUS_ANCESTORS = 16;

/** A policy's ancestors are the Gateways that send traffic to its targets. With none, it has no status of ours. */
export function deriveTlsPolicyStatuses(
  graph: Graph,
  inputs: Inputs,
  backendUses: Collection<string>,
  policies: Collection<TlsPolicy>,
): Collection<DesiredStatus> {
  const usesByBackend = new Index(backendUses, (use) => [parseBackendUse(use).backend]);
  const wrappersByService = new Index(inputs.store.Upstream, ({ metadata: { namespace }, spec: { service } }) =>
    service ? [objectKey({ namespace, name: service.name })] : [],
  );

  /** Traffic also reaches a Service through an Upstream that wraps it, and an Upstream through the name `*`. */
  function gatewaysOf(fetch: Fetch, namespace: string, { kind, object }: PolicyTarget): string[] {
    const wrappers = kind === 'Service' ? fetch.lookup(wrappersByService, object) : [];
    const upstreams = wrappers.map(({ metadata }) => objectKey(metadata));
    if (kind === 'Upstream' || upstreams.length > 0) upstreams.push(objectKey({ namespace, name: ANY_HOST }));
    const backends = [
      upstreamKey({ kind, object }),
      ...upstreams.map((it) => upstreamKey({ kind: 'Upstream', object: it })),
    ];
    return backends
      .flatMap((backend) => fetch.lookup(usesByBackend, backend))
      .map((use) => parseBackendUse(use).gateway);
  }

  return graph.deriveMany('TLS policy statuses', inputs.store.BackendTLSPolicy, (policy, fetch, key) => {
    const targets = targetsOf(policy).map((target) => ({
      gateways: gatewaysOf(fetch, policy.metadata.namespace, target),
      problems: targetProblems(inputs, fetch, key, target),
    }));
    const gateways = [...new Set(targets.flatMap((target) => target.gateways))].sort();
    const checked = fetch.get(policies, key);
    if (!checked || gateways.length === 0) return [];

    const ancestors = gateways.slice(0, MAX_STATUS_ANCESTORS).map((gateway) => {
      const problems = targets.flatMap((target) => (target.gateways.includes(gateway) ? target.problems : []));
      const accepted = conditionFor('Accepted', [...problems, ...checked.rejections], 'The policy is in force');
      const conditions = [accepted, resolvedRefs(checked.unresolved)];
      return { ancestorRef: gatewayRef(gateway), conditions };
    });
    const status = desiredStatus('BackendTLSPolicy', policy.metadata, { shape: 'ancestors', ancestors });
    return [[statusKey('BackendTLSPolicy', key), status] as const];
  });
}

function targetProblems(inputs: Inputs, fetch: Fetch, policy: string, target: PolicyTarget): Problem[] {
  const { index, key, kind, object, portName } = target;
  const path = ['targetRefs', index];
  if (kind === 'Upstream' && !fetch.get(inputs.upstreamStates, object)) {
    return [at(path, { reason: 'TargetNotFound', cause: `Upstream ${object} does not exist; correct the name` })];
  }
  const ports = kind === 'Service' && portName ? fetch.get(inputs.store.Service, object)?.spec.ports : [];
  if (portName && !ports?.some(({ name }) => name === portName)) {
    const cause = `${kind} ${object} has no port named "${portName}"; correct sectionName`;
    return [at(path, { reason: 'TargetNotFound', cause })];
  }
  const winner = winningPolicy(inputs.tlsPoliciesByTarget, key, fetch);
  if (winner === policy) return [];
  const cause = `BackendTLSPolicy ${winner} has the same target and takes precedence; delete one of the two`;
  return [at(path, { reason: 'Conflicted', cause })];
}

function gatewayRef(key: string): ParentRef {
  return { group: GATEWAY_GROUP, kind: 'Gateway', ...splitKey(key) };
}

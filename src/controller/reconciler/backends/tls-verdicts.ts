import { isAnyHostKey, parseUpstreamKey } from '../../../table/keys.ts';
import type { Target } from '../../../table/route.ts';
import type { Collection } from '../../engine/collection.ts';
import type { Graph } from '../../engine/graph.ts';
import type { Inputs, Referrer } from '../inputs.ts';
import type { Problem } from '../status/problem.ts';
import type { Traffic } from './app-protocol.ts';
import { targetKeysOfPort, winningPolicy } from './policy-targets.ts';
import { findPort } from './service-backend.ts';
import type { TlsPolicy } from './tls-policies.ts';

/** All that a route learns of the BackendTLSPolicy on a target, so that a new CA recompiles no route. */
export interface TlsVerdict {
  problem: Problem | undefined;
}

export function deriveTlsVerdicts(
  graph: Graph,
  { tlsPoliciesByTarget }: Inputs,
  policies: Collection<TlsPolicy>,
): Collection<TlsVerdict> {
  return graph.derive('TLS verdicts', tlsPoliciesByTarget.keys, (target, fetch) => {
    const key = winningPolicy(tlsPoliciesByTarget, target, fetch);
    if (key === undefined || fetch.get(policies, key)?.tls.state === 'valid') return { problem: undefined };
    const message = `its BackendTLSPolicy ${key} is not accepted; mend what that policy's status names`;
    return { problem: { reason: 'InvalidBackendTLSPolicy', message } };
  });
}

/** The Gateway API counts an HTTP or gRPC backendRef as invalid if its policy cannot be met. */
export function tlsProblem(referrer: Referrer, { upstream }: Target, traffic: Traffic): Problem | undefined {
  const { tlsVerdicts } = referrer.inputs;
  if (!tlsVerdicts || (traffic !== 'http' && traffic !== 'grpc') || isAnyHostKey(upstream)) return undefined;
  const verdicts = targetsCovering(referrer, upstream).map((target) => referrer.fetch.get(tlsVerdicts, target));
  return verdicts.find((verdict) => verdict !== undefined)?.problem;
}

/** The more specific first. */
function targetsCovering({ inputs, fetch }: Referrer, upstream: string): string[] {
  const { kind, object, port = 0 } = parseUpstreamKey(upstream);
  const own = kind === 'Upstream' ? [upstream] : [];
  const named = kind === 'Upstream' ? fetch.get(inputs.upstreamOutlines, object)?.service : { key: object, port };
  if (!named) return own;
  const service = fetch.get(inputs.store.Service, named.key);
  const servicePort = service && findPort(service, named.port, 'TCP');
  return servicePort ? [...own, ...targetKeysOfPort(named.key, servicePort)] : own;
}

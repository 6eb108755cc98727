// What fails a route's traffic on one of its listeners. The listener may be another tenant's, so no message quotes it.
import { connectionFault } from '../../../table/backend-faults.ts';
import { invalidReason } from '../../../table/filter.ts';
import { parseListenerKey } from '../../../table/keys.ts';
import type { Listener } from '../../../table/listener.ts';
import { effectivePolicy } from '../../../table/policy.ts';
import type { Attachment, Rule } from '../../../table/route.ts';
import type { Problem } from '../../resources/problem.ts';
import { hostnamesIntersect } from '../listeners/hostnames.ts';
import { emptyAuthService } from './faults.ts';
import { answerOf, needsBackend, type RouteScope, ruleShare } from './route-scope.ts';

export function listenerProblems(scope: RouteScope, { listener: key }: Attachment): Problem[] {
  const { fetch, faults, route } = scope;
  const isInvalid = fetch.get(faults.invalidListeners, key);
  const listener = fetch.get(faults.failingListeners, key);
  if (!isInvalid && !listener) return [];

  const { gateway, listenerSet, name } = parseListenerKey(key);
  const owner = listenerSet ? `ListenerSet ${listenerSet}` : `Gateway ${gateway}`;
  const title = `listener ${name} of ${owner}`;
  const origin = { listener: key };
  const all = (status: number): string => `100% of the ${answerOf(route, status)} on that listener`;
  if (isInvalid || !listener) {
    const cause = `${title} is not being served; ask its owner to fix what its status names`;
    return [{ reason: 'InvalidListener', cause, consequence: 'no traffic reaches the route there', origin }];
  }
  const { filters = [], policies = [] } = listener;
  if (invalidReason(filters)) {
    const cause = `a filter of ${title} cannot be resolved; ask its owner to fix what its ResolvedRefs condition names`;
    return [{ reason: 'InvalidListenerFilter', cause, consequence: all(500), origin }];
  }
  const policy = policies.find((it) => it.filters.some(({ filter }) => filter.type === 'invalid'));
  if (policy) {
    const cause = `TrafficPolicy ${policy.key} on ${title} is invalid; ask its owner to fix what its status names`;
    return [{ reason: 'InvalidPolicy', cause, consequence: all(500), origin }];
  }

  const lacksAuth = (rule: Rule): boolean => {
    const { chain } = effectivePolicy([...policies, ...(rule.policies ?? [])]);
    const inherited = chain.filter((it) => policies.includes(it.policy)).map(({ spec }) => spec.filter);
    return [...filters, ...inherited].some((it) => emptyAuthService(fetch, faults.emptyUpstreams, it));
  };
  if (route.rules.some(lacksAuth)) {
    const cause = `the ExternalAuth service of ${title} has no ready endpoint; ask its owner to check that service's Pods`;
    const consequence = `the ${answerOf(route, 503)} wherever it is asked`;
    return [{ reason: 'AuthServiceUnavailable', cause, consequence, origin }];
  }
  const cause = `it needs TLS, and the client certificate of Gateway ${gateway} is invalid; ask its owner to fix what its ResolvedRefs condition names`;
  return sharesWithoutIdentity(scope, listener).map((share) => ({
    reason: 'InvalidClientCertificateRef',
    cause,
    origin,
    ...share,
  }));
}

function sharesWithoutIdentity(scope: RouteScope, listener: Listener): Pick<Problem, 'field' | 'consequence'>[] {
  const { fetch, table, route, backendField } = scope;
  if (listener.backendIdentity !== 'invalid') return [];
  return route.rules.filter(needsBackend).flatMap((rule) =>
    rule.backends.flatMap((backend, place) => {
      if (backend.state === 'invalid' || backend.weight === 0) return [];
      const fault = connectionFault(fetch.get(table.upstreams, backend.target.upstream), listener);
      if (fault !== 'invalid-client-certificate') return [];
      return { field: backendField(rule, place), consequence: ruleShare(route, rule, backend.weight, 500) };
    }),
  );
}

/** The Scripts of the route's namespace that run for a host which it has on a listener with `hostname`. */
export function scriptProblems(scope: RouteScope, { hostnames }: Attachment, hostname: string): Problem[] {
  const { fetch, faults, route } = scope;
  if (route.rules.every(({ matches }) => matches.length === 0)) return [];
  const isServed = (host: string): boolean =>
    hostnamesIntersect(host, hostname) &&
    (hostnames.length === 0 || hostnames.some((own) => hostnamesIntersect(host, own)));
  return fetch.lookup(faults.invalidScripts, route.namespace).flatMap((script): Problem | [] => {
    const hosts = script.hostnames.filter(isServed);
    if (hosts.length === 0) return [];
    return {
      reason: 'InvalidScript',
      cause: `Script ${script.namespace}/${script.name} cannot run; fix what its status names`,
      consequence: `100% of the ${answerOf(route, 500)} for ${hosts.join(', ')}`,
    };
  });
}

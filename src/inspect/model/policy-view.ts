// The chain of filters that TrafficPolicies give a request or a rule. `effectivePolicy` decides it, and this describes it.
import { isDeepStrictEqual } from 'node:util';
import { describeProblem } from '../../controller/resources/problem.ts';
import { statusKey } from '../../controller/resources/status.ts';
import { parseListenerKey } from '../../table/keys.ts';
import {
  type ChainEntry,
  effectivePolicy,
  isExcepted,
  type Policy,
  precedesListenerSetFilters,
} from '../../table/policy.ts';
import type { Route, Rule } from '../../table/route.ts';
import { type Model, takesRequests } from './model.ts';
import { problemsOf } from './problems.ts';
import type { ChainFilter, ChainView, Fault, PolicySource, RuleChain } from './views.ts';
import { describeFilter } from './wording.ts';

/** The policies that a request meets. */
export interface Applying {
  policies: readonly Policy[];
  /** Whether its listener is a ListenerSet's and has filters of its own, which the Gateway's guards then precede. */
  hasListenerSetFilters?: boolean;
}

export function policiesAt({ table }: Model, listenerKey: string, rule?: Rule): Applying {
  const { policies = [], filters = [] } = table.listeners.peek(listenerKey) ?? {};
  return {
    policies: [...policies, ...(rule?.policies ?? [])],
    hasListenerSetFilters: filters.length > 0 && parseListenerKey(listenerKey).listenerSet !== undefined,
  };
}

export function precedesListener({ hasListenerSetFilters = false }: Applying, entry: ChainEntry): boolean {
  return hasListenerSetFilters && precedesListenerSetFilters(entry);
}

/** In the order in which they run. With a `path`, without the filters that except it. */
export function runningEntries(applying: Applying, path?: string): ChainEntry[] {
  return effectivePolicy(applying.policies)
    .chain.filter(({ spec }) => path === undefined || !isExcepted(spec, path))
    .sort((a, b) => Number(precedesListener(applying, b)) - Number(precedesListener(applying, a)));
}

/** The first filter that answers every request which it sees. */
export function answeringEntry(entries: readonly ChainEntry[]): ChainEntry | undefined {
  return entries.find(({ spec: { filter } }) => filter.type === 'redirect' || filter.type === 'invalid');
}

/** Nothing unless the entry is invalid. */
export function policyFault({ statuses }: Model, { policy, spec }: ChainEntry): Omit<Fault, 'answer'> | undefined {
  if (spec.filter.type !== 'invalid') return undefined;
  const causes = problemsOf(statuses.peek(statusKey('TrafficPolicy', policy.key)))
    .filter(({ reason, condition }) => reason === 'Invalid' || condition.type === 'ResolvedRefs')
    .map((problem) => describeProblem({ ...problem, consequence: undefined }));
  const message = `TrafficPolicy ${policy.key} is not valid: ${causes.join('. ') || 'see its conditions'}`;
  return { reason: spec.filter.reason, message, policy: policy.key };
}

/** All policies of a rule, by the key of each of its listeners. A rule that no listener serves has only its own. */
export function policiesByListener(model: Model, route: Route, rule: Rule): Map<string, Applying> {
  if (!takesRequests(route)) return new Map();
  const all = route.attachments.map(({ listener }) => listener);
  const served = all.filter((key) => model.table.listeners.peek(key));
  return new Map((served.length > 0 ? served : all).map((key) => [key, policiesAt(model, key, rule)]));
}

/** Each distinct chain that a rule has on the route's listeners. */
export function viewRuleChains(model: Model, route: Route, rule: Rule): RuleChain[] {
  const byListener = policiesByListener(model, route, rule);
  const found: Required<RuleChain>[] = [];
  for (const [listener, applying] of byListener) {
    const chain = viewChain(model, applying);
    if (!chain) continue;
    const same = found.find((it) => isDeepStrictEqual(it.chain, chain));
    if (same) same.listeners.push(listener);
    else found.push({ chain, listeners: [listener] });
  }
  return found.map((it) => (it.listeners.length === byListener.size ? { chain: it.chain } : it));
}

/** Nothing if the policies have no effect. `path` is given if the question is about one request. */
export function viewChain(model: Model, applying: Applying, path?: string): ChainView | undefined {
  const { chain, removed, ignored, idleTimeoutFrom } = effectivePolicy(applying.policies);
  if (chain.length + removed.length + ignored.length === 0 && !idleTimeoutFrom) return undefined;
  // A policy that targets a Gateway and also its routes replaces its own filters, which changes nothing.
  const taken = removed.filter(({ policy, by }) => policy.key !== by.key);

  const viewFilter = ({ policy, spec }: ChainEntry): ChainFilter => {
    const { name, enforced, exceptPaths, filter } = spec;
    const replaced = taken.findLast((it) => it.how === 'replaced' && it.by.key === policy.key && it.spec.name === name);
    return {
      name,
      filter: describeFilter(model, filter),
      ...sourceOf(policy),
      enforced,
      exceptPaths: exceptPaths.map((prefix) => prefix || '/'),
      skipped: path === undefined ? undefined : isExcepted(spec, path),
      beforeListener: precedesListener(applying, { policy, spec }) || undefined,
      replaces: replaced && sourceOf(replaced.policy),
    };
  };
  return {
    filters: runningEntries(applying)
      .filter((entry) => !marksInvalidPolicy(entry))
      .map(viewFilter),
    disabled: taken
      .filter(({ how }) => how === 'disabled')
      .map(({ policy, spec, by }) => ({ name: spec.name, ...sourceOf(policy), by: sourceOf(by) })),
    ignored: ignored.map(({ policy, field, name, reason, winner }) => ({
      field,
      name: name || undefined,
      ...sourceOf(policy),
      reason,
      winner: sourceOf(winner),
    })),
    invalid: chain.filter(marksInvalidPolicy).flatMap((entry) => {
      const fault = policyFault(model, entry);
      return fault ? { ...fault, ...sourceOf(entry.policy) } : [];
    }),
    idleTimeout: idleTimeoutFrom && { milliseconds: idleTimeoutFrom.idleTimeout ?? 0, ...sourceOf(idleTimeoutFrom) },
  };
}

/** The reconciler puts such a filter, which no manifest has, ahead of an invalid policy's own. */
function marksInvalidPolicy({ policy, spec }: ChainEntry): boolean {
  return spec.name === policy.key;
}

function sourceOf({ key, level }: Policy): PolicySource {
  return { policy: key, level };
}

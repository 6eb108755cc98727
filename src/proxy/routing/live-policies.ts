import { invalidReason } from '../../table/filter.ts';
import {
  afterEnforcedGuards,
  type ChainEntry,
  effectivePolicy,
  isExcepted,
  levelRank,
  type Policy,
  type PolicyFilter,
  precedesListenerSetFilters,
  responseOrder,
} from '../../table/policy.ts';
import type { LiveFilter } from '../filters/filter.ts';
import { compileFilter, type RouteScope } from './compile-filters.ts';

interface LiveEntry extends ChainEntry {
  live: LiveFilter;
}

/** The filters that policies put on a request, in the order of each phase. */
export class PolicyChain {
  readonly request: readonly LiveFilter[];
  /** These three see the response. See `responseOrder`. */
  readonly first: readonly LiveFilter[];
  readonly afterRule: readonly LiveFilter[];
  readonly last: readonly LiveFilter[];
  /** `first` and `afterRule`, joined once for the requests that have no other filter. */
  readonly response: readonly LiveFilter[];
  /** Set if one of its filters is invalid. */
  readonly invalidReason: string | undefined;
  readonly #entries: readonly LiveEntry[];
  readonly #withExceptions: readonly LiveEntry[];
  #beforeListenerSet: readonly LiveFilter[] | undefined;

  constructor(
    entries: readonly LiveEntry[],
    /** Those that are left out. */
    private readonly skipped: readonly LiveEntry[],
    readonly idleTimeout: number | undefined,
  ) {
    const { first, afterRule, last } = responseOrder(entries);
    this.request = requestOrder(entries, skipped);
    this.first = first.map(({ live }) => live);
    this.afterRule = afterRule.map(({ live }) => live);
    this.last = last.map(({ live }) => live);
    this.response = [...this.first, ...this.afterRule];
    this.invalidReason = invalidReason(entries.map(({ spec }) => spec.filter));
    this.#entries = entries;
    this.#withExceptions = entries.filter(({ spec }) => spec.exceptPaths.length > 0);
  }

  /** Without the filters that except `path`. */
  forPath(path: string): PolicyChain {
    for (const { spec } of this.#withExceptions) {
      if (!isExcepted(spec, path)) continue;
      const excepted = this.#withExceptions.filter((entry) => isExcepted(entry.spec, path));
      const kept = this.#entries.filter((entry) => !excepted.includes(entry));
      return new PolicyChain(kept, [...this.skipped, ...excepted], this.idleTimeout);
    }
    return this;
  }

  /** What runs before a ListenerSet's own filters: the Gateway's guards, and the withholding of other logins' cookies. */
  beforeListenerSet(): readonly LiveFilter[] {
    if (this.#beforeListenerSet) return this.#beforeListenerSet;
    const guards = this.#entries.filter(precedesListenerSetFilters);
    const others = [...this.skipped, ...this.#entries].filter((it) => isPlugin(it) && !guards.includes(it));
    this.#beforeListenerSet = [...guards.map(({ live }) => live), ...others.flatMap(skipOf)];
    return this.#beforeListenerSet;
  }
}

function isPlugin({ spec }: ChainEntry): boolean {
  return spec.filter.type === 'plugin';
}

function skipOf({ live: { onSkip } }: LiveEntry): LiveFilter[] {
  return onSkip ? [{ onRequest: onSkip }] : [];
}

/**
 * Adds the removal of a skipped login's identity headers and cookies, as early as its policy may act. A login that a
 * lower policy's replacement precedes also has its cookies withheld, until its turn comes.
 */
function requestOrder(entries: readonly LiveEntry[], skipped: readonly LiveEntry[]): LiveFilter[] {
  const overtaken = entries.filter(
    (entry, i) => isPlugin(entry) && entries.slice(0, i).some((earlier) => levelRank(earlier) > levelRank(entry)),
  );
  const places: LiveFilter[][] = [...entries.map(({ live }) => [live]), []];
  for (const entry of [...skipped, ...overtaken])
    places[afterEnforcedGuards(entries, entry.policy.level)]?.unshift(...skipOf(entry));
  return places.flat();
}

/** The policies of one listener or one rule. The two meet on their first request, so neither's change touches the other. */
export class LivePolicies {
  readonly #filters = new Map<PolicyFilter, LiveFilter>();
  readonly #byListener = new WeakMap<LivePolicies, PolicyChain>();
  #alone: PolicyChain | undefined;
  #ofGateway: PolicyChain | undefined;

  constructor(
    private readonly specs: readonly Policy[],
    scope: RouteScope,
  ) {
    for (const spec of specs.flatMap(({ filters }) => filters)) {
      const { filter } = spec;
      const live = filter.type === 'script' ? scope.scripts.policyFilter(filter.key) : compileFilter(filter, scope);
      this.#filters.set(spec, live);
    }
  }

  get chain(): PolicyChain {
    this.#alone ??= this.#merge(this.specs, this);
    return this.#alone;
  }

  /** For a request on the listener's port whose host no listener has. */
  get gatewayChain(): PolicyChain {
    this.#ofGateway ??= this.#merge(
      this.specs.filter(({ level }) => level === 'Gateway'),
      this,
    );
    return this.#ofGateway;
  }

  /** A rule's chain on a listener that has these policies. */
  chainUnder(listener: LivePolicies | undefined): PolicyChain {
    if (!listener) return this.chain;
    let chain = this.#byListener.get(listener);
    if (!chain) {
      chain = this.#merge([...listener.specs, ...this.specs], listener);
      this.#byListener.set(listener, chain);
    }
    return chain;
  }

  #merge(specs: readonly Policy[], above: LivePolicies): PolicyChain {
    const { chain, removed, idleTimeoutFrom } = effectivePolicy(specs);
    const withLive = (entry: ChainEntry): LiveEntry => {
      const live = above.#filters.get(entry.spec) ?? this.#filters.get(entry.spec);
      if (!live) throw new Error(`a filter of TrafficPolicy ${entry.policy.key} was not compiled`);
      return { ...entry, live };
    };
    return new PolicyChain(chain.map(withLive), removed.map(withLive), idleTimeoutFrom?.idleTimeout);
  }
}

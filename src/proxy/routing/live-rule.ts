import { compileCondition, type Test } from '../../table/compile-template.ts';
import { routeKey } from '../../table/keys.ts';
import type { Backend, Route, Rule, Target } from '../../table/route.ts';
import type { VariableSource } from '../../table/variables.ts';
import { type LiveFilter, NO_FILTERS } from '../filters/filter.ts';
import type { Scripts } from '../filters/scripts/scripts.ts';
import type { Account } from '../memory/account.ts';
import type { Meter } from '../observation/counters.ts';
import type { MeteredRule } from '../observation/observer.ts';
import { TrafficSplit } from '../upstreams/balancing/traffic-split.ts';
import { KeyedSessions } from '../upstreams/keyed-sessions.ts';
import { StickySessions } from '../upstreams/sticky-sessions.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';
import { compileFilters, type RouteScope } from './compile-filters.ts';
import { LivePolicies, type PolicyChain } from './live-policies.ts';

export interface ResolvedBackend {
  state: 'resolved';
  name: string;
  upstream: LiveUpstream;
  protocol: Target['protocol'];
  filters: readonly LiveFilter[];
  account: Account;
  meter: Meter | undefined;
}

export type LiveBackend = ResolvedBackend | (Extract<Backend, { state: 'invalid' }> & { meter: Meter | undefined });

/** A compiled rule, with everything that a request needs already looked up. */
export class LiveRule implements MeteredRule {
  readonly filters: readonly LiveFilter[];
  readonly policies: LivePolicies | undefined;
  readonly backends: readonly LiveBackend[];
  /** An Ingress's `default-backend`, which gets requests only while the first backend cannot. */
  readonly defaultBackend: LiveBackend | undefined;
  /** For requests that are in its filters. */
  readonly account: Account;
  readonly sessions: StickySessions<ResolvedBackend> | undefined;
  /** A rule has these or `sessions`, never both. */
  readonly keyedSessions: KeyedSessions | undefined;
  meter: Meter | undefined = undefined;
  readonly #overrides: readonly { holds: Test; backend: number }[] | undefined;
  private readonly split: TrafficSplit;
  readonly #scripts: Scripts;

  /** `previous` is the rule that this one replaces. Its memory accounts and its place in an unchanged split carry over. */
  constructor(
    readonly route: Route,
    readonly spec: Rule,
    scope: RouteScope,
    previous: LiveRule | undefined,
  ) {
    this.#scripts = scope.scripts;
    this.filters = compileFilters(spec.filters, scope);
    this.policies = spec.policies && new LivePolicies(spec.policies, scope);
    this.account = previous?.account ?? scope.network.memory.openAccount(routeKey(route));
    this.backends = spec.backends.map((backend, i) =>
      compileBackend(backend, scope, this.account, previous?.backends[i]),
    );
    const standIn = spec.backends[0]?.standIn;
    this.defaultBackend = standIn === undefined ? undefined : this.backends[standIn];
    const { session } = spec;
    if (session?.keyed && session.carrier.type === 'cookie') {
      this.keyedSessions = new KeyedSessions(session.carrier, session.keyed);
    } else if (session) {
      this.sessions = new StickySessions(
        session,
        this.backends.filter((backend) => backend.state === 'resolved'),
      );
    }
    this.#overrides = spec.overrides?.map(({ condition, backend }) => ({
      holds: compileCondition(condition, scope.patternGuard),
      backend,
    }));
    const weights = spec.backends.map(({ weight }) => weight);
    this.split = previous?.split.has(weights) ? previous.split : new TrafficSplit(weights);
  }

  /** The filters of `policy`, then the scripts that its namespace has for `hostname`, then its own filters. */
  requestFilters(
    hostname: string,
    policy: PolicyChain | undefined,
    earlier?: readonly LiveRule[],
  ): readonly LiveFilter[] {
    const { namespace } = this.route;
    const scriptsRan = earlier !== undefined && hasNamespace(earlier, namespace);
    const scripts = scriptsRan ? NO_FILTERS : this.#scripts.hostFilters(namespace, this.spec.filters, hostname);
    if (policy && scripts.length + this.filters.length === 0) return policy.request;
    if (policy) return [...policy.request, ...scripts, ...this.filters];
    return scripts.length === 0 ? this.filters : [...scripts, ...this.filters];
  }

  /** By a keyed session, else by an override, else by weight. A backend that cannot serve gives way to its stand-in. */
  backendFor(source: VariableSource): LiveBackend | undefined {
    const { request } = source;
    let index = this.keyedSessions?.backendOf(request) ?? -1;
    if (index < 0) index = this.#override(source) ?? this.split.next();
    if (index < 0) return undefined;
    // Counted, so that a circle of stand-ins ends.
    for (let hops = 0; hops < this.backends.length; hops++) {
      const standIn = this.spec.backends[index]?.standIn;
      if (standIn === undefined) break;
      const backend = this.backends[index];
      if (backend?.state === 'resolved' && backend.upstream.forHost(request.hostname).hasEndpoints) break;
      index = standIn;
    }
    return this.backends[index];
  }

  #override(source: VariableSource): number | undefined {
    if (!this.#overrides) return undefined;
    // Later templates must still get the groups of the rule's own patterns.
    const { groups } = source;
    const found = this.#overrides.find(({ holds }) => holds(source));
    source.groups = groups;
    return found?.backend;
  }

  /** The next backend by weight, valid or not. */
  nextBackend(): LiveBackend | undefined {
    const index = this.split.next();
    return index < 0 ? undefined : this.backends[index];
  }
}

/** The filters that see a response, in order. Most requests have only the rule's, which then need no copy. */
export function responseFilters(
  rule: LiveRule | undefined,
  backend: LiveBackend | undefined,
  policy: PolicyChain | undefined,
  ofListener: readonly LiveFilter[] = NO_FILTERS,
  ofScripts: readonly LiveFilter[] = NO_FILTERS,
): readonly LiveFilter[] {
  const ofRule = rule?.filters ?? NO_FILTERS;
  const ofBackend = backend?.state === 'resolved' ? backend.filters : NO_FILTERS;
  const others = ofBackend.length + ofListener.length + ofScripts.length;
  if (policy && others + ofRule.length === 0) return policy.response;
  if (policy) return [...policy.first, ...ofRule, ...ofBackend, ...ofScripts, ...policy.afterRule, ...ofListener];
  if (others === 0) return ofRule;
  return [...ofRule, ...ofBackend, ...ofListener, ...ofScripts];
}

function hasNamespace(rules: readonly LiveRule[], namespace: string): boolean {
  return rules.some(({ route }) => route.namespace === namespace);
}

function compileBackend(
  backend: Backend,
  scope: RouteScope,
  ofRule: Account,
  previous: LiveBackend | undefined,
): LiveBackend {
  if (backend.state === 'invalid') return { ...backend, meter: undefined };
  const upstream = scope.upstream(backend.target.upstream);
  const kept = previous?.state === 'resolved' && previous.upstream === upstream ? previous.account : undefined;
  return {
    state: 'resolved',
    name: backend.name,
    upstream,
    protocol: backend.target.protocol,
    filters: compileFilters(backend.filters, scope),
    account: kept ?? scope.network.memory.openAccount(ofRule.name, upstream),
    meter: undefined,
  };
}

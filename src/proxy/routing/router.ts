import { INTERNAL_ERROR_REASON } from '../../table/apply.ts';
import { Candidate, matchesOf } from '../../table/candidate.ts';
import type { Filter } from '../../table/filter.ts';
import type { GuardLookup } from '../../table/guard-bypass.ts';
import { routeKey } from '../../table/keys.ts';
import type { Listener } from '../../table/listener.ts';
import type { Attachment, Route, Rule } from '../../table/route.ts';
import { RouteIndex } from '../../table/route-index.ts';
import { widenMatch } from '../../table/widen-match.ts';
import type { LiveFilter } from '../filters/filter.ts';
import type { MemoryBudget } from '../memory/budget.ts';
import type { Upstreams } from '../upstreams/upstreams.ts';
import { compileFilters, type RouteScope } from './compile-filters.ts';
import { LivePolicies } from './live-policies.ts';
import { LiveRule } from './live-rule.ts';
import { RegexBudget } from './regex-budget.ts';

const FAILING_FILTERS: Filter[] = [{ type: 'invalid', reason: INTERNAL_ERROR_REASON }];

interface LiveRoute {
  route: Route;
  attachments: Attachment[];
  candidates: Candidate<LiveRule>[];
  held: Held;
}

/** The keys of what a route or a listener refers to, and how its filters let go of what they keep. */
interface Held {
  upstreams: string[];
  plugins: string[];
  releases?: (() => void)[];
}

/** Keeps each listener's index in sync with the table's routes, at a cost in proportion to the routes that change. */
export class Router implements GuardLookup {
  readonly #routes = new Map<string, LiveRoute>();
  readonly #indexes = new Map<string, RouteIndex<LiveRule>>();
  readonly #regexBudget = new RegexBudget();

  constructor(
    private readonly upstreams: Upstreams,
    private readonly shared: Omit<RouteScope, 'upstream' | 'usePlugin' | 'patternGuard' | 'onRelease'>,
  ) {}

  get memory(): MemoryBudget {
    return this.shared.network.memory;
  }

  routesOf(listenerKey: string): RouteIndex<LiveRule> | undefined {
    return this.#indexes.get(listenerKey);
  }

  pluginOf(key: string): string | undefined {
    return this.shared.plugins.pluginOf(key);
  }

  hostScripts(namespace: string, hostname: string): readonly string[] {
    return this.shared.scripts.keysForHost(namespace, hostname);
  }

  route(key: string): Route | undefined {
    return this.#routes.get(key)?.route;
  }

  rule(key: string, index: number): LiveRule | undefined {
    return this.#routes.get(key)?.candidates.find(({ rule }) => rule.index === index)?.value;
  }

  set(key: string, route: Route | undefined): void {
    const previous = this.#routes.get(key);
    const next = route && this.#compile(route, previous);
    if (next) {
      this.#routes.set(key, next);
      this.#add(next);
    } else {
      this.#routes.delete(key);
    }
    if (previous) this.#remove(previous);
  }

  /** For a listener's filters and policies. `release` drops their references to upstreams and Filters. */
  compileListenerFilters(
    listenerKey: string,
    { gateway, filters = [], policies }: Listener,
  ): { filters: readonly LiveFilter[]; policies?: LivePolicies; release(): void } {
    const held: Held = { upstreams: [], plugins: [] };
    const scope = this.#scope(held, gateway.slice(0, gateway.indexOf('/')));
    const release = (): void => this.#release(held);
    try {
      return {
        filters: compileFilters(filters, scope),
        policies: policies && new LivePolicies(policies, scope),
        release,
      };
    } catch (err) {
      this.shared.network.log.error({ err, listener: listenerKey }, 'could not compile filters; they answer 500');
      return { filters: compileFilters(FAILING_FILTERS, scope), release };
    }
  }

  #scope(held: Held, namespace: string): RouteScope {
    return {
      ...this.shared,
      patternGuard: this.#regexBudget.guardFor(namespace),
      upstream: (key) => {
        const upstream = this.upstreams.acquire(key);
        held.upstreams.push(key);
        return upstream;
      },
      onRelease: (release) => {
        held.releases ??= [];
        held.releases.push(release);
      },
      usePlugin: (key) => {
        this.shared.plugins.acquire(key);
        held.plugins.push(key);
      },
    };
  }

  #compile(route: Route, previous: LiveRoute | undefined): LiveRoute {
    const held: Held = { upstreams: [], plugins: [] };
    const scope = this.#scope(held, route.namespace);
    const replaced = new Map(previous?.candidates.toReversed().map(({ rule, value }) => [rule.index, value]));
    const candidates = route.rules.flatMap((rule) =>
      this.#compileMatches(this.#compileRule(route, rule, scope, replaced.get(rule.index)), scope),
    );
    // Copied before anything is changed, so that a malformed one throws here, and not halfway through an update.
    const attachments = route.attachments.map(({ listener, hostnames }) => ({ listener, hostnames: [...hostnames] }));
    return { route, attachments, candidates, held };
  }

  /** A rule that cannot be compiled keeps its matches, so that its traffic does not go to a wider route. */
  #compileRule(route: Route, rule: Rule, scope: RouteScope, replaced: LiveRule | undefined): LiveRule {
    try {
      return new LiveRule(route, rule, scope, replaced);
    } catch (err) {
      scope.network.log.error(
        { err, route: routeKey(route), rule: rule.index },
        'could not compile a rule; it answers 500',
      );
      return failingRule(route, rule, scope);
    }
  }

  /** A match that cannot be compiled is widened and answers 500, so that its traffic does not go to another route. */
  #compileMatches(live: LiveRule, scope: RouteScope): Candidate<LiveRule>[] {
    const { route, spec } = live;
    const guard = scope.patternGuard;
    return matchesOf(spec).flatMap((match) => {
      try {
        return new Candidate(route, spec, match, live, guard);
      } catch (err) {
        this.shared.network.log.error({ err, route: routeKey(route), rule: spec.index }, 'could not compile a match');
        const wider = widenMatch(match, route);
        return wider ? new Candidate(route, spec, wider, failingRule(route, spec, scope), guard) : [];
      }
    });
  }

  #add({ attachments, candidates }: LiveRoute): void {
    for (const { listener, hostnames } of attachments) {
      const index = this.#indexes.get(listener) ?? new RouteIndex();
      this.#indexes.set(listener, index);
      for (const candidate of candidates) index.add(hostnames, candidate);
    }
  }

  #remove({ attachments, candidates, held }: LiveRoute): void {
    for (const { listener, hostnames } of attachments) {
      const index = this.#indexes.get(listener);
      for (const candidate of candidates) index?.remove(hostnames, candidate);
      if (index?.empty) this.#indexes.delete(listener);
    }
    this.#release(held);
  }

  #release({ upstreams, plugins, releases = [] }: Held): void {
    for (const release of releases) release();
    for (const key of upstreams) this.upstreams.release(key);
    for (const key of plugins) this.shared.plugins.release(key);
  }
}

function failingRule(route: Route, { index, name, matches }: Rule, scope: RouteScope): LiveRule {
  return new LiveRule(route, { index, name, matches, filters: FAILING_FILTERS, backends: [] }, scope, undefined);
}

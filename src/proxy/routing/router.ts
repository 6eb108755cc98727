import { type Candidate, candidatesOf } from '../../table/candidate.ts';
import type { Filter } from '../../table/filter.ts';
import type { Route } from '../../table/route.ts';
import { RouteIndex } from '../../table/route-index.ts';
import type { ProxyContext } from '../context.ts';
import type { FilterScope, LiveFilter } from '../filters/filter.ts';
import type { Upstreams } from '../upstreams/upstreams.ts';
import { compileFilters } from './compile-filters.ts';
import { LiveRule } from './live-rule.ts';
import { PatternTime } from './pattern-time.ts';

interface LiveRoute {
  route: Route;
  candidates: Candidate<LiveRule>[];
  /** The keys of the upstreams that it holds. */
  held: string[];
}

/** Keeps each listener's index in step with the table's routes, at a cost in proportion to the routes that change. */
export class Router {
  readonly #routes = new Map<string, LiveRoute>();
  readonly #indexes = new Map<string, RouteIndex<LiveRule>>();
  readonly #patternTime = new PatternTime();

  constructor(
    private readonly upstreams: Upstreams,
    private readonly context: ProxyContext,
  ) {}

  routesOf(listenerKey: string): RouteIndex<LiveRule> | undefined {
    return this.#indexes.get(listenerKey);
  }

  route(key: string): Route | undefined {
    return this.#routes.get(key)?.route;
  }

  set(key: string, route: Route | undefined): void {
    const previous = this.#routes.get(key);
    const next = route && this.#compile(route, previous);
    if (next) {
      this.#routes.set(key, next);
      this.#file(next);
    } else {
      this.#routes.delete(key);
    }
    if (previous) this.#withdraw(previous);
    this.context.meters.prune(key, route);
  }

  /** For filters that belong to no route. `release` lets go of the upstreams that they call. */
  holdFilters(specs: readonly Filter[]): { filters: readonly LiveFilter[]; release(): void } {
    const held: string[] = [];
    const release = (): void => {
      for (const key of held) this.upstreams.release(key);
    };
    return { filters: compileFilters(specs, this.#scope(held)), release };
  }

  #scope(held: string[]): FilterScope {
    return {
      context: this.context,
      upstream: (key) => {
        held.push(key);
        return this.upstreams.hold(key);
      },
    };
  }

  #compile(route: Route, previous: LiveRoute | undefined): LiveRoute {
    const held: string[] = [];
    const scope = this.#scope(held);
    const guard = this.#patternTime.guardFor(route.namespace);
    const candidates = route.rules.flatMap((rule) => {
      const replaced = previous?.candidates.find((candidate) => candidate.rule.index === rule.index)?.value;
      return candidatesOf(route, rule, new LiveRule(route, rule, scope, replaced), guard);
    });
    return { route, candidates, held };
  }

  #file({ route, candidates }: LiveRoute): void {
    for (const { listener, hostnames } of route.attachments) {
      const index = this.#indexes.get(listener) ?? new RouteIndex();
      this.#indexes.set(listener, index);
      for (const candidate of candidates) index.add(hostnames, candidate);
    }
  }

  #withdraw({ route, candidates, held }: LiveRoute): void {
    for (const { listener, hostnames } of route.attachments) {
      const index = this.#indexes.get(listener);
      for (const candidate of candidates) index?.remove(hostnames, candidate);
      if (index?.empty) this.#indexes.delete(listener);
    }
    for (const key of held) this.upstreams.release(key);
  }
}

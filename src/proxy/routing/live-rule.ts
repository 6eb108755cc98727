import type { Backend, Route, Rule, Target } from '../../table/route.ts';
import type { LiveFilter } from '../filters/filter.ts';
import type { Scripts } from '../filters/scripts/scripts.ts';
import type { Meter } from '../observation/counters.ts';
import type { MeteredRule } from '../observation/observer.ts';
import { TrafficSplit } from '../upstreams/balancing/traffic-split.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';
import { compileFilters, type RouteScope } from './compile-filters.ts';
import { Sessions } from './sessions.ts';

export interface ResolvedBackend {
  state: 'resolved';
  name: string;
  upstream: LiveUpstream;
  protocol: Target['protocol'];
  filters: readonly LiveFilter[];
  meter: Meter | undefined;
}

export type LiveBackend = ResolvedBackend | (Extract<Backend, { state: 'invalid' }> & { meter: Meter | undefined });

/** A rule of the table, with everything that a request needs looked up ahead of it. */
export class LiveRule implements MeteredRule {
  readonly filters: readonly LiveFilter[];
  readonly backends: readonly LiveBackend[];
  readonly sessions: Sessions | undefined;
  meter: Meter | undefined = undefined;
  private readonly split: TrafficSplit;
  readonly #scripts: Scripts;

  /** `previous` is the rule that this one replaces. If the weights are the same, the count of turns goes on. */
  constructor(
    readonly route: Route,
    readonly spec: Rule,
    scope: RouteScope,
    previous: LiveRule | undefined,
  ) {
    this.#scripts = scope.scripts;
    this.filters = compileFilters(spec.filters, scope);
    this.backends = spec.backends.map((backend) => bind(backend, scope));
    this.sessions = spec.session && new Sessions(spec.session, this.backends);
    const weights = spec.backends.map(({ weight }) => weight);
    this.split = previous?.split.has(weights) ? previous.split : new TrafficSplit(weights);
  }

  /** Its filters, behind the scripts that its namespace has for `hostname`. */
  requestFilters(hostname: string): readonly LiveFilter[] {
    const scripts = this.#scripts.hostFilters(this.route.namespace, this.spec.filters, hostname);
    return scripts.length === 0 ? this.filters : [...scripts, ...this.filters];
  }

  /** The backend whose turn it is, valid or not. */
  nextBackend(): LiveBackend | undefined {
    const index = this.split.next();
    return index < 0 ? undefined : this.backends[index];
  }
}

function bind(backend: Backend, scope: RouteScope): LiveBackend {
  if (backend.state === 'invalid') return { ...backend, meter: undefined };
  return {
    state: 'resolved',
    name: backend.name,
    upstream: scope.upstream(backend.target.upstream),
    protocol: backend.target.protocol,
    filters: compileFilters(backend.filters, scope),
    meter: undefined,
  };
}

import type { Backend, Route, Rule, Target } from '../../table/route.ts';
import type { FilterScope, LiveFilter } from '../filters/filter.ts';
import type { Meter } from '../observation/meter.ts';
import { Shares } from '../upstreams/balancing/shares.ts';
import type { LiveUpstream } from '../upstreams/upstream.ts';
import { compileFilters } from './compile-filters.ts';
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
export class LiveRule {
  readonly filters: readonly LiveFilter[];
  readonly backends: readonly LiveBackend[];
  readonly sessions: Sessions | undefined;
  /** Counts what the rule answers before a backend is picked. */
  meter: Meter | undefined = undefined;
  private readonly shares: Shares;

  /** `previous` is the rule that this one replaces. If the weights are the same, the count of turns goes on. */
  constructor(
    readonly route: Route,
    readonly spec: Rule,
    scope: FilterScope,
    previous: LiveRule | undefined,
  ) {
    this.filters = compileFilters(spec.filters, scope);
    this.backends = spec.backends.map((backend) => bind(backend, scope));
    this.sessions = spec.session && new Sessions(spec.session, this.backends);
    const weights = spec.backends.map(({ weight }) => weight);
    this.shares = previous?.shares.has(weights) ? previous.shares : new Shares(weights);
  }

  /** The backend whose turn it is, valid or not. */
  nextBackend(): LiveBackend | undefined {
    const index = this.shares.next();
    return index < 0 ? undefined : this.backends[index];
  }
}

function bind(backend: Backend, scope: FilterScope): LiveBackend {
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

// Which of a rule's backends get its traffic, once overrides and stand-ins have had their say.
import type { Backend, Rule } from '../../table/route.ts';
import { settingsOf } from '../../table/upstream.ts';
import type { Model } from './model.ts';

/** By the backend's index. `chosen` is the backend of the override that a request meets. */
export function effectiveWeights(model: Model, rule: Rule, chosen?: number): number[] {
  const { backends } = rule;
  const weights = backends.map(() => 0);
  // Every request then fails as the first backend's do.
  const isClosed = lacksEndpoints(model, rule);
  for (const [index, { weight }] of backends.entries()) {
    const taker = isClosed ? 0 : afterStandIns(model, backends, chosen ?? index);
    weights[taker] = (weights[taker] ?? 0) + weight;
  }
  return weights;
}

/** Whether the rule's `requireEndpoints` answers 503. */
export function lacksEndpoints({ table }: Model, { filters }: Rule): boolean {
  const isReady = (key: string): boolean => {
    const upstream = table.upstreams.peek(key);
    return upstream !== undefined && (upstream.endpoints.length > 0 || upstream.fault === 'resolving');
  };
  return filters.some((filter) => filter.type === 'requireEndpoints' && !filter.upstreams.some(isReady));
}

function afterStandIns(model: Model, backends: readonly Backend[], first: number): number {
  let index = first;
  // Counted, so that a circle of stand-ins ends.
  for (let hops = 0; hops < backends.length; hops++) {
    const backend = backends[index];
    if (backend?.standIn === undefined || canServe(model, backend)) break;
    index = backend.standIn;
  }
  return index;
}

function canServe({ table }: Model, backend: Backend): boolean {
  const upstream = backend.state === 'resolved' ? table.upstreams.peek(backend.target.upstream) : undefined;
  if (!upstream) return false;
  return upstream.fault === 'resolving' || upstream.endpoints.some((endpoint) => settingsOf(endpoint).weight > 0);
}

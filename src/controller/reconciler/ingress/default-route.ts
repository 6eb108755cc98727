// What the Gateway answers for a host that no Ingress has.
import type { DecodedMatch, Rule } from '../../../table/route.ts';
import type { Fetch } from '../../engine/derived.ts';
import { DEFAULT_ROUTE_NAME } from '../../resources/ingress.ts';
import { splitKey } from '../../resources/object.ts';
import { type CompiledIngress, type CompileInputs, servedRoute } from './compile-ingress.ts';
import type { IngressListeners } from './model/listeners.ts';
import { globalDefault } from './rules/backends.ts';
import { type BackendScope, stepsFilter } from './rules/scope.ts';
import { PLAIN, serviceBackend } from './rules/services.ts';

/** Each Ingress's own default goes first. */
const LAST: DecodedMatch = { written: '', tie: 1, lastResort: true };

/** Load balancers probe `/healthz`. */
export function compileDefaultRoute(from: CompileInputs, listeners: IngressListeners, fetch: Fetch): CompiledIngress {
  const scope: BackendScope = { inputs: from.inputs, fetch, variants: new Map() };
  const rules: Rule[] = [
    {
      index: 0,
      name: 'healthz',
      matches: [{ path: { type: 'exact', value: '/healthz' }, decoded: LAST }],
      filters: stepsFilter([{ do: 'return', status: 200, body: [] }]),
      backends: [],
      unlogged: true,
    },
  ];
  const global = globalDefault(from);
  if (global) {
    const backends = [serviceBackend(scope, global.namespace, global.service, PLAIN, undefined)];
    rules.push({
      index: 1,
      name: 'default',
      matches: [{ path: { type: 'prefix', value: '/' }, decoded: LAST }],
      filters: [],
      backends,
    });
  }
  const metadata = { namespace: splitKey(listeners.gateway).namespace ?? '', name: DEFAULT_ROUTE_NAME };
  const withoutHostname = listeners.ofGateway(fetch)?.filter(({ hostname }) => hostname === '') ?? [];
  return {
    route: servedRoute({ metadata }, [{ name: '', listeners: withoutHostname }], rules),
    plugins: [],
    variants: [...scope.variants],
  };
}

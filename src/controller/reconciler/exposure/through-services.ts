import { parseDuration } from '../../../base/duration.ts';
import { Collection, type Sources } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { LAUNCH_KEY, PROXY_KINDS, type ProxyIntent, type ProxyPod } from '../../resources/dedicated-proxy.ts';
import type { Gateway } from '../../resources/gateway.ts';
import type { ProxyMode } from '../../resources/gateway-parameters.ts';
import type { RetainedService, ServiceIntent } from '../../resources/gateway-service.ts';
import type { Resources } from '../../resources/kinds.ts';
import type { Plan } from '../gateways/plans.ts';
import { desiredProxies, trustBundle } from './desired-proxies.ts';
import { desiredService } from './desired-service.ts';
import type { GeneratedServices } from './generated-services.ts';
import type { Exposed } from './placement.ts';
import { ServicePlacement } from './service-placement.ts';

const DEFAULT_OVERLAP = '1h';
const MODES: readonly ProxyMode[] = ['Shared', 'Dedicated'];
const RETAINED_PROXIES: ProxyIntent = Object.fromEntries(PROXY_KINDS.map((kind) => [kind, 'retained']));

/** Asks for each Gateway's Service and proxies, and reads back from them its addresses and the ports to bind. */
export function exposeThroughServices(
  graph: Graph,
  store: Sources<Resources>,
  plans: Collection<Plan>,
  generated: GeneratedServices,
  unavailableSockets: Collection<string>,
): Exposed {
  const { controllerName } = generated;
  const { serviceType: usualType, dedicated } = generated.exposure;
  const podsByGateway = new Index(dedicated?.pods ?? new Collection<ProxyPod>(), ({ gateway }) => [gateway]);

  const servicePlans = graph.derive('service plans', plans, (plan, fetch, gateway) => {
    const { parameters } = plan.gateway;
    if (!parameters) return undefined;
    const mode = generated.modeOf(plan.gateway, fetch);
    const [key, existing] = [generated.keyOf(gateway, mode), generated.get(gateway, mode, fetch)];
    return desiredService(plan, parameters, { key, existing, usualType, controllerName });
  });

  const inputs = { generated, servicePlans, podsByGateway, unavailableSockets };
  const placements = graph.derive('placements', plans, (plan, fetch) =>
    new ServicePlacement(inputs, plan, fetch).place(),
  );

  /** Only another controller's class takes a Gateway from us. One that is missing may be a slip. */
  const isForeign = ({ spec }: Gateway, fetch: Fetch): boolean => {
    const gatewayClass = fetch.get(store.GatewayClass, spec.gatewayClassName);
    return gatewayClass !== undefined && gatewayClass.spec.controllerName !== controllerName;
  };

  const replacementOf = (key: string, fetch: Fetch): RetainedService['replacement'] => ({
    ready: fetch.get(placements, key)?.replacementReady ?? false,
    overlapMs: parseDuration(fetch.get(plans, key)?.gateway.parameters?.proxy?.addressOverlap ?? DEFAULT_OVERLAP),
  });

  // These two are derived from the store, so that a Gateway is seen even if an earlier stage threw and gave no plan.
  const services = graph.deriveMany<Gateway, ServiceIntent>(
    'services',
    store.Gateway,
    function* (gateway, fetch, key) {
      if (isForeign(gateway, fetch)) return;
      const desired = fetch.get(servicePlans, key)?.service;
      for (const mode of MODES) {
        if (desired && mode === (desired.dedicated ? 'Dedicated' : 'Shared')) {
          yield [generated.keyOf(key, mode), desired];
        } else if (generated.get(key, mode, fetch)) {
          const replacement = desired && replacementOf(key, fetch);
          yield [generated.keyOf(key, mode), { retained: true, replacement }];
        }
      }
    },
    { fallback: (_gateway, _fetch, key) => MODES.map((mode) => [generated.keyOf(key, mode), { retained: true }]) },
  );
  if (!dedicated) return { placements, services };

  const proxies = graph.derive(
    'proxies',
    store.Gateway,
    (gateway, fetch, key): ProxyIntent | undefined => {
      if (isForeign(gateway, fetch)) return undefined;
      const wanted = fetch.get(servicePlans, key)?.service.dedicated;
      if (!wanted && !generated.get(key, 'Dedicated', fetch)) return undefined;
      const launch = fetch.get(dedicated.launch, LAUNCH_KEY);
      if (!launch) return RETAINED_PROXIES;
      const plan = fetch.get(plans, key);
      // Proxies that are left as they are must still be able to verify the controller.
      if (!wanted || !plan) return { ...RETAINED_PROXIES, ConfigMap: trustBundle(gateway, controllerName, launch) };
      const { graceSeconds } = dedicated;
      return desiredProxies(plan, { controllerName, launch, graceSeconds, pods: fetch.lookup(podsByGateway, key) });
    },
    { fallback: () => RETAINED_PROXIES },
  );
  return { placements, services, proxies };
}

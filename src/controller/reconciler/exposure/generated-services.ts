import type { Collection } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Service, ServicePort } from '../../resources/core.ts';
import type { ProxyMode } from '../../resources/gateway-parameters.ts';
import { ANNOTATIONS, dedicatedKey, generatedFor, sharedServiceName } from '../../resources/generated.ts';
import { compareAge, objectKey } from '../../resources/object.ts';
import type { OwnGateway, RunningSettings } from '../gateways/own-gateways.ts';
import type { ServiceExposure } from '../inputs/options.ts';
import { portKey } from '../listeners/conflicts.ts';
import { compileListenerSettings } from '../parameters/listener-settings.ts';

export function otherMode(mode: ProxyMode): ProxyMode {
  return mode === 'Shared' ? 'Dedicated' : 'Shared';
}

/** Finds the Services that this install has generated. A Gateway has one, or two while it changes mode. */
export class GeneratedServices {
  readonly #byTarget: Index<Service>;

  constructor(
    private readonly services: Collection<Service>,
    readonly exposure: ServiceExposure,
    readonly controllerName: string,
  ) {
    this.#byTarget = new Index(services, ({ metadata, spec }) => {
      const gateway = generatedFor(metadata, controllerName);
      const shared = gateway && objectKey(metadata) === this.keyOf(gateway, 'Shared');
      return shared ? (spec.ports ?? []).map(targetOf) : [];
    });
  }

  keyOf(gateway: string, mode: ProxyMode): string {
    if (mode === 'Dedicated') return dedicatedKey(gateway);
    return objectKey({ namespace: this.exposure.namespace, name: sharedServiceName(gateway) });
  }

  get(gateway: string, mode: ProxyMode, fetch: Fetch): Service | undefined {
    if (mode === 'Dedicated' && !this.exposure.dedicated) return undefined;
    const service = fetch.get(this.services, this.keyOf(gateway, mode));
    return service && generatedFor(service.metadata, this.controllerName) === gateway ? service : undefined;
  }

  /** Without valid parameters, it is the mode of the Service that has been giving the Gateway its address. */
  modeOf({ metadata, parameters }: OwnGateway, fetch: Fetch): ProxyMode {
    if (parameters) return parameters.proxy?.mode ?? 'Shared';
    const key = objectKey(metadata);
    const all = this.#all(key, fetch);
    const serving = all.find(({ metadata }) => !metadata.annotations?.[ANNOTATIONS.retireAfter]) ?? all[0];
    return serving && objectKey(serving.metadata) === dedicatedKey(key) ? 'Dedicated' : 'Shared';
  }

  readonly running: RunningSettings = (gateway, fetch) => {
    const all = this.#all(gateway, fetch);
    const newest = all.findLast(({ metadata }) => !metadata.annotations?.[ANNOTATIONS.retireAfter]) ?? all[0];
    if (!newest) return undefined;
    try {
      const stored = JSON.parse(newest.metadata.annotations?.[ANNOTATIONS.listenerParameters] ?? '{}');
      const { settings, problems } = compileListenerSettings(stored);
      return problems.length === 0 ? { settings } : undefined;
    } catch {
      // Somebody has edited the annotation. Serving with other settings could let in clients that the real ones refuse.
      return undefined;
    }
  };

  /** Of a shared Service. A target port serves one port of one Service: the first that names it, in the oldest. */
  targetPortOf(service: Service, wanted: string, fetch: Fetch): number | undefined {
    const ports = service.spec.ports ?? [];
    const port = ports.find(({ protocol, port }) => portKey(protocol, port) === wanted);
    if (typeof port?.targetPort !== 'number') return undefined;
    const target = targetOf(port);
    const [oldest] = fetch.lookup(this.#byTarget, target).sort(compareAge);
    const holds = oldest === service && ports.find((other) => targetOf(other) === target) === port;
    return holds ? port.targetPort : undefined;
  }

  /** From the oldest. */
  #all(gateway: string, fetch: Fetch): Service[] {
    return [this.get(gateway, 'Shared', fetch) ?? [], this.get(gateway, 'Dedicated', fetch) ?? []]
      .flat()
      .sort(compareAge);
  }
}

function targetOf({ protocol, targetPort }: ServicePort): string {
  return portKey(protocol, Number(targetPort));
}

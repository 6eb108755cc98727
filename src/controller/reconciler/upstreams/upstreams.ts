import { parseUpstreamKey, type UpstreamId, upstreamKey } from '../../../table/keys.ts';
import type { Endpoint, HealthCheck, Upstream, UpstreamTls } from '../../../table/upstream.ts';
import { type Collection, Merged } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Fetch } from '../../engine/derived.ts';
import type { Graph } from '../../engine/graph.ts';
import { SERVICE_NAME_LABEL, type ServicePort } from '../../resources/core.ts';
import { objectKey } from '../../resources/object.ts';
import type { UpstreamHealthCheck, UpstreamServer } from '../../resources/upstream.ts';
import { backendProtocol } from '../backends/app-protocol.ts';
import { coveringTargets, coveringTlsTargets, decidingPolicy, isUnknownSection } from '../backends/policy-targets.ts';
import { findPort } from '../backends/service-backend.ts';
import type { TlsPolicy } from '../backends/tls-policies.ts';
import type { Inputs } from '../inputs/inputs.ts';
import { type ServiceEndpoints, selectEndpoints, selectPodEndpoints } from './endpoints.ts';
import { compileBalancing, type TrafficSettings, timer } from './traffic-settings.ts';
import { applyVariant, type UpstreamVariant } from './variants.ts';
import type { CheckedXBackend } from './xbackends.ts';

interface BoundPort extends ServiceEndpoints {
  /** The Service's key in the store. */
  key: string;
  port: ServicePort;
}

interface UpstreamSources {
  tlsPolicies: Collection<TlsPolicy>;
  xBackends: Collection<CheckedXBackend>;
  settings: TrafficSettings;
  /** By upstream key. */
  variants: Collection<UpstreamVariant> | undefined;
}

/**
 * Builds one upstream for each Service port and XBackend in use, and one for every Upstream resource. An Upstream that
 * no route names is still health-checked, and may be picked by host.
 */
export function deriveUpstreams(
  graph: Graph,
  inputs: Inputs,
  inUse: Collection<string>,
  { tlsPolicies, xBackends, settings, variants }: UpstreamSources,
): Collection<Upstream> {
  const { store, allowExternalName } = inputs;
  const slicesByService = new Index(store.EndpointSlice, ({ metadata: { namespace, labels } }) => {
    const name = labels?.[SERVICE_NAME_LABEL];
    return name ? [objectKey({ namespace, name })] : [];
  });

  function bindPort(fetch: Fetch, key: string, number: number, transport: string): BoundPort | undefined {
    const service = fetch.get(store.Service, key);
    const port = service && findPort(service, number, transport);
    if (!service || !port) return undefined;
    const { type, externalName } = service.spec;
    if (type === 'ExternalName' && externalName) {
      return allowExternalName ? { key, port, endpoints: [{ host: externalName, port: number }] } : undefined;
    }
    return { key, port, ...selectEndpoints(service, port, fetch.lookup(slicesByService, key), allowExternalName) };
  }

  function tlsOf(fetch: Fetch, targets: string[]): UpstreamTls | undefined {
    const found = decidingPolicy(inputs.tlsPoliciesByTarget, targets, fetch);
    if (!found) return undefined;
    return (
      (isUnknownSection(found.target) ? undefined : fetch.get(tlsPolicies, found.policy)?.tls) ?? { state: 'invalid' }
    );
  }

  function fromService(fetch: Fetch, id: UpstreamId, transport: string): Upstream | undefined {
    const bound = bindPort(fetch, id.object, id.port ?? 0, transport);
    if (!bound) return undefined;
    const tls = tlsOf(fetch, coveringTlsTargets(undefined, bound));
    const { endpoints, terminating } = bound;
    const upstream = { endpoints, ...(terminating && { terminating }), ...(tls && { tls }) };
    const targets = coveringTargets(undefined, bound);
    if (id.variant === undefined) return settings.apply(fetch, id, targets, upstream);
    const variant = variants && fetch.get(variants, upstreamKey(id));
    const service = fetch.get(store.Service, id.object);
    return variant && settings.apply(fetch, id, targets, applyVariant(upstream, variant, service, bound.port.port));
  }

  function fromXBackend(fetch: Fetch, id: UpstreamId): Upstream {
    const { destination, tls, session } = fetch.get(xBackends, id.object) ?? {};
    if (!destination) return { endpoints: [], fault: 'invalid' };
    const { port } = destination;
    // The final dot keeps the resolver's search domains from turning the name into that of some Service.
    const endpoints =
      'hostname' in destination
        ? { endpoints: [{ host: `${destination.hostname}.`, port }] }
        : selectPodEndpoints(inputs.pods?.select(fetch, destination.namespace, destination.labels) ?? [], port);
    return settings.apply(fetch, id, coveringTargets(id), { ...endpoints, tls, session });
  }

  function fromResource(fetch: Fetch, object: string, transports: string[]): Upstream | undefined {
    const spec = fetch.get(store.Upstream, object)?.spec;
    const state = fetch.get(inputs.upstreamStates, object);
    if (!spec || !state) return undefined;
    const { service, rejections } = state;
    const bound = service && transports.map((it) => bindPort(fetch, service.key, service.port, it)).find(Boolean);
    const supplied = inputs.suppliedServers && fetch.get(inputs.suppliedServers, object);
    const endpoints = bound?.endpoints ?? (supplied ?? spec.servers ?? []).map(compileServer);
    if (rejections.length > 0 || (service && !bound)) return { endpoints, fault: 'invalid' };
    const tls = tlsOf(fetch, coveringTlsTargets(object, bound));
    const id = { kind: 'Upstream', object } as const;
    return settings.apply(fetch, id, coveringTargets(id, bound), {
      endpoints,
      terminating: bound?.terminating,
      tls,
      balancing: compileBalancing(spec.balancer),
      check: bound?.port.protocol === 'UDP' ? undefined : compileCheck(spec.healthCheck),
      protocol: protocolOf(spec.appProtocol ?? bound?.port.appProtocol, tls),
    });
  }

  return new Merged([
    graph.derive('upstreams', inUse, (key, fetch): Upstream | undefined => {
      const id = parseUpstreamKey(key);
      const { kind, object, transport } = id;
      if (kind === 'XBackend') return fromXBackend(fetch, id);
      if (transport === undefined) return undefined;
      return kind === 'Upstream' ? fromResource(fetch, object, [transport]) : fromService(fetch, id, transport);
    }),
    graph.deriveMany('Upstreams', store.Upstream, (_resource, fetch, object) => {
      const upstream = fromResource(fetch, object, ['TCP', 'UDP']);
      return upstream ? [[upstreamKey({ kind: 'Upstream', object }), upstream] as const] : [];
    }),
  ]);
}

function protocolOf(appProtocol: string | undefined, tls: UpstreamTls | undefined): Upstream['protocol'] {
  const selected = backendProtocol('http', appProtocol);
  if (!selected || (selected.needsTls && !tls)) return 'unsupported';
  return selected.protocol === 'http2' ? 'http2' : undefined;
}

const MIN_CHECK_MS = 100;

function compileServer({ host, port, weight, maxFails, failTimeout, backup }: UpstreamServer): Endpoint {
  return { host, port, weight, maxFails, failTimeout: timer(failTimeout, 0), backup };
}

function compileCheck(spec: UpstreamHealthCheck): HealthCheck | undefined {
  if (!spec.enabled) return undefined;
  const { unhealthyThreshold, healthyThreshold, path = '/', host, expectedStatuses: statuses } = spec;
  return {
    interval: timer(spec.interval, MIN_CHECK_MS),
    timeout: timer(spec.timeout, MIN_CHECK_MS),
    unhealthyThreshold,
    healthyThreshold,
    http: spec.type === 'HTTP' ? { path, host, statuses } : undefined,
  };
}

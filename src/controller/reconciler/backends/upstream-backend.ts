import { isLocalAddress } from '../../../base/addresses/local-addresses.ts';
import { anyHostKey, upstreamKey, upstreamNamespace } from '../../../table/keys.ts';
import type { Target } from '../../../table/route.ts';
import { type Collection, Projected } from '../../engine/collection.ts';
import { Index } from '../../engine/collection-index.ts';
import type { Graph } from '../../engine/graph.ts';
import { objectKey, type Reference } from '../../resources/object.ts';
import { at, failure, type Problem, type Result } from '../../resources/problem.ts';
import { type DesiredStatus, statusKey } from '../../resources/status.ts';
import type { UpstreamObject } from '../../resources/upstream.ts';
import type { Inputs, Referrer, UpstreamState } from '../inputs/inputs.ts';
import { conditionFor, desiredStatus, resolvedRefs } from '../status/conditions.ts';
import { backendProtocol, type Traffic } from './app-protocol.ts';
import { findPort, resolveService } from './service-backend.ts';

/** A state leaves out the servers, so that changing them recompiles no route. */
export function projectUpstreamStates(
  upstreams: Collection<UpstreamObject>,
  allowLocal: boolean,
): Collection<UpstreamState> {
  return new Projected(
    upstreams,
    ({ metadata: { namespace }, spec: { service, servers = [], appProtocol } }): UpstreamState => ({
      service: service && { key: objectKey({ namespace, name: service.name }), port: service.port },
      appProtocol,
      rejections: servers.flatMap(({ host }, index) => {
        if (allowLocal || !isLocalAddress(host)) return [];
        const cause = `${host} is a loopback or link-local address; use another, or have Headgate run with --allow-local-upstreams`;
        return [{ reason: 'AddressNotPermitted', field: ['servers', index, 'host'], cause }];
      }),
    }),
  );
}

export function indexUpstreamKeys(upstreams: Collection<UpstreamObject>): Index<string> {
  const keys = new Projected(upstreams, ({ metadata }) =>
    upstreamKey({ kind: 'Upstream', object: objectKey(metadata) }),
  );
  return new Index(keys, (key) => [upstreamNamespace(key)]);
}

export function resolveUpstream(
  referrer: Referrer,
  key: string,
  _port: number | undefined,
  traffic: Traffic,
): Result<Target> {
  const { inputs, fetch } = referrer;
  const title = `Upstream ${key}`;
  const state = fetch.get(inputs.upstreamStates, key);
  if (!state) return failure('BackendNotFound', `${title} does not exist; create it or correct the name`);
  const [rejection] = state.rejections;
  if (rejection)
    return { problem: { reason: 'RefNotPermitted', cause: `${title} is not accepted`, nested: [rejection] } };

  const { service, appProtocol } = state;
  const upstream = upstreamKey({ kind: 'Upstream', object: key });

  const protocol = backendProtocol(traffic, appProtocol)?.protocol ?? 'http1';
  if (!service) return { value: { upstream, protocol } };

  const { value, problem } = resolveService(referrer, service.key, service.port, traffic, {
    upstream: key,
    appProtocol,
  });
  if (problem) return failure(problem.reason, `in ${title}, ${problem.cause}`);
  const wrapped = traffic === 'udp' ? fetch.get(inputs.store.Service, service.key) : undefined;
  if (!wrapped || !findPort(wrapped, service.port, 'TCP')) return { value: { upstream, protocol: value.protocol } };
  return { value: { upstream: upstreamKey({ kind: 'Upstream', object: key, transport: 'UDP' }), protocol } };
}

/** It reads nothing, so adding or removing an Upstream does not recompile the route. */
export function resolveAnyHost({ kind, namespace }: Referrer, ref: Reference, traffic: Traffic): Result<Target> {
  if (ref.namespace && ref.namespace !== namespace) {
    return failure('RefNotPermitted', `the name "*" picks only from the route's own namespace; remove namespace`);
  }
  if (kind === 'TCPRoute' || kind === 'UDPRoute') {
    return failure('UnsupportedProtocol', `the name "*" picks by host, which a ${kind} cannot see; name an Upstream`);
  }
  const protocol = traffic === 'grpc' ? 'http2' : 'http1';
  return { value: { upstream: anyHostKey(namespace), protocol } };
}

/** The status leaves out health and DNS results, because replicas may disagree on them. */
export function deriveUpstreamStatuses(graph: Graph, inputs: Inputs): Collection<DesiredStatus> {
  return graph.deriveMany('Upstream statuses', inputs.store.Upstream, ({ metadata }, fetch, key) => {
    const { rejections = [], service } = fetch.get(inputs.upstreamStates, key) ?? {};
    const referrer: Referrer = { kind: 'Upstream', namespace: metadata.namespace, inputs, fetch };
    const conditions = [
      conditionFor('Accepted', rejections, 'The Upstream is accepted'),
      resolvedRefs(serviceProblems(referrer, service)),
    ];
    const status = desiredStatus('Upstream', metadata, { shape: 'conditions', conditions });
    return [[statusKey('Upstream', key), status] as const];
  });
}

/** A port of either transport is accepted. Each route's own status reports whether the route can use it. */
function serviceProblems(referrer: Referrer, service: UpstreamState['service']): Problem[] {
  if (!service) return [];
  const { problem } = resolveService(referrer, service.key, service.port, 'tcp');
  return problem && resolveService(referrer, service.key, service.port, 'udp').problem
    ? [at(['service'], problem)]
    : [];
}

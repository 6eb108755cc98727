import { isLocalAddress } from '../../../base/addresses/local-addresses.ts';
import { anyHostKey, upstreamKey } from '../../../table/keys.ts';
import type { Target } from '../../../table/route.ts';
import type { Collection } from '../../engine/collection.ts';
import { Projected } from '../../engine/projected.ts';
import { objectKey, type Reference } from '../../resources/object.ts';
import { failure, type Result } from '../../resources/problem.ts';
import type { UpstreamObject } from '../../resources/upstream.ts';
import type { Referrer, UpstreamState } from '../inputs/inputs.ts';
import { dialect, type Traffic } from './app-protocol.ts';
import { findPort, resolveService } from './service-backend.ts';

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

export function resolveUpstream(
  referrer: Referrer,
  key: string,
  _port: number | undefined,
  traffic: Traffic,
): Result<Target> {
  const { inputs, fetch } = referrer;
  const title = `Upstream ${key}`;
  const outline = fetch.get(inputs.upstreamStates, key);
  if (!outline) return failure('BackendNotFound', `${title} does not exist; create it or correct the name`);
  const [rejection] = outline.rejections;
  if (rejection)
    return { problem: { reason: 'RefNotPermitted', cause: `${title} is not accepted`, nested: [rejection] } };

  const { service, appProtocol } = outline;
  const upstream = upstreamKey({ kind: 'Upstream', object: key });

  const protocol = dialect(traffic, appProtocol)?.protocol ?? 'http1';
  if (!service) return { value: { upstream, protocol } };

  const { value, problem } = resolveService(referrer, service.key, service.port, traffic, { upstream, appProtocol });
  if (problem) return failure(problem.reason, `in ${title}, ${problem.cause}`);
  const wrapped = traffic === 'udp' ? fetch.get(inputs.store.Service, service.key) : undefined;
  if (!wrapped || !findPort(wrapped, service.port, 'TCP')) return { value: { upstream, protocol: value.protocol } };
  return { value: { upstream: upstreamKey({ kind: 'Upstream', object: key, transport: 'UDP' }), protocol } };
}

/** It reads nothing, so Upstreams come and go without waking the route. */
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

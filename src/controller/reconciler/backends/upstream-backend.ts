import { isLocalAddress } from '../../../base/addresses/local-addresses.ts';
import { anyHostKey, upstreamKey } from '../../../table/keys.ts';
import type { Target } from '../../../table/route.ts';
import type { Collection } from '../../engine/collection.ts';
import { Projected } from '../../engine/projected.ts';
import { objectKey, type Reference } from '../../resources/object.ts';
import type { UpstreamObject } from '../../resources/upstream.ts';
import type { Referrer } from '../inputs.ts';
import { failure, type Problem, type Result } from '../status/problem.ts';
import { dialect, type Traffic } from './app-protocol.ts';
import { findPort, resolveService } from './service-backend.ts';

/** All that a route needs to know of an Upstream. It leaves the servers out, so changing them recompiles no route. */
export interface UpstreamOutline {
  /** `key` is the wrapped Service's in the store. */
  service?: { key: string; port: number };
  appProtocol?: string;
  rejections: Problem[];
}

export function outlineUpstreams(
  upstreams: Collection<UpstreamObject>,
  allowLocal: boolean,
): Collection<UpstreamOutline> {
  return new Projected(
    upstreams,
    ({ metadata: { namespace }, spec: { service, servers = [], appProtocol } }): UpstreamOutline => ({
      service: service && { key: objectKey({ namespace, name: service.name }), port: service.port },
      appProtocol,
      rejections: servers.flatMap(({ host }, index) => {
        if (allowLocal || !isLocalAddress(host)) return [];
        const message = `servers[${index}].host: ${host} is a loopback or link-local address; use another, or have Headgate run with --allow-local-upstreams`;
        return [{ reason: 'AddressNotPermitted', message }];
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
  const outline = fetch.get(inputs.upstreamOutlines, key);
  if (!outline) return failure('BackendNotFound', `${title} does not exist; create it or correct the name`);
  const [rejection] = outline.rejections;
  if (rejection) return failure('RefNotPermitted', `${title} is not accepted: ${rejection.message}`);

  const { service, appProtocol } = outline;
  const upstream = upstreamKey({ kind: 'Upstream', object: key });

  const protocol = dialect(traffic, appProtocol)?.protocol ?? 'http1';
  if (!service) return { value: { upstream, protocol } };

  const { value, problem } = resolveService(referrer, service.key, service.port, traffic, { upstream, appProtocol });
  if (problem) return failure(problem.reason, `in ${title}, ${problem.message}`);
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

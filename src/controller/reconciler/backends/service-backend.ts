import { upstreamKey } from '../../../table/keys.ts';
import type { Target } from '../../../table/route.ts';
import type { Service, ServicePort } from '../../resources/core.ts';
import { failure, type Problem, quote, type Result } from '../../resources/problem.ts';
import type { Referrer } from '../inputs/inputs.ts';
import { backendProtocol, type Traffic } from './app-protocol.ts';
import { coveringTlsTargets } from './policy-targets.ts';

/** An Upstream that wraps the Service: its key in the store, and its own `appProtocol`. */
interface Wrapper {
  upstream: string;
  appProtocol?: string;
}

/** Reads the Service but not its endpoints, which a later stage adds. */
export function resolveService(
  { kind, inputs, fetch }: Referrer,
  key: string,
  port: number | undefined,
  traffic: Traffic,
  wrapper?: Wrapper,
): Result<Target> {
  const title = `Service ${key}`;
  const service = fetch.get(inputs.store.Service, key);
  if (!service) return failure('BackendNotFound', `${title} does not exist; create it or correct the name`);
  if (service.spec.type === 'ExternalName' && !inputs.allowExternalName) return externalNameRefused(key);
  if (port === undefined) return failure('BackendNotFound', `a reference to ${title} needs a port; add one`);

  const transport = traffic === 'udp' ? 'UDP' : 'TCP';
  const servicePort = findPort(service, port, transport);
  if (!servicePort) return missingPort(title, service, port, transport);

  const appProtocol = wrapper?.appProtocol ?? servicePort.appProtocol;
  const selected = backendProtocol(traffic, appProtocol);
  const declared = (): string => `port ${port} of ${title} has appProtocol ${quote(appProtocol ?? '')}`;
  if (!selected) {
    return failure('UnsupportedProtocol', `${declared()}, which ${kind}s cannot speak; use http or kubernetes.io/h2c`);
  }
  const hasPolicy = (target: string): boolean => fetch.count(inputs.tlsPoliciesByTarget, target) > 0;
  const targets = coveringTlsTargets(wrapper?.upstream, { key, port: servicePort });
  if (selected.needsTls && !targets.some(hasPolicy)) {
    return failure('UnsupportedProtocol', `${declared()}, but nothing says how to verify it; add a BackendTLSPolicy`);
  }
  const upstream = upstreamKey({ kind: 'Service', object: key, port, transport });
  return { value: { upstream, protocol: selected.protocol } };
}

export function externalNameRefused(key: string): { problem: Problem } {
  const cause = `Service ${key} is of type ExternalName, which could lead to any host; use a Service with endpoints, or have Headgate run with --allow-external-name`;
  return failure('RefNotPermitted', cause);
}

/** An ExternalName Service need not list its ports. */
export function findPort({ spec }: Service, port: number, transport: string): ServicePort | undefined {
  const listed = spec.ports?.find((each) => each.port === port && each.protocol === transport);
  return listed ?? (spec.type === 'ExternalName' ? { port, protocol: transport } : undefined);
}

function missingPort(title: string, { spec }: Service, port: number, transport: string): Result<Target> {
  const other = spec.ports?.find((each) => each.port === port);
  if (other) {
    const cause = `port ${port} of ${title} is ${other.protocol}; name a ${transport} port`;
    return failure('UnsupportedProtocol', cause);
  }
  const ports = (spec.ports ?? []).filter(({ protocol }) => protocol === transport).map((each) => each.port);
  const fix = ports.length > 0 ? `use ${ports.join(' or ')}` : 'add it to the Service';
  return failure('BackendNotFound', `${title} has no port ${port}; ${fix}`);
}

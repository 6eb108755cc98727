import type { Target } from '../../../table/route.ts';

/** What a kind of route sends to its backends. */
export type Traffic = 'http' | 'grpc' | 'tcp' | 'udp';

interface AppProtocol {
  /** If absent, the kind of route decides. */
  version?: Target['protocol'];
  needsTls?: true;
}

/** Kubernetes' standard names, and the plain ones in common use. */
const APP_PROTOCOLS: ReadonlyMap<string, AppProtocol> = new Map<string, AppProtocol>([
  ['tcp', {}],
  ['http', {}],
  ['https', { needsTls: true }],
  ['http2', { version: 'http2' }],
  ['h2c', { version: 'http2' }],
  ['grpc', { version: 'http2' }],
  ['kubernetes.io/h2c', { version: 'http2' }],
  ['kubernetes.io/ws', { version: 'http1' }],
  ['kubernetes.io/wss', { version: 'http1', needsTls: true }],
]);

/** How to send `traffic` to a port with this `appProtocol`. Gives nothing if the two are incompatible. */
export function backendProtocol(
  traffic: Traffic,
  appProtocol: string | undefined,
): { protocol: Target['protocol']; needsTls: boolean } | undefined {
  // A route that only copies bytes carries any protocol.
  const known =
    appProtocol && (traffic === 'http' || traffic === 'grpc') ? APP_PROTOCOLS.get(appProtocol.toLowerCase()) : {};
  if (!known || (traffic === 'grpc' && known.version === 'http1')) return undefined;
  return { protocol: known.version ?? (traffic === 'grpc' ? 'http2' : 'http1'), needsTls: known.needsTls === true };
}

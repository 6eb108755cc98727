import { closedListenerKey } from '../../../table/keys.ts';
import type { Listener } from '../../../table/listener.ts';
import type { PlannedListener } from '../gateways/plans.ts';
import { isServable, isServableWithKeyPair } from '../listeners/listener.ts';

export type TableEntry = [key: string, listener: Listener];

/** What every entry of a Gateway has in common. */
export type GatewayFields = Pick<Listener, 'gateway' | 'backendIdentity' | 'settings'>;

/** An invalid listener keeps its hostname, so that its clients never reach a wider listener's routes. */
export function tableEntry(
  listener: PlannedListener,
  bindPort: number,
  { gateway, backendIdentity, settings }: GatewayFields,
): TableEntry | undefined {
  const { key, name, protocol, port, hostname, tls, filters } = listener;
  if (!protocol) return undefined;
  const base = { gateway, name, protocol: protocol.name, port, bindPort, hostname, settings };
  if (isServable(listener)) return [key, { ...base, tls, filters, backendIdentity }];
  if (protocol.firstBytes === 'handshake') {
    const withLastGood = tls?.mode === 'terminate' && isServableWithKeyPair(listener) ? tls : undefined;
    // Connections that are already open still reach its routes, so its filters stay.
    return [key, { ...base, tls: { mode: 'refuse', withLastGood }, filters, backendIdentity }];
  }
  return protocol.firstBytes === 'request' ? [closedListenerKey(key), base] : undefined;
}

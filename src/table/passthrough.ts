import type { GuardLookup } from './guard-bypass.ts';
import type { Listener } from './listener.ts';
import type { RouteIndex } from './route-index.ts';

/**
 * Whether a connection for `serverName` is decrypted although an Ingress of `namespace` asks for `ssl-passthrough`.
 * Relaying it would bypass whatever may guard the host: the listener's validation of clients, a route among `routes`
 * that names it, or a Script.
 */
export function declinesPassthrough(
  { tls }: Listener,
  serverName: string,
  namespace: string | undefined,
  routes: RouteIndex<unknown> | undefined,
  lookup: Pick<GuardLookup, 'hostScripts'>,
): boolean {
  if (tls?.mode !== 'terminate' || tls.clientValidation) return true;
  // An Ingress's own paths are decoded, and do not count.
  if (routes?.hasUndecoded(serverName)) return true;
  return namespace !== undefined && lookup.hostScripts(namespace, serverName).length > 0;
}

// A question names no client and no flags of a running proxy, so both are assumed, for each Gateway.
import { canonicalAddress } from '../../base/addresses/address.ts';
import { CidrSet } from '../../base/addresses/cidr-set.ts';
import type { Sender } from '../../table/forwarded.ts';
import { clientSettingsOf, type ListenerSettings } from '../../table/listener-settings.ts';

const LOOPBACK = '127.0.0.1';

export type AssumedClient = Omit<Sender, 'scheme'>;

/**
 * The client is on loopback, and trusted only if the Gateway lists it. `viaProxy` makes it one of the Gateway's trusted
 * proxies, and assumes `--trusted-proxies` and `--trust-forwarded-host` for whatever the Gateway leaves unset.
 */
export function assumeClient(settings: ListenerSettings | undefined, viaProxy = false): AssumedClient {
  const flags = { trustedProxies: viaProxy ? [LOOPBACK] : [], trustForwardedHost: viaProxy, proxyProtocol: [] };
  const { trustedProxies, trustForwardedHost = false } = clientSettingsOf(settings, flags);
  const proxies = new CidrSet(trustedProxies);
  const listed = viaProxy && !proxies.has(LOOPBACK) ? trustedProxies[0]?.split('/')[0] : undefined;
  const clientAddress = (listed && canonicalAddress(listed)) ?? LOOPBACK;
  return { clientAddress, trustedProxies: proxies.has(clientAddress) ? proxies : undefined, trustForwardedHost };
}

export function describeClient({ clientAddress, trustedProxies }: AssumedClient): string {
  return `${trustedProxies ? 'a trusted proxy' : 'an untrusted client'} at ${clientAddress}`;
}

import { CidrSet } from '../../base/addresses/cidr-set.ts';

/** Who may speak for a client, as lists of networks. By default nobody may. */
export interface TrustSettings {
  /** Their `X-Forwarded-For` is believed. */
  proxies?: readonly string[];
  /** Their connections must begin with a PROXY protocol header. */
  proxyProtocol?: readonly string[];
}

export type Trust = Readonly<Record<keyof TrustSettings, CidrSet>>;

export function createTrust({ proxies, proxyProtocol }: TrustSettings = {}): Trust {
  return { proxies: new CidrSet(proxies), proxyProtocol: new CidrSet(proxyProtocol) };
}

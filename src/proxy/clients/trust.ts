import { Ranges } from './ranges.ts';

/** Who may speak for a client, as lists of networks. By default nobody may. */
export interface TrustSettings {
  /** Their `X-Forwarded-For` is believed. */
  proxies?: readonly string[];
  /** Their connections must begin with a PROXY protocol header. */
  proxyProtocol?: readonly string[];
}

export type Trust = Readonly<Record<keyof TrustSettings, Ranges>>;

export function createTrust({ proxies, proxyProtocol }: TrustSettings = {}): Trust {
  return { proxies: new Ranges(proxies), proxyProtocol: new Ranges(proxyProtocol) };
}

import type { Fault } from 'headgate/plugin';
import { CidrSet, parseSubnet, type Subnet } from '../../base/addresses/cidr-set.ts';

const IPV4_MAPPED_PREFIX = 0xffffn;

/** Parses a client's address, and treats `::ffff:1.2.3.4` as the IPv4 address `1.2.3.4`. */
export function parseUnmapped(text: string): Subnet | undefined {
  const network = parseSubnet(text);
  if (network?.family !== 6 || network.address >> 32n !== IPV4_MAPPED_PREFIX) return network;
  const { address, hostBits } = network;
  return hostBits > 32n ? undefined : { family: 4, address: BigInt.asUintN(32, address), hostBits };
}

/**
 * In a config, `::1.2.3.4` also means `1.2.3.4`. For a client it must not: that is how the IPv6 address `::102:304` is
 * printed.
 */
function parseConfigured(text: string): Subnet | undefined {
  return parseUnmapped(text.replace(/^::(?=\d+\.)/, '::ffff:'));
}

export function checkNetworks(field: string, texts: readonly string[] = []): Fault[] {
  const message = 'must be an IP address or a range, such as 192.0.2.0/24 or 2001:db8::/32';
  return texts.flatMap((text, index) => (parseConfigured(text) ? [] : [{ field: `${field}[${index}]`, message }]));
}

export function networkSet(texts: readonly string[] = []): CidrSet {
  return new CidrSet(texts.flatMap((text) => parseConfigured(text) ?? []));
}

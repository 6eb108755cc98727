import { BlockList, isIP } from 'node:net';

/** Connecting to an unspecified address reaches the host itself. */
const LOCAL_IPV4: readonly [network: string, bits: number][] = [
  ['0.0.0.0', 8],
  ['127.0.0.0', 8],
  ['169.254.0.0', 16],
];

/** The IPv6 prefixes that carry an IPv4 address: compatible (which covers `::` and `::1`), mapped, and NAT64. */
const IPV4_CARRIERS = ['::', '::ffff:', '64:ff9b::'];

/** Every endpoint is tested, and a BlockList is slow. These networks end at a dot, and `isIP` allows one spelling. */
const LOCAL_IPV4_PREFIXES = LOCAL_IPV4.map(([network, bits]) => `${network.split('.', bits / 8).join('.')}.`);

function localIPv6Ranges(): BlockList {
  const ranges = new BlockList();
  for (const [network, bits] of LOCAL_IPV4) {
    for (const prefix of IPV4_CARRIERS) ranges.addSubnet(`${prefix}${network}`, 96 + bits, 'ipv6');
  }
  ranges.addSubnet('fe80::', 10, 'ipv6');
  // EC2's metadata service, which is link-local in IPv4 but not in IPv6.
  ranges.addAddress('fd00:ec2::254', 'ipv6');
  return ranges;
}

const LOCAL_IPV6 = localIPv6Ranges();

/** Whether `host` is a loopback, link-local or unspecified IP address. A name is not: ask of its addresses. */
export function isLocalAddress(host: string): boolean {
  const family = isIP(host);
  if (family === 0) return false;
  if (family === 4) return LOCAL_IPV4_PREFIXES.some((prefix) => host.startsWith(prefix));
  // Only a link-local address needs a zone.
  return host.includes('%') || LOCAL_IPV6.check(host, 'ipv6');
}

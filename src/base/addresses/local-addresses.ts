import { isIP } from 'node:net';
import { CidrSet } from './cidr-set.ts';

/** Connecting to an unspecified address reaches the host itself. */
const LOCAL_IPV4: readonly [network: string, bits: number][] = [
  ['0.0.0.0', 8],
  ['127.0.0.0', 8],
  ['169.254.0.0', 16],
];

/** The IPv6 prefixes that embed an IPv4 address: compatible (which covers `::` and `::1`), mapped, and NAT64. */
const IPV4_EMBEDDINGS = ['::', '::ffff:', '64:ff9b::'];

const LOCAL = new CidrSet([
  ...LOCAL_IPV4.map(([network, bits]) => `${network}/${bits}`),
  ...IPV4_EMBEDDINGS.flatMap((prefix) => LOCAL_IPV4.map(([network, bits]) => `${prefix}${network}/${96 + bits}`)),
  'fe80::/10',
  // EC2's metadata service, which is link-local in IPv4 but not in IPv6.
  'fd00:ec2::254',
]);

/** Whether `host` is a loopback, link-local or unspecified IP address. False for a name: check its addresses. */
export function isLocalAddress(host: string): boolean {
  // Only a link-local address needs a zone.
  return host.includes('%') ? isIP(host) !== 0 : LOCAL.has(host);
}

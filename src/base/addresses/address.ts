import { isIP, SocketAddress } from 'node:net';

const MAPPED_IPV4 = '::ffff:';

/** An IPv4 client of a dual-stack socket, as IPv4. */
export function plainAddress(address: string): string {
  return address.startsWith(MAPPED_IPV4) && address.includes('.') ? address.slice(MAPPED_IPV4.length) : address;
}

/** The canonical form of an address, for use as a key. `undefined` if the text is not an address. */
export function canonicalAddress(text: string): string | undefined {
  const family = isIP(text);
  if (family === 4) return text;
  if (family === 0 || text.includes('%')) return undefined;
  return plainAddress(new SocketAddress({ address: text, family: 'ipv6' }).address);
}

import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

const DOT = 0x2e;
const ZERO = 0x30;

/** An address and the size of its network. A single address has no host bits. */
export interface Subnet {
  family: 4 | 6;
  address: bigint;
  hostBits: bigint;
}

/** Parses an address, or a network such as `10.0.0.0/8`. An IPv6 zone is ignored. */
export function parseSubnet(text: string): Subnet | undefined {
  if (!text.includes('/')) return parseAddress(text);
  const [, host = '', prefix] = /^([^/]+)\/(\d{1,3})$/.exec(text) ?? [undefined, text];
  const single = parseAddress(host);
  if (!single || prefix === undefined) return single;
  const hostBits = (single.family === 4 ? 32 : 128) - Number(prefix);
  return hostBits < 0 ? undefined : { ...single, hostBits: BigInt(hostBits) };
}

/** `isIP` decides what is valid, because ipaddr.js also accepts forms such as `010.1`. */
function parseAddress(text: string): Subnet | undefined {
  const family = isIP(text);
  if (family === 0) return undefined;
  if (family === 4) return { family, address: BigInt(ipv4Number(text)), hostBits: 0n };
  // ipaddr.js reads `::1.2.3.4` as `::ffff:1.2.3.4`. With a leading zero, it reads the address as written.
  const { parts } = ipaddr.IPv6.parse(text.replace(/%.*/, '').replace(/^::(?=\d+\.)/, '0::'));
  return { family: 6, address: parts.reduce((sum, part) => (sum << 16n) | BigInt(part), 0n), hostBits: 0n };
}

/** A loop over the characters, because this runs for every request and `split` is several times slower. */
function ipv4Number(text: string): number {
  let address = 0;
  let octet = 0;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code === DOT) address = (address + octet) * 256;
    octet = code === DOT ? 0 : octet * 10 + code - ZERO;
  }
  return address + octet;
}

/**
 * A set of networks. IPv4 and IPv6 are separate: `::ffff:10.0.0.1` is not in `10.0.0.0/8`.
 * A lookup costs one step for each prefix length in use, where `net.BlockList` costs one for each network.
 */
export class CidrSet {
  /** The network numbers, by family and then by the number of host bits. */
  readonly #networks = { 4: new Map<bigint, Set<bigint>>(), 6: new Map<bigint, Set<bigint>>() };
  readonly #empty: boolean;

  /** Throws for a string that is not an address or a network, or that has a zone. */
  constructor(ranges: readonly (string | Subnet)[] = []) {
    this.#empty = ranges.length === 0;
    for (const range of ranges) {
      const { family, address, hostBits } = typeof range === 'string' ? requireNetwork(range) : range;
      const bySize = this.#networks[family];
      bySize.set(hostBits, (bySize.get(hostBits) ?? new Set<bigint>()).add(address >> hostBits));
    }
  }

  /** False for text that is not an address. */
  has(address: string): boolean {
    if (this.#empty) return false;
    const parsed = parseAddress(address);
    return parsed !== undefined && this.hasParsed(parsed);
  }

  hasParsed({ family, address }: Subnet): boolean {
    for (const [hostBits, numbers] of this.#networks[family]) if (numbers.has(address >> hostBits)) return true;
    return false;
  }
}

function requireNetwork(text: string): Subnet {
  const network = text.includes('%') ? undefined : parseSubnet(text);
  if (!network) throw new Error(`"${text}" is neither an IP address nor a network`);
  return network;
}

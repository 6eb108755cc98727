import { BlockList, isIP } from 'node:net';

/** A set of networks. An IPv4 address is only ever in an IPv4 one. */
export class CidrSet {
  readonly #ipv4 = new BlockList();
  readonly #ipv6 = new BlockList();
  readonly #empty: boolean;

  /** Each is an address, or a network such as `10.0.0.0/8`. Throws on anything else. */
  constructor(ranges: readonly string[] = []) {
    this.#empty = ranges.length === 0;
    for (const range of ranges) {
      const [, address = '', prefix] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(range) ?? [];
      const family = isIP(address);
      const width = family === 4 ? 32 : 128;
      const bits = Number(prefix ?? width);
      if (family === 0 || bits > width) throw new Error(`"${range}" is neither an IP address nor a network`);
      if (family === 4) this.#ipv4.addSubnet(address, bits, 'ipv4');
      else this.#ipv6.addSubnet(address, bits, 'ipv6');
    }
  }

  has(address: string): boolean {
    if (this.#empty) return false;
    return address.includes(':') ? this.#ipv6.check(address, 'ipv6') : this.#ipv4.check(address, 'ipv4');
  }
}

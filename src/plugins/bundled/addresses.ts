import { isIP } from 'node:net';
import type { Fault } from 'headgate/plugin';
import ipaddr from 'ipaddr.js';

/** A single address has no host bits. */
export interface Network {
  family: 4 | 6;
  /** With the host bits shifted out. */
  value: bigint;
  hostBits: bigint;
}

/** An IPv4 address in IPv6 form is that IPv4 address. Node's check comes first: ipaddr.js would read `010.1` too. */
export function parseNetwork(text: string): Network | undefined {
  const [, host = '', prefix] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const written = isIP(host);
  if (written === 0) return undefined;
  const address = ipaddr.process(host.replace(/%.*/, ''));
  const bytes = Buffer.from(address.toByteArray());
  const hostBits = prefix === undefined ? 0 : (written === 4 ? 32 : 128) - Number(prefix);
  if (hostBits < 0 || hostBits > bytes.length * 8) return undefined;
  const value = BigInt(`0x${bytes.toString('hex')}`) >> BigInt(hostBits);
  return { family: bytes.length === 4 ? 4 : 6, value, hostBits: BigInt(hostBits) };
}

export function checkNetworks(field: string, texts: readonly string[] = []): Fault[] {
  const message = 'must be an IP address or a range, such as 192.0.2.0/24 or 2001:db8::/32';
  return texts.flatMap((text, index) => (parseNetwork(text) ? [] : [{ field: `${field}[${index}]`, message }]));
}

/** A look-up costs one step for each prefix length in use, however many ranges there are. */
export class Networks {
  readonly #byHostBits = { 4: new Map<bigint, Set<bigint>>(), 6: new Map<bigint, Set<bigint>>() };

  constructor(texts: readonly string[] = []) {
    for (const { family, value, hostBits } of texts.flatMap((text) => parseNetwork(text) ?? [])) {
      const sizes = this.#byHostBits[family];
      sizes.set(hostBits, (sizes.get(hostBits) ?? new Set<bigint>()).add(value));
    }
  }

  has({ family, value }: Network): boolean {
    for (const [hostBits, values] of this.#byHostBits[family]) if (values.has(value >> hostBits)) return true;
    return false;
  }
}

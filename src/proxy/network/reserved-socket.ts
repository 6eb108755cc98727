import { networkInterfaces } from 'node:os';
import type { ReservedSocket } from '../settings/settings.ts';

function unmapped(address: string): string {
  return address.replace(/^::ffff:(?=\d+\.)|%.*$/g, '');
}

/**
 * Whether a connection to the reserved port ended at the reserved socket. `peer` is the kernel's word on where it
 * went, so that no DNS name and no other spelling of an address, such as 0.0.0.0, gets by.
 */
export function isReserved({ address }: ReservedSocket, peer: string | undefined): boolean {
  if (peer === undefined) return true;
  const [bound, reached] = [unmapped(address), unmapped(peer)];
  if (bound !== '0.0.0.0' && bound !== '::') return reached === bound;
  if (reached.startsWith('127.')) return true;
  return Object.values(networkInterfaces()).some((entries) => entries?.some((own) => own.address === reached));
}

// What a Filter's own calls and connections share: the addresses that they may reach, and how they verify a server.
import { isIP } from 'node:net';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { isLocalAddress } from '../../../base/addresses/local-addresses.ts';
import type { Account } from '../../memory/account.ts';
import type { Lookup } from '../../network/dns.ts';
import type { Network } from '../../network/network.ts';
import type { ConnectionPool } from '../../upstreams/connection-pool.ts';
import { type Subrequest, type SubrequestResult, sendSubrequest } from '../../upstreams/subrequest.ts';

export const DEFAULT_TIMEOUT = 4_000;
export const MAX_ADDRESSES_TRIED = 3;

interface AllowedAddresses {
  addresses: string[];
  /** In seconds. */
  ttl: number;
  /** What to report if there is no address. */
  problem: string;
}

/** Connect to these addresses and not to the name, which prevents DNS rebinding. It rejects if the lookup fails. */
export async function resolveAllowed(host: string, lookup: Lookup, { settings }: Network): Promise<AllowedAddresses> {
  const { addresses, ttl } = isIP(host) ? { addresses: [host], ttl: Number.POSITIVE_INFINITY } : await lookup(host);
  return {
    addresses: settings.allowLocal ? addresses : addresses.filter((address) => !isLocalAddress(address)),
    ttl,
    problem: addresses[0]
      ? `${addresses[0]} is a loopback or link-local address, which needs --allow-local-upstreams`
      : `${host} has no address`,
  };
}

export function verifyingTls(host: string, ca: string | undefined, { systemTrust }: Network): ConnectionOptions {
  return {
    servername: isIP(host) ? undefined : host.replace(/\.$/, ''),
    secureContext: ca ? createSecureContext({ ca }) : systemTrust.context(),
    rejectUnauthorized: true,
  };
}

/** Sends the server name, and accepts any certificate. */
export function trustingTls(host: string, network: Network): ConnectionOptions {
  return { ...verifyingTls(host, undefined, network), rejectUnauthorized: false };
}

/** Goes on to the next address only if nothing was sent to the last. */
export async function sendToFirstReachable(
  pools: readonly ConnectionPool[],
  subrequest: Subrequest,
  account: Account,
  idempotent: boolean,
): Promise<SubrequestResult> {
  let result: SubrequestResult = { failure: { cause: 'dns_error', detail: 'there is no address' }, progress: 'unsent' };
  for (const pool of pools.slice(0, MAX_ADDRESSES_TRIED)) {
    result = await sendSubrequest(pool, 'http1', subrequest, account, idempotent);
    if (!result.failure || result.progress !== 'unsent') break;
  }
  return result;
}

export function withDnsTimeout<T>(limit: number, resolving: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('the name was not resolved in time')), limit);
    resolving.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

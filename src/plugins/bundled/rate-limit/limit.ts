// What every version shares: the config of a limit, and who counts as one client.
import type { Fault, Reply } from 'headgate/plugin';
import { checkNetworks, networkSet, parseUnmapped } from '../addresses.ts';
import { checkDuration, checkHeaderName, faultIf, listOf, milliseconds, TEXT } from '../config.ts';
import { refusal } from '../refusal.ts';
import type { Rate } from './token-buckets.ts';

export interface Limit {
  limit: number;
  period: string;
  burst?: number;
  header?: string;
  ipv6Prefix: number;
  exempt?: string[];
  maxKeys: number;
}

const COUNT = { type: 'integer', minimum: 1, maximum: 1_000_000 };
const LONGEST_FILL = milliseconds('744h');

export const LIMIT_FIELDS = {
  limit: COUNT,
  period: { ...TEXT, default: '1s' },
  burst: COUNT,
  header: TEXT,
  ipv6Prefix: { type: 'integer', minimum: 1, maximum: 128, default: 64 },
  exempt: listOf(TEXT, 10_000),
  maxKeys: { ...COUNT, default: 50_000 },
};

export function checkLimit({ limit, period, burst = limit, header, exempt }: Limit): Fault[] {
  return [
    ...checkDuration('period', period, '100ms', '24h'),
    ...faultIf((burst * milliseconds(period)) / limit > LONGEST_FILL, 'burst', 'takes over 31 days to earn; lower it'),
    ...checkKeyHeader('header', header),
    ...checkNetworks('exempt', exempt),
  ];
}

export function checkKeyHeader(field: string, name: string | undefined): Fault[] {
  return name?.toLowerCase() === 'host' ? [] : checkHeaderName(field, name);
}

export function rateOf({ limit, period, burst = limit }: Limit): Rate {
  return { interval: BigInt(Math.ceil((milliseconds(period) * 1e6) / limit)), burst };
}

/** Maps a client's address to its key, or to nothing if it is exempt. */
export function addressKeys({
  exempt,
  ipv6Prefix,
}: Pick<Limit, 'exempt' | 'ipv6Prefix'>): (address: string) => string | undefined {
  const exempted = networkSet(exempt);
  const hostBits = BigInt(128 - ipv6Prefix);
  return (address) => {
    const client = parseUnmapped(address);
    if (client && exempted.hasParsed(client)) return undefined;
    return client?.family === 6 ? `ipv6 ${client.address >> hostBits}` : `ipv4 ${client && Number(client.address)}`;
  };
}

export function wholeSeconds(nanoseconds: bigint): number {
  return Math.ceil(Number(nanoseconds) / 1e9);
}

/** `wait` is in nanoseconds. */
export function tooManyRequests(wait: bigint, status = 429): Reply {
  return refusal(status, undefined, { 'retry-after': String(wholeSeconds(wait)) });
}

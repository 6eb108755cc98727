import type { PluginFactory, Request } from 'headgate/plugin';
import { checkNetworks, networkSet, parseUnmapped } from '../../addresses.ts';
import { checkDuration, checkHeaderName, faultIf, listOf, mapping, milliseconds, TEXT } from '../../config.ts';
import { refusal } from '../../refusal.ts';
import { TokenBuckets } from './token-buckets.ts';

interface Config {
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

export default (() => ({
  filter: {
    schema: mapping(
      {
        limit: COUNT,
        period: { ...TEXT, default: '1s' },
        burst: COUNT,
        header: TEXT,
        ipv6Prefix: { type: 'integer', minimum: 1, maximum: 128, default: 64 },
        exempt: listOf(TEXT, 10_000),
        maxKeys: { ...COUNT, default: 50_000 },
      },
      'limit',
    ),
    check: ({ limit, period, burst = limit, header, exempt }) => [
      ...checkDuration('period', period, '100ms', '24h'),
      ...faultIf(
        (burst * milliseconds(period)) / limit > LONGEST_FILL,
        'burst',
        'takes over 31 days to earn; lower it',
      ),
      ...(header?.toLowerCase() === 'host' ? [] : checkHeaderName('header', header)),
      ...checkNetworks('exempt', exempt),
    ],
    memory: ({ maxKeys }) => TokenBuckets.bytesFor(maxKeys),
    create({ limit, period, burst = limit, header, ipv6Prefix, exempt }, { memory }) {
      const interval = BigInt(Math.ceil((milliseconds(period) * 1e6) / limit));
      const buckets = new TokenBuckets(memory, { interval, burst });
      const exempted = networkSet(exempt);
      const hostBits = BigInt(128 - ipv6Prefix);

      function keyOf(request: Request): string | undefined {
        const client = parseUnmapped(request.clientAddress);
        if (client && exempted.hasParsed(client)) return undefined;
        // A request without the header is limited by address. The prefixes keep a header value from colliding with an
        // address.
        const value = header && request.headers.get(header);
        if (value) return `header ${value}`;
        return client?.family === 6 ? `ipv6 ${client.address >> hostBits}` : `ipv4 ${client?.address}`;
      }

      return {
        onRequest(request) {
          const key = keyOf(request);
          const wait = key === undefined ? 0n : buckets.take(key);
          if (wait === 0n) return undefined;
          return refusal(429, undefined, { 'retry-after': String(Math.ceil(Number(wait) / 1e9)) });
        },
      };
    },
  },
})) satisfies PluginFactory<Config>;

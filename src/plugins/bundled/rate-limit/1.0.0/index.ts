import type { PluginFactory } from 'headgate/plugin';
import { mapping } from '../../config.ts';
import { memoize } from '../../memoize.ts';
import { addressKeys, checkLimit, LIMIT_FIELDS, type Limit, rateOf, tooManyRequests } from '../limit.ts';
import { TokenBuckets } from '../token-buckets.ts';

export default (() => ({
  filter: {
    schema: mapping(LIMIT_FIELDS, 'limit'),
    check: checkLimit,
    memory: ({ maxKeys }) => TokenBuckets.bytesFor(maxKeys),
    create(config, { memory }) {
      const { header } = config;
      const buckets = new TokenBuckets(memory, rateOf(config));
      const keyOfAddress = memoize(addressKeys(config));
      return {
        onRequest(request) {
          const address = keyOfAddress(request.clientAddress);
          if (address === undefined) return undefined;
          // A request without the header is limited by address. The prefixes keep a header value from colliding with an
          // address.
          const value = header && request.headers.get(header);
          const wait = buckets.take(value ? `header ${value}` : address);
          return wait === 0n ? undefined : tooManyRequests(wait);
        },
      };
    },
  },
})) satisfies PluginFactory<Limit>;

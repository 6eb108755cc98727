import type { PluginFactory, Request, Verdict } from 'headgate/plugin';
import { faultIf, listOf, mapping, milliseconds, TEXT } from '../../config.ts';
import { LIMIT_STATUS, refusal } from '../../refusal.ts';
import { checkLimit, LIMIT_FIELDS, rateOf, tooManyRequests } from '../limit.ts';
import { TokenBuckets } from '../token-buckets.ts';
import { checkKeyBy, type KeyConfig, requestKeys } from './keys.ts';
import { policyHeader, type Quota, quotaHeader, quotaOf } from './quota.ts';
import { checkStore, checkStoreSecrets, STORE_SCHEMA, type StoreConfig, storeSecrets } from './store-config.ts';

interface Config extends KeyConfig {
  status: number;
  responseHeaders: boolean;
  policyName?: string;
  store?: StoreConfig;
}

const POLICY_NAME = /^[\w.-]{1,64}$/;
const UNAVAILABLE = refusal(503, 'the rate limit could not be checked', { 'retry-after': '1' });

/** A request may wait for a connection, its sign-in and its probe, and then for its own command. */
function longestWait({ connectTimeout, timeout }: StoreConfig): number {
  return milliseconds(connectTimeout) + 3 * milliseconds(timeout);
}

export default (() => ({
  filter: {
    schema: mapping(
      {
        ...LIMIT_FIELDS,
        keyBy: listOf(TEXT, 8),
        status: LIMIT_STATUS,
        responseHeaders: { type: 'boolean', default: true },
        policyName: TEXT,
        store: STORE_SCHEMA,
      },
      'limit',
    ),
    check: (config) => [
      ...checkLimit(config),
      ...checkKeyBy(config),
      ...faultIf(
        config.policyName && !POLICY_NAME.test(config.policyName),
        'policyName',
        'must be up to 64 letters, digits, "-", "_" and "."',
      ),
      ...(config.store ? checkStore(config.store) : []),
    ],
    secrets: ({ store }) => (store ? storeSecrets(store) : []),
    checkSecrets: ({ store }, read) => store && checkStoreSecrets(store, read),
    memory: ({ maxKeys }) => TokenBuckets.bytesFor(maxKeys),
    async create(config, context) {
      const rate = rateOf(config);
      const buckets = new TokenBuckets(context.memory, rate);
      const keyOf = requestKeys(config);
      // Clients see it, so the default names nothing in the cluster.
      const { policyName = `${config.limit}-per-${config.period}` } = config;
      const policy = policyHeader(policyName, config);
      const refuses = config.store?.onFailure === 'Refuse';
      const store = config.store && new (await import('./store.ts')).Store(config.store, rate, context);

      function decide(request: Request<Quota>, debt: bigint): Verdict {
        const quota = quotaOf(debt, rate);
        if (config.responseHeaders) request.state = quota;
        return quota.admitted ? undefined : tooManyRequests(quota.nextToken, config.status);
      }

      return {
        timeoutMs: config.store && longestWait(config.store) + 5_000,
        onRequest(request) {
          const key = keyOf(request);
          if (key === undefined) return undefined;
          if (!store) return decide(request, buckets.charge(key));
          return store.charge(key).then((debt) => {
            return debt === undefined && refuses ? UNAVAILABLE : decide(request, debt ?? buckets.charge(key));
          });
        },
        // This sees the filter's own refusal too. The headers are lists, so each of several limits adds its item.
        onResponse({ headers }, { state }) {
          if (!state) return;
          headers.append('RateLimit-Policy', policy);
          headers.append('RateLimit', quotaHeader(policyName, state));
        },
        dispose: () => store?.close(),
      };
    },
  },
})) satisfies PluginFactory<Config, Quota>;

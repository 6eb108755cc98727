import type { PluginFactory } from 'headgate/plugin';
import { checkNetworks } from '../../addresses.ts';
import { mapping } from '../../config.ts';
import { addressKeys, LIMIT_FIELDS } from '../../rate-limit/limit.ts';
import { LIMIT_STATUS, refusal } from '../../refusal.ts';
import { COUNTS_BYTES, EPOCH_MS, RequestCounts } from './counts.ts';

interface Config {
  limit: number;
  status: number;
  exempt?: string[];
  ipv6Prefix: number;
}

const { limit, exempt, ipv6Prefix } = LIMIT_FIELDS;

export default (() => ({
  filter: {
    schema: mapping({ limit, status: LIMIT_STATUS, exempt, ipv6Prefix }, 'limit'),
    check: (config) => checkNetworks('exempt', config.exempt),
    memory: () => COUNTS_BYTES,
    create(config, { memory }) {
      const counts = new RequestCounts(memory, config.limit);
      const keyOf = addressKeys(config);
      const refused = refusal(config.status, 'too many requests are in progress');
      const renewal = setInterval(() => counts.renew(), EPOCH_MS).unref();
      return {
        onRequest({ clientAddress, signal }) {
          const key = keyOf(clientAddress);
          if (key === undefined || signal.aborted) return undefined;
          const hold = counts.take(key);
          if (!hold) return refused;
          signal.addEventListener('abort', () => counts.release(hold));
          return undefined;
        },
        dispose: () => clearInterval(renewal),
      };
    },
  },
})) satisfies PluginFactory<Config>;

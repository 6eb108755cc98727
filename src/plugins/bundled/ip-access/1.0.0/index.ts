import type { PluginFactory } from 'headgate/plugin';
import { checkNetworks, Networks, parseNetwork } from '../../addresses.ts';
import { faultIf, listOf, mapping, TEXT } from '../../config.ts';
import { refusal } from '../../refusal.ts';

interface Config {
  allow?: string[];
  deny?: string[];
}

const FORBIDDEN = refusal(403);

export default (() => ({
  filter: {
    schema: mapping({ allow: listOf(TEXT, 10_000), deny: listOf(TEXT, 10_000) }),
    check: ({ allow, deny }) => [
      ...faultIf(!allow && !deny, undefined, 'needs allow, deny or both'),
      ...checkNetworks('allow', allow),
      ...checkNetworks('deny', deny),
    ],
    create(config) {
      const allowed = config.allow && new Networks(config.allow);
      const denied = new Networks(config.deny);
      return {
        onRequest({ clientAddress }) {
          const client = parseNetwork(clientAddress);
          return client && !denied.has(client) && (allowed?.has(client) ?? true) ? undefined : FORBIDDEN;
        },
      };
    },
  },
})) satisfies PluginFactory<Config>;

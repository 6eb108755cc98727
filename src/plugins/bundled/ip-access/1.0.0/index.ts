import type { PluginFactory } from 'headgate/plugin';
import { checkNetworks, networkSet, parseUnmapped } from '../../addresses.ts';
import { faultIf, listOf, mapping, TEXT } from '../../config.ts';
import { memoize } from '../../memoize.ts';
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
      const allowed = config.allow && networkSet(config.allow);
      const denied = networkSet(config.deny);
      const admits = memoize((address) => {
        const client = parseUnmapped(address);
        return client !== undefined && !denied.hasParsed(client) && (allowed?.hasParsed(client) ?? true);
      });
      return { onRequest: ({ clientAddress }) => (admits(clientAddress) ? undefined : FORBIDDEN) };
    },
  },
})) satisfies PluginFactory<Config>;

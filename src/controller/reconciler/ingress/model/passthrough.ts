// No guard can see the requests of a connection that is not decrypted. So a host that has one is not passed through.
import type { Filter } from '../../../../table/filter.ts';
import { routeKey } from '../../../../table/keys.ts';
import type { Listener } from '../../../../table/listener.ts';
import type { TlsHost } from '../../../../table/tls-host.ts';
import type { IngressOptions } from '../../../resources/ingress.ts';
import { filtersOfListener } from '../../listeners/listener-filters.ts';
import { guardsAmong } from '../settings/annotations.ts';
import type { IngressConfig } from '../settings/config.ts';
import { validatesClients } from './certificates.ts';
import type { HostMembers } from './members.ts';

const MAY_REFUSE: ReadonlySet<Filter['type']> = new Set(['plugin', 'script', 'externalAuth', 'invalid']);

type ListenerLookup = (key: string) => Listener | undefined;

export function passthroughOf(
  members: HostMembers,
  options: IngressOptions,
  config: IngressConfig,
  listenerOf: ListenerLookup,
): TlsHost['passthrough'] {
  const asking = members.all.find(({ annotations }) => annotations['ssl-passthrough']);
  if (!asking) return undefined;
  const report = members.reportOf(asking).on('ssl-passthrough');
  const terminates = 'Headgate terminates TLS for this host, because';
  const root = members.paths.find(({ entry }) => entry.path === '/');
  if (!options.sslPassthrough) return report.ignore(`${terminates} it runs without --ingress-ssl-passthrough`);
  if (!root || !/^[^*]/.test(members.hostname)) {
    return report.ignore(`${terminates} only a host with no wildcard, and with the path /, can be relayed`);
  }
  const guard = guardOfIngresses(members) ?? guardOfConfig(config) ?? guardOfListeners(members, listenerOf);
  if (guard)
    return report.differs(
      `${terminates} ${guard} would be skipped; remove ssl-passthrough, or have the backend do that check`,
    );
  return { route: routeKey({ kind: 'Ingress', ...root.ingress.metadata }), rule: root.entry.index };
}

function guardOfIngresses({ all }: HostMembers): string | undefined {
  for (const { key, annotations, findings } of all) {
    const [name] = guardsAmong(annotations);
    if (name || findings.failsAll) return `${name ?? 'what is refused'} of Ingress ${key}`;
  }
  return undefined;
}

function guardOfConfig({ defaults, globalAuth, snippets, values }: IngressConfig): string | undefined {
  const blocks = Object.keys(values).some((key) => key.startsWith('block-'));
  const guards = blocks || snippets.server || snippets.location || guardsAmong({ ...defaults, ...globalAuth })[0];
  return guards ? 'a guard in the ConfigMap' : undefined;
}

function guardOfListeners(members: HostMembers, listenerOf: ListenerLookup): string | undefined {
  const guarded = members.httpsListeners(members.hostname).find((key) => {
    const listener = listenerOf(key);
    return (
      listener && (validatesClients(listener) || filtersOfListener(listener).some(({ type }) => MAY_REFUSE.has(type)))
    );
  });
  return guarded && `a guard of listener ${guarded} or its policies`;
}

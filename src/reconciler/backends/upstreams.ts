import type { Collection } from '../../collections/collection.ts';
import { Index } from '../../collections/collection-index.ts';
import type { Graph } from '../../collections/graph.ts';
import { objectKey } from '../../resources/object.ts';
import type { Upstream } from '../../table/upstream.ts';
import type { Inputs } from '../inputs.ts';
import { selectEndpoints } from './endpoints.ts';
import { targetKeysOfPort, winningPolicy } from './policy-targets.ts';
import { findPort } from './service-backend.ts';
import type { TlsPolicy } from './tls-policies.ts';
import { parseUpstreamKey } from './upstream-keys.ts';

const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

/** Builds each upstream that some route uses, once, however many do. */
export function deriveUpstreams(
  graph: Graph,
  inputs: Inputs,
  inUse: Collection<string>,
  tlsPolicies: Collection<TlsPolicy>,
): Collection<Upstream> {
  const { store, allowExternalName } = inputs;
  const slicesByService = new Index(store.EndpointSlice, ({ metadata: { namespace, labels } }) => {
    const name = labels?.[SERVICE_NAME_LABEL];
    return name ? [objectKey({ namespace, name })] : [];
  });

  return graph.derive('upstreams', inUse, (key, fetch): Upstream | undefined => {
    const id = parseUpstreamKey(key);
    const service = fetch.get(store.Service, id.service);
    const port = service && findPort(service, id.port, id.transport);
    if (!service || !port) return undefined;

    const { type, externalName } = service.spec;
    const endpoints =
      type === 'ExternalName' && externalName
        ? [{ host: externalName, port: id.port }]
        : selectEndpoints(service, port, fetch.lookup(slicesByService, id.service), allowExternalName);

    const policy = targetKeysOfPort(id.service, port)
      .map((target) => winningPolicy(inputs.tlsPoliciesByTarget, target, fetch))
      .find((winner) => winner !== undefined);
    if (policy === undefined) return { endpoints };
    return { endpoints, tls: fetch.get(tlsPolicies, policy)?.tls ?? { state: 'invalid' } };
  });
}

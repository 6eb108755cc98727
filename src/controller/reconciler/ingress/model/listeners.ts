// Which listeners serve an Ingress's hosts.
import { coveringWildcard } from '../../../../table/tls-host.ts';
import { Index } from '../../../engine/collection-index.ts';
import type { Fetch } from '../../../engine/derived.ts';
import { statusKey } from '../../../resources/status.ts';
import type { Inputs } from '../../inputs/inputs.ts';
import { hostnamesIntersect } from '../../listeners/hostnames.ts';
import { allowsNamespace } from '../../references/namespaces.ts';
import type { Parent, ParentListener, Parents } from '../../routes/parents.ts';

export type HostListener = Pick<ParentListener, 'key' | 'port' | 'protocol'>;

/** `*.b.c` for `a.b.c`. */
export function wildcardOver(hostname: string): string | undefined {
  return hostname.startsWith('*') ? undefined : coveringWildcard(hostname) || undefined;
}

/**
 * A ListenerSet's listener takes a host away from the Gateway's own. So it serves that host's Ingresses too, which lets
 * a host move to the Gateway API in any order, and one Ingress at a time.
 */
export class IngressListeners {
  readonly #listenerSets: Index<Parent>;

  constructor(
    readonly gateway: string,
    private readonly parents: Parents,
    private readonly store: Inputs['store'],
  ) {
    this.#listenerSets = new Index(parents.byKey, (parent) =>
      parent.kind === 'ListenerSet' && parent.allowed && parent.gateway === gateway
        ? parent.listeners.map(({ hostname }) => hostname)
        : [],
    );
  }

  /** Undefined if there is no such Gateway of ours. */
  ofGateway(fetch: Fetch): ParentListener[] | undefined {
    return fetch.get(this.parents.byKey, statusKey('Gateway', this.gateway))?.listeners.filter(takesHttp);
  }

  /** The listeners, or why there are none. */
  select(fetch: Fetch, namespace: string, hostname: string): HostListener[] | string {
    const own = this.ofGateway(fetch);
    if (!own) return `Headgate has no Gateway ${this.gateway}; create it, or correct --ingress-gateway`;
    const names = hostname ? [hostname, wildcardOver(hostname) ?? []].flat() : [];
    const ofSets = names.flatMap((name) =>
      fetch.lookup(this.#listenerSets, name).flatMap(({ listeners }) => listeners.filter((it) => it.hostname === name)),
    );
    const matching = [...own, ...ofSets.filter(takesHttp)].filter((it) => hostnamesIntersect(hostname, it.hostname));
    if (matching.length === 0) return `no HTTP or HTTPS listener of Gateway ${this.gateway} has this host; add one`;
    const open = matching.filter((it) => allowsNamespace(it.namespacePolicy, namespace, this.store.Namespace, fetch));
    if (open.length > 0) return open.map(({ key, port, protocol }) => ({ key, port, protocol }));
    return `no listener of Gateway ${this.gateway} allows routes from "${namespace}"; ask its owner to widen allowedRoutes.namespaces, or label the namespace to match`;
  }
}

function takesHttp({ kinds }: ParentListener): boolean {
  return kinds.includes('HTTPRoute');
}

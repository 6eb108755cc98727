// The compiled Ingresses, by host.
import { hostKey } from '../../../controller/reconciler/ingress/model/claims.ts';
import type { Host } from '../../../controller/reconciler/ingress/model/hosts.ts';
import { compareIngresses, type ParsedIngress } from '../../../controller/reconciler/ingress/model/parse-ingress.ts';
import type { IngressConfig } from '../../../controller/reconciler/ingress/settings/config.ts';
import type { IngressOptions } from '../../../controller/resources/ingress.ts';
import type { Kind } from '../../../controller/resources/kinds.ts';
import { withoutVariant } from '../../../table/keys.ts';
import type { Route } from '../../../table/route.ts';
import type { Upstream } from '../../../table/upstream.ts';
import type { FromFiles } from '../../load/from-files.ts';
import type { Model } from '../../model/model.ts';

const SOLVER_LABEL = 'acme.cert-manager.io/http01-solver';

export class Input {
  readonly model: Model;
  readonly config: IngressConfig;
  /** The Gateway API's routes that are there already. */
  readonly routes: Route[];
  /** The rules without a host have the empty one. */
  readonly hostnames: string[];
  /** Every name that Ingresses want, aliases and `www.` twins included, with the host that it belongs to. */
  readonly hostByName = new Map<string, string>();
  /** The wildcards, and the empty name, of Ingresses and routes. */
  readonly broadHostnames: string[];
  readonly #byHost = new Map<string, ParsedIngress[]>();
  readonly #variants = new Map<string, Upstream[]>();

  constructor(
    private readonly files: FromFiles,
    readonly options: IngressOptions,
  ) {
    this.model = files.model;
    const { ingresses, table } = files.model;
    const config = ingresses?.config.peek(options.gateway);
    if (!ingresses || !config) throw new Error('the Ingresses were not compiled');
    this.config = config;
    this.routes = [...table.routes.entries()].flatMap(([, route]) => (route.kind === 'Ingress' ? [] : route));
    for (const ingress of [...ingresses.parsed.entries()].map(([, it]) => it).sort(compareIngresses)) {
      for (const { name, host } of ingress.names) if (!this.hostByName.has(name)) this.hostByName.set(name, host);
      for (const hostname of this.hostsOf(ingress)) append(this.#byHost, hostname, ingress);
    }
    for (const [key, upstream] of table.upstreams.entries()) append(this.#variants, withoutVariant(key), upstream);
    this.hostnames = [...this.#byHost.keys()].sort();
    for (const hostname of this.hostnames) this.hostByName.set(hostname, hostname);
    const ofRoutes = this.routes.flatMap(({ attachments }) =>
      attachments.flatMap(({ hostnames }) => (hostnames.length > 0 ? hostnames : '')),
    );
    this.broadHostnames = [...new Set([...this.hostByName.keys(), ...ofRoutes])].filter((it) => !/^[^*]/.test(it));
  }

  /** As written, whether or not a listener takes them. */
  hostsOf({ key, isCatchAll }: ParsedIngress): string[] {
    const rules = this.model.store.Ingress.peek(key)?.spec.rules ?? [];
    return isCatchAll ? [''] : [...new Set(rules.map(({ host = '' }) => host))];
  }

  /** From the first, with the canaries. */
  ingressesOf(hostname: string): ParsedIngress[] {
    return this.#byHost.get(hostname) ?? [];
  }

  host(hostname: string): Host | undefined {
    return this.model.ingresses?.hosts.peek(hostKey(hostname));
  }

  /** The settings with which Ingresses and routes reach the same Service port. */
  variantsOf(upstream: string): Upstream[] {
    return this.#variants.get(withoutVariant(upstream)) ?? [];
  }

  /** False for one that is only assumed to exist. */
  has(kind: Kind, key: string): boolean {
    return this.files.manifests.find(kind, key) !== undefined;
  }

  /** cert-manager makes these for one challenge, and deletes them itself. */
  isSolver({ key }: ParsedIngress): boolean {
    return this.model.store.Ingress.peek(key)?.metadata.labels?.[SOLVER_LABEL] === 'true';
  }
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
